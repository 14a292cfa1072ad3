/*
 * Finalizers and cleaners. Each is a Reference on one of the JDK's lists, and its fields show its
 * state. A cleaner's object is gone by the time that the cleaner is due, so it is counted under the
 * action that it runs.
 */
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/hotspot/java/java.h"

#define REFERENCE "java.lang.ref.Reference"
#define FINALIZER "java.lang.ref.Finalizer"
#define CLEANABLE "jdk.internal.ref.PhantomCleanable"
#define FINALIZE  ".finalize"

/* In a thread's status, as JVM TI defines it. */
#define THREAD_RUNNABLE 0x4

static const char *const listed_classes[] = {
	FINALIZER,
	CLEANABLE,
	"jdk.internal.ref.Cleaner",
	"sun.misc.Cleaner",
};

/* Where the instances of one type keep their state. */
struct listed_type {
	bool listed, finalizer;
	u32 referent;
	u32 queued; /* not null once the collector has found a finalizer due */
	u32 next;   /* in the list; points to itself after removal */
	u32 node;   /* instead of that, from JDK 24 on; null after removal */
	u32 list;   /* points to itself in the head of the list */
	u32 action;
};

static u32 field_or_none(struct heap *heap, struct type *type, const char *name)
{
	struct field field;

	return type_find_field(heap, type, name, &field) ? field.offset : NO_FIELD;
}

static struct listed_type learn_type(struct heap *heap, struct type *type)
{
	for (size_t i = 0; type->count && i < ARRAY_SIZE(listed_classes); i++) {
		const char *owner = listed_classes[i];

		if (!type_is(heap, type, owner))
			continue;
		return (struct listed_type){
			.listed = true,
			.finalizer = !strcmp(owner, FINALIZER),
			.referent = java_field_of(heap, type, REFERENCE, "referent"),
			.queued = java_field_of(heap, type, REFERENCE, "next"),
			.next = java_field_of(heap, type, owner, "next"),
			.node = java_field_of(heap, type, owner, "node"),
			.list = java_field_of(heap, type, owner, "list"),
			.action = MIN(field_or_none(heap, type, "action"),
				      field_or_none(heap, type, "thunk")),
		};
	}
	return (struct listed_type){ 0 };
}

static void classify(const struct heap *heap, const struct listed_type *type,
		     const struct object *object, struct finalizers *found)
{
	u64 referent = java_ref(heap, object, type->referent);
	u64 subject = type->finalizer ? referent : java_ref(heap, object, type->action);
	bool due = type->finalizer ? java_ref(heap, object, type->queued) : !referent;

	if (java_ref(heap, object, type->next) == object->address ||
	    java_ref(heap, object, type->list) == object->address ||
	    (type->node != NO_FIELD && !java_ref(heap, object, type->node)) ||
	    (type->finalizer && !referent))
		return;
	vec_push(due ? &found->pending : &found->registered, subject ? subject : object->address);
	if (!type->finalizer && referent)
		vec_push(&found->cleaners,
			 (struct cleaner){ subject ?: object->address, referent });
}

static void list_references(struct heap *heap, struct finalizers *found)
{
	/* Learning about a type may add its ancestors, which have no instances. */
	size_t nr_types = heap->types.list.len;
	struct listed_type *types = xcalloc(nr_types, sizeof(*types));
	struct object object;
	u64 left = 0;

	for (size_t i = 0; i < nr_types; i++) {
		types[i] = learn_type(heap, heap->types.list.items[i]);
		left += types[i].listed ? heap->types.list.items[i]->count : 0;
	}
	for_each_object(object, heap, ALL_OBJECTS) {
		if (!left)
			break;
		if (object.type->id < nr_types && types[object.type->id].listed) {
			classify(heap, &types[object.type->id], &object, found);
			left--;
		}
	}
	free(types);
}

static bool is_waiting(struct heap *heap, const struct object *thread)
{
	struct object holder = *thread;
	s64 status;

	/* From JDK 19 on, the status is in an object of its own. */
	object_get_object(heap, thread, "holder", &holder);
	return object_get_number(heap, &holder, "threadStatus", &status) &&
	       !(status & THREAD_RUNNABLE);
}

/* Find the finalizer that @thread is in, and the call that it made. */
static void find_running(struct heap *heap, const struct thread *thread, struct finalizers *found)
{
	const struct stack *stack = heap_stack(heap, thread);
	const char *callee = NULL;

	vec_for_each(frame, &stack->frames) {
		struct place places[MAX_PLACES] = {};
		u32 count = frame->flags & FRAME_RUNTIME ? frame_places(heap->target, frame, places)
							 : 0;

		for (u32 i = 0; i < count; i++) {
			const char *function = places[i].function;

			if (!function || !places[i].file)
				continue;
			found->blocked = NO;
			if (ends_with(function, FINALIZE)) {
				found->running = arena_printf(
					&heap->arena, "%.*s",
					(int)(strlen(function) - strlen(FINALIZE)), function);
				found->waiting_in = callee ? callee : "a synchronized block";
				return;
			}
			/* Name the library's call that the program made, not what that calls. */
			if (!callee || starts_with(function, "java.") ||
			    starts_with(function, "jdk."))
				callee = function;
		}
	}
}

static void inspect_thread(struct heap *heap, struct finalizers *found)
{
	const struct java *java = heap->runtime.private;
	struct object object;

	vec_for_each(thread, &java->threads) {
		if (!thread->thread || !object_at(heap, thread->object, &object) ||
		    !type_is(heap, object.type, FINALIZER "$FinalizerThread"))
			continue;
		found->tid = thread->thread->tid;
		find_running(heap, thread->thread, found);
		/* A thread counts as runnable while it waits for input, too. */
		if (found->running)
			found->blocked = is_waiting(heap, &object) ? YES : UNKNOWN;
		if (found->blocked != YES)
			found->waiting_in = NULL;
		return;
	}
}

bool java_list_finalizers(struct heap *heap, struct finalizers *finalizers)
{
	list_references(heap, finalizers);
	inspect_thread(heap, finalizers);
	return true;
}
