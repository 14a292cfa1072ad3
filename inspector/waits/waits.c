#include "inspector/heap/type_names.h"
#include "inspector/load/load.h"
#include "inspector/load/stack_roots.h"
#include "inspector/waits/reader.h"

/* Of a deeper stack, the middle is left out: the ends say what it waits for and whom it serves. */
#define MAX_INNER_FRAMES 448
#define MAX_OUTER_FRAMES 64

struct actor *actor_of_thread(const struct waits *waits, u32 tid)
{
	return hashmap_pointer(&waits->by_tid, tid);
}

struct actor *actor_at(const struct waits *waits, u64 address)
{
	return address && ~address ? hashmap_pointer(&waits->by_address, address) : NULL;
}

void actor_set_address(struct waits *waits, struct actor *actor, u64 address)
{
	if (!address || !~address)
		return;
	actor->address = actor->address ?: address;
	*hashmap_pointer_slot(&waits->by_address, address) = actor;
}

void actor_await(struct actor *actor, struct lock *lock)
{
	actor->awaits = lock;
	actor->state =
		lock->kind == LOCK_MUTEX || lock->kind == LOCK_INIT ? ACTOR_BLOCKED : ACTOR_WAITING;
}

void actor_join_pool(struct actor *actor, struct pool *pool)
{
	if (actor->pool)
		return;
	actor->pool = pool;
	vec_push(&pool->threads, actor);
}

void lock_set_owner(struct lock *lock, struct actor *owner)
{
	lock->holders.len = 0;
	lock->holding = owner ? HELD_BY_ALL : HELD_UNKNOWN;
	if (owner)
		vec_push(&lock->holders, owner);
}

struct lock *waits_find_lock(const struct waits *waits, u64 address)
{
	return hashmap_pointer(&waits->lock_index, address >> 1);
}

static struct lock *add_lock(struct waits *waits, u64 address, enum lock_kind kind,
			     const char *type)
{
	struct lock *lock = arena_alloc(&waits->arena, sizeof(*lock));
	struct object object;

	if (!type && waits->heap && object_at(waits->heap, address, &object))
		type = type_name(waits->heap, object.type);
	*lock = (struct lock){ address, kind, type ?: "object" };
	vec_push(&waits->locks, lock);
	return lock;
}

struct lock *waits_lock(struct waits *waits, u64 address, enum lock_kind kind, const char *type)
{
	void **slot = hashmap_pointer_slot(&waits->lock_index, address >> 1);

	if (!*slot)
		*slot = add_lock(waits, address, kind, type);
	return *slot;
}

struct pool *waits_pool(struct waits *waits, u64 address, const char *name)
{
	void **slot = hashmap_pointer_slot(&waits->pool_index, address >> 1);
	struct pool *pool = *slot;

	if (pool)
		return pool;
	*slot = pool = arena_alloc(&waits->arena, sizeof(*pool));
	pool->address = address;
	pool->queued = -1;
	pool->lock = add_lock(waits, address, LOCK_THREADS, name);
	pool->name = pool->lock->type;
	vec_push(&waits->pools, pool);
	return pool;
}

static struct actor *add_actor(struct waits *waits, enum actor_kind kind)
{
	struct actor *actor = arena_alloc(&waits->arena, sizeof(*actor));

	actor->kind = kind;
	vec_push(&waits->actors, actor);
	return actor;
}

struct actor *waits_add_queued(struct waits *waits, u64 address, struct pool *pool)
{
	struct actor *actor = add_actor(waits, ACTOR_QUEUED);

	actor->address = address;
	actor->timed = NO;
	actor_await(actor, pool->lock);
	return actor;
}

bool place_is_own(struct waits *waits, const struct place *place)
{
	u64 *known;

	if (!place->function || !waits->heap)
		return false;
	known = hashmap_slot(&waits->own_functions, pointer_key(place->function));
	if (!*known)
		*known = method_is_programs(waits->heap, place) ? YES : NO;
	return *known == YES;
}

