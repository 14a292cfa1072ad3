/* The handle table: handles as roots, the intern pool and the finalizer queues. */
#include "inspector/arch/x86_64.h"
#include "inspector/heap/object.h"
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/tenure/tenure.h"

#define SYSCALL_SIZE 2

struct handle_class {
	const char *name; /* NULL for a kind that holds nothing */
	enum root_kind root;
	u32 hold_flags;
	bool has_site;
	u32 root_flags;
};

static const struct handle_class classes[] = {
	[TND_STRONG] = { "strong handle", ROOT_HANDLE, 0, true, ROOT_NAME_HAS_KIND },
	[TND_WEAK] = { "weak handle", ROOT_HANDLE, HOLD_WEAK, true, ROOT_NAME_HAS_KIND },
	[TND_PINNED] = { "pinned handle", ROOT_HANDLE, HOLD_PINNED, true, ROOT_NAME_HAS_KIND },
	[TND_INTERNED] = { "intern pool", ROOT_RUNTIME },
	[TND_WEAK_REFERENCE] = { "weak reference", ROOT_HANDLE, HOLD_WEAK },
	[TND_READY] = { "finalizer queue", ROOT_FINALIZER, .root_flags = ROOT_NAME_HAS_KIND },
	[TND_FINALIZING] = { "running finalizer", ROOT_FINALIZER,
			     .root_flags = ROOT_NAME_HAS_KIND },
	[TND_SAMPLE] = {},
};

static struct cursor handle_table(struct heap *heap, u32 lacks)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	return tenure_array(heap, d->handles, d->handle_count, sizeof(struct tnd_handle), lacks,
			    "libtenure's handle table");
}

static bool is_whole(const struct heap *heap, const struct cursor *table)
{
	return table->len / sizeof(struct tnd_handle) == descriptor_of(heap)->handle_count;
}

void tenure_place_root(struct heap *heap, struct root *root, u64 site)
{
	struct place places[MAX_PLACES] = {};
	struct frame frame = { regs_unknown(heap->target->arch) };

	if (site) {
		frame_set_pc(&frame, site);
		frame_places(heap->target, &frame, places);
	}
	root->function = places[0].function;
	root->file = places[0].file ? basename(places[0].file) : NULL;
	root->line = places[0].line;
}

/* The program's handles get one root for each call site that created them. */
static u32 add_root(struct heap *heap, const struct handle_class *class, u64 site)
{
	struct root root = { .kind = class->root,
			     .flags = class->root_flags,
			     .form = FORM_HANDLE,
			     .variable = class->name };

	tenure_place_root(heap, &root, site);
	return heap_add_root(heap, &root);
}

void tenure_add_handle_roots(struct heap *heap)
{
	struct cursor table = handle_table(heap, LACKS_ROOTS);
	struct hashmap roots = {};
	struct tnd_handle handle;

	while (cursor_read(&table, &handle, sizeof(handle))) {
		const struct handle_class *class;
		u64 site, root;

		if (handle.kind >= ARRAY_SIZE(classes)) {
			heap_lacks(heap, LACKS_ROOTS, "libtenure's handle table is damaged");
			continue;
		}
		class = &classes[handle.kind];
		if (!class->name || !handle.object ||
		    ref_is_integer(heap->runtime.encoding.refs, handle.object))
			continue;
		site = class->has_site ? handle.link : 0;
		root = hashmap_index(&roots, site << 8 | handle.kind, heap->roots.list.len);
		if (root == heap->roots.list.len)
			add_root(heap, class, site);
		heap_add_hold(heap, root, handle.object, 0, class->hold_flags);
	}
	hashmap_free(&roots);
}

bool tenure_list_interned(struct heap *heap, struct u64_vec *strings)
{
	struct cursor table = handle_table(heap, LACKS_ROOTS);
	struct tnd_handle handle;

	while (cursor_read(&table, &handle, sizeof(handle)))
		if (handle.kind == TND_INTERNED)
			vec_push(strings, handle.object);
	return is_whole(heap, &table) && !heap->moving;
}

/*
 * `syscall` leaves its return address in rcx. For a call that will restart, the kernel has moved
 * the pc back.
 */
static bool in_system_call(const struct thread *thread)
{
	return thread->regs[R_CX] == thread->regs[R_IP] ||
	       thread->regs[R_CX] == thread->regs[R_IP] + SYSCALL_SIZE;
}

/* Names with a leading underscore are internal to the C library, so name their caller too. */
static const char *waiting_call(struct target *target, const struct stack *stack)
{
	const char *name = NULL;

	vec_for_each(frame, &stack->frames) {
		const char *function = frame_function(target, frame);

		if (*function != '_')
			return name ? arena_printf(&target->arena, "%s, called by %s", name,
						   function)
				    : function;
		name = function;
	}
	return name;
}

static void describe_thread(struct heap *heap, struct finalizers *finalizers)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	const struct thread *thread = tenure_thread(heap, d->finalizer_thread);

	finalizers->tid = thread ? thread->tid : 0;
	finalizers->blocked = finalizers->running ? UNKNOWN : NO;
	/* During a collection every thread waits. */
	if (!finalizers->running || !thread || !thread->has_regs || d->state != TND_RUNNING)
		return;
	finalizers->blocked = in_system_call(thread) ? YES : NO;
	if (finalizers->blocked == YES)
		finalizers->waiting_in = waiting_call(heap->target, heap_stack(heap, thread));
}

bool tenure_list_finalizers(struct heap *heap, struct finalizers *finalizers)
{
	struct cursor table = handle_table(heap, LACKS_ROOTS);
	struct tnd_handle handle;

	if (!is_whole(heap, &table) || heap->moving)
		return false;
	while (cursor_read(&table, &handle, sizeof(handle))) {
		struct object object;

		if (handle.kind < TND_FINALIZABLE || !object_at(heap, handle.object, &object) ||
		    (handle.kind != TND_FINALIZING && load64(object.data) & TND_SUPPRESSED))
			continue;
		if (handle.kind == TND_FINALIZABLE)
			vec_push(&finalizers->registered, handle.object);
		else if (handle.kind == TND_READY)
			vec_push(&finalizers->pending, handle.object);
		else if (handle.kind == TND_FINALIZING)
			finalizers->running = type_name(heap, object.type);
	}
	describe_thread(heap, finalizers);
	return true;
}
