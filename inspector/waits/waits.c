#include "inspector/load/load.h"
#include "inspector/load/stack_roots.h"
#include "inspector/waits/judge.h"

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

void lock_add_holder(struct lock *lock, struct actor *holder)
{
	if (!holder || (lock->holders.len && vec_last(&lock->holders) == holder))
		return;
	lock->holding = HELD_BY_ALL;
	vec_push(&lock->holders, holder);
}

void lock_lost_readers(struct waits *waits, struct lock *lock)
{
	if (!waits->has_roots || (waits->heap->lacks & LACKS_ANY))
		return;
	vec_for_each(actor, &waits->actors)
		if ((*actor)->nr_places &&
		    ((*actor)->state == ACTOR_RUNNING || (*actor)->state == ACTOR_UNKNOWN))
			return;
	lock->holding = HELD_BY_ENDED;
}

/* One object may be both a monitor and a condition. */
static u64 lock_key(u64 address, enum lock_kind kind)
{
	return address >> 2 << 1 | (kind == LOCK_MUTEX);
}

struct lock *waits_find_lock(const struct waits *waits, u64 address, enum lock_kind kind)
{
	struct lock *lock = hashmap_pointer(&waits->lock_index, lock_key(address, kind));

	return lock && lock->kind == kind ? lock : NULL;
}

void waits_alias_lock(struct waits *waits, struct lock *lock, u64 address)
{
	*hashmap_pointer_slot(&waits->lock_index, lock_key(address, lock->kind)) = lock;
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
	void **slot = hashmap_pointer_slot(&waits->lock_index, lock_key(address, kind));

	if (!*slot)
		*slot = add_lock(waits, address, kind, type);
	return *slot;
}

struct lock *waits_unknown_lock(struct waits *waits, const struct actor *waiter,
				enum lock_kind kind, const char *type)
{
	const struct place *place = waiter->site ?: waiter->places;
	u64 hash = place ? hash_text(place->function ?: "") + hash_u64(place->line) : 0;
	struct lock *lock = waits_lock(waits, BIT(63) | hash, kind, type);

	lock->address = 0;
	return lock;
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
	pool->lock->pool = pool;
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
		if (waits->library)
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

static const char *runtime_name(const struct waits *waits)
{
	return waits->heap ? waits->heap->runtime.ops->name : "";
}

static void run_readers(struct waits *waits, enum read_order order, u32 flags)
{
	registry_for_each(reader, wait_reader)
		if (reader->order == order &&
		    (!reader->runtime || !strcmp(reader->runtime, runtime_name(waits))))
			reader->read(waits, flags);
}

/* Queued work waits for the pool's threads only if the pool has no other way to run it. */
static void count_pool(struct pool *pool)
{
	vec_for_each(thread, &pool->threads)
		pool->nr_idle += (*thread)->state == ACTOR_IDLE && !(*thread)->site;
	pool->lock->holding = HELD_BY_NONE;
	if (pool->nr_idle || pool->may_grow || !pool->threads.len)
		return;
	pool->lock->holding = HELD_BY_ANY;
	vec_for_each(thread, &pool->threads)
		vec_push(&pool->lock->holders, *thread);
}

void waits_read(struct waits *waits, struct target *target, struct heap *heap, u32 flags)
{
	struct error ignored;

	*waits = (struct waits){ target };
	if (heap && !heap_load_objects(heap, &ignored)) {
		waits->heap = heap;
		waits->has_roots = !heap_load_roots(heap, &ignored);
	}
	registry_for_each(library, wait_library)
		if (!strcmp(library->runtime, runtime_name(waits)))
			waits->library = library;
	if (waits->library && waits->has_roots)
		list_frame_holds(heap, &waits->held);
	add_threads(waits);
	add_tasks(waits);
	read_syscalls(waits);
	run_readers(waits, ORDER_RUNTIME, flags);
	apply_rules(waits);
	run_readers(waits, ORDER_OWNERS, flags);
	run_readers(waits, ORDER_POOLS, flags);
	link_results(waits);
	run_readers(waits, ORDER_NATIVE, flags);
	vec_for_each(actor, &waits->actors)
		if ((*actor)->awaits)
			vec_push(&(*actor)->awaits->waiters, *actor);
	vec_for_each(pool, &waits->pools)
		count_pool(*pool);
}

void waits_free(struct waits *waits)
{
	vec_for_each(lock, &waits->locks) {
		vec_free(&(*lock)->holders);
		vec_free(&(*lock)->waiters);
		if ((*lock)->code)
			uses_free(&(*lock)->code->uses);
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
	hashmap_free(&waits->functions);
	hashmap_free(&waits->links);
	arena_free(&waits->arena);
}