static void find_site(struct waits *waits, struct actor *actor)
{
	for (u32 i = 0; i < actor->nr_places && !actor->site; i++)
		if (place_is_own(waits, &actor->places[i]))
			actor->site = &actor->places[i];
}

/* Native frames are not named here, since that would load the symbols of the runtime itself. */
static void list_places(struct waits *waits, struct actor *actor)
{
	const struct stack *stack = heap_stack(waits->heap, actor->thread);
	VEC(struct place) places = {};
	struct u32_vec frames = {};

	for (size_t i = 0; i < stack->frames.len; i++) {
		if (!(stack->frames.items[i].flags & FRAME_RUNTIME) ||
		    (i >= MAX_INNER_FRAMES && i + MAX_OUTER_FRAMES < stack->frames.len))
			continue;
		vec_reserve(&places, MAX_PLACES);
		places.len += frame_places(waits->target, &stack->frames.items[i],
					   places.items + places.len);
		while (frames.len < places.len)
			vec_push(&frames, i + 1);
	}
	if (places.len) {
		actor->places =
			arena_copy(&waits->arena, places.items, places.len * sizeof(struct place));
		actor->frames = arena_copy(&waits->arena, frames.items, frames.len * sizeof(u32));
		actor->nr_places = places.len;
	}
	vec_free(&places);
	vec_free(&frames);
}

static void add_threads(struct waits *waits)
{
	vec_for_each(thread, &waits->target->threads) {
		struct actor *actor = add_actor(waits, ACTOR_THREAD);

		actor->thread = thread;
		*hashmap_pointer_slot(&waits->by_tid, thread->tid) = actor;
		if (waits->heap && waits->heap->runtime.ops->unwind)
			list_places(waits, actor);
		find_site(waits, actor);
	}
}

static void add_tasks(struct waits *waits)
{
	struct task_vec tasks = {};

	if (waits->has_roots && waits->heap->runtime.ops->list_tasks)
		waits->heap->runtime.ops->list_tasks(waits->heap, &tasks);
	vec_for_each(task, &tasks) {
		struct actor *actor = add_actor(waits, ACTOR_TASK);

		actor->places = task->places;
		actor->nr_places = task->nr_places;
		actor_set_address(waits, actor, task->address);
		find_site(waits, actor);
	}
	vec_free(&tasks);
}

static void run_readers(struct waits *waits, u32 flags)
{
	const char *runtime = waits->heap ? waits->heap->runtime.ops->name : "";

	for (u32 order = 0; order < NR_READ_ORDERS; order++)
		registry_for_each(reader, wait_reader)
			if (reader->order == order &&
			    (!reader->runtime || !strcmp(reader->runtime, runtime)))
				reader->read(waits, flags);
}

void waits_read(struct waits *waits, struct target *target, struct heap *heap, u32 flags)
{
	struct error ignored;

	*waits = (struct waits){ target };
	if (heap && !heap_load_objects(heap, &ignored)) {
		waits->heap = heap;
		waits->has_roots = !heap_load_roots(heap, &ignored);
	}
	add_threads(waits);
	add_tasks(waits);
	read_syscalls(waits);
	run_readers(waits, flags);
	vec_for_each(actor, &waits->actors) {
		if ((*actor)->awaits)
			vec_push(&(*actor)->awaits->waiters, *actor);
		if ((*actor)->pool && (*actor)->state == ACTOR_IDLE)
			(*actor)->pool->nr_idle++;
	}
}

void waits_free(struct waits *waits)
{
	vec_for_each(lock, &waits->locks) {
		vec_free(&(*lock)->holders);
		vec_free(&(*lock)->waiters);
	}
	vec_for_each(pool, &waits->pools)
		vec_free(&(*pool)->threads);
	vec_free(&waits->actors);
	vec_free(&waits->locks);
	vec_free(&waits->pools);
	vec_free(&waits->held);
	hashmap_free(&waits->by_tid);
	hashmap_free(&waits->by_address);
	hashmap_free(&waits->lock_index);
	hashmap_free(&waits->pool_index);
	hashmap_free(&waits->own_functions);
	arena_free(&waits->arena);
}
