/* The threads that own locks, and those that wait for a static constructor or for another thread. */
#include "plugins/runtimes/coreclr/waits/internal.h"

void owners_init(struct owners *owners, struct waits *waits)
{
	struct clr *clr = clr_of(waits->heap);

	*owners = (struct owners){ waits };
	vec_for_each(thread, &clr->threads) {
		u64 ids[] = { thread->managed_id, thread->tid, thread->address };

		for (size_t i = 0; thread->tid && i < ARRAY_SIZE(ids) && ~ids[i]; i++)
			*hashmap_pointer_slot(&owners->by[i], ids[i]) =
				actor_of_thread(waits, thread->tid);
	}
}

void owners_free(struct owners *owners)
{
	for (size_t i = 0; i < ARRAY_SIZE(owners->by); i++)
		hashmap_free(&owners->by[i]);
}

void set_owner(struct owners *owners, struct lock *lock, enum id_kind kind, u64 id)
{
	struct heap *heap = owners->waits->heap;
	void **owner = ~id ? hashmap_find_pointer(&owners->by[kind], id) : NULL;

	if (id && owner)
		lock_add_holder(lock, *owner);
	else if (id && clr_of(heap)->threads_whole && !heap->moving)
		lock->holding = HELD_BY_ENDED;
}

bool find_static(struct waits *waits, const char *name, struct object *object)
{
	const struct root_set *roots = &waits->heap->roots;

	vec_for_each(hold, &roots->holds) {
		const struct root *root = &roots->list.items[hold->root];

		if (root->kind == ROOT_STATIC && !strcmp(root->name, name)) {
			object_load(waits->heap, hold->pos, object);
			return true;
		}
	}
	return false;
}

u64 ms_since(const struct waits *waits, u64 ticks, u64 mask)
{
	u64 most = (waits->latest_ms - ticks) & mask, doubt = waits->latest_ms - waits->earliest_ms;

	if (!(ticks & mask) || !waits->earliest_ms || most > mask - MAX_SKEW_MS)
		return 0;
	return most - MIN(most, doubt);
}

/* A thread that waits for a static constructor has the method table in its native frames. */
static bool is_in_the_making(void *context, u64 word)
{
	return hashmap_find(context, word);
}

static void find_constructors(struct waits *waits, struct actor *actor, struct hashmap *tables)
{
	const struct stack *stack = thread_stack(waits->target, actor->thread);

	for (u32 i = 0; i < actor->nr_places; i++) {
		const struct code *code = frame_code(&stack->frames.items[actor->frames[i] - 1]);
		u64 table;

		if (!code || !ends_with(actor->places[i].function ?: "", "..cctor"))
			continue;
		table = clr_method(stacks_of(waits->heap), code->method)->table;
		if (~table)
			*hashmap_pointer_slot(tables, table) = actor;
	}
}

static void await_constructor(struct waits *waits, struct actor *actor, struct hashmap *tables)
{
	u64 table = find_native_word(waits, actor, is_in_the_making, tables);
	struct actor *maker = hashmap_pointer(tables, table);
	struct strbuf name = {};
	struct lock *lock;

	if (!maker || maker == actor)
		return;
	lock = waits_lock(waits, table, LOCK_INIT, "static constructor");
	clr_type_name(clr_of(waits->heap), table, &name);
	lock->name = arena_printf(&waits->arena, "of %s", strbuf_text(&name));
	strbuf_free(&name);
	lock_add_holder(lock, maker);
	actor_await(actor, lock);
}

static void read_constructors(struct waits *waits)
{
	struct hashmap tables = {};

	vec_for_each(actor, &waits->actors)
		if ((*actor)->frames)
			find_constructors(waits, *actor, &tables);
	vec_for_each(actor, &waits->actors)
		if (tables.len && (*actor)->futex && (*actor)->state == ACTOR_WAITING &&
		    !(*actor)->awaits)
			await_constructor(waits, *actor, &tables);
	hashmap_free(&tables);
}

/*
 * From .NET 11 on and in NativeAOT, the frames of a joining thread have only the other thread's
 * event.
 */
static void read_join(struct waits *waits, struct actor *actor)
{
	struct object handle, thread, other;

	if (!actor_find_object(waits, actor, 0, site_index(actor),
			       "Microsoft.Win32.SafeHandles.SafeWaitHandle", &handle))
		return;
	for (size_t i = 0; i < waits->target->threads.len; i++)
		if (object_at(waits->heap, waits->actors.items[i]->address, &thread) &&
		    follow_object(waits->heap, &thread,
				  "_joinEvent _waitHandle|_stopped _waitHandle", &other) &&
		    other.address == handle.address)
			actor_await(actor, waits_lock(waits, thread.address, LOCK_RESULT, NULL));
}

static void read_threads(struct waits *waits, u32 flags)
{
	struct clr *clr = clr_of(waits->heap);

	vec_for_each(thread, &clr->threads) {
		struct actor *actor = thread->tid ? actor_of_thread(waits, thread->tid) : NULL;

		if (actor)
			actor_set_address(waits, actor, thread->object);
	}
}

REGISTER_DOTNET_READER(ORDER_RUNTIME, read_threads);

/* Did managed code call into the runtime, as it does for a collection or to compile a method? */
static bool is_in_runtime(struct waits *waits, const struct actor *actor)
{
	const struct stack *stack = thread_stack(waits->target, actor->thread);
	u32 first = actor->frames[0] - 1;

	return first && module_at(waits->target, frame_site(&stack->frames.items[first - 1])) ==
				clr_of(waits->heap)->library;
}

static void await_finalizer(struct waits *waits, struct lock *lock)
{
	struct clr *clr = clr_of(waits->heap);

	vec_for_each(thread, &clr->threads)
		if (thread->address == clr->finalizer_thread)
			lock_add_holder(lock, actor_of_thread(waits, thread->tid));
}

static void read_thread_waits(struct waits *waits, u32 flags)
{
	if (!clr_of(waits->heap)->aot)
		read_constructors(waits);
	vec_for_each(each, &waits->actors) {
		struct actor *actor = *each;
		struct lock *lock = actor->awaits;

		if (lock && !lock->address && !strcmp(lock->type, THREADING "Thread"))
			read_join(waits, actor);
		else if (lock && !strcmp(lock->type, FINALIZERS))
			await_finalizer(waits, lock);
		else if (!lock && actor->frames && actor->state == ACTOR_WAITING &&
			 is_in_runtime(waits, actor))
			actor->state = actor->site ? ACTOR_RUNNING : ACTOR_IDLE;
	}
}

REGISTER_DOTNET_READER(ORDER_OWNERS, read_thread_waits);
