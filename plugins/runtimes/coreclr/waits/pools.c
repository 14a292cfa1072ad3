/* The thread pool, synchronization contexts and task schedulers, and the work in their queues. */
#include "plugins/runtimes/coreclr/stack/task.h"
#include "plugins/runtimes/coreclr/waits/internal.h"

#define STEALING_QUEUES THREADING "ThreadPoolWorkQueue+WorkStealingQueueList."
#define MAX_QUEUES	(1u << 16)
/* How many objects are looked at behind a synchronization context. */
#define MAX_POSTED 4096

static s64 count_queue(struct heap *heap, const struct object *queue)
{
	s64 head, tail, count;

	if (object_get_number(heap, queue, "m_headIndex", &head) &&
	    object_get_number(heap, queue, "m_tailIndex", &tail))
		return MAX(tail - head, 0);
	return follow_number(heap, queue, "#", &count) ? (u32)count : 0;
}

static s64 count_queues(struct heap *heap, const struct object *array)
{
	struct object queue;
	s64 count = 0;

	for (u32 i = 0; i < MIN(array->length, MAX_QUEUES); i++)
		if (object_get_element(heap, array, i, &queue))
			count += count_queue(heap, &queue);
	return count;
}

static s64 count_queued(struct waits *waits)
{
	static const char *const shared[] = { "workItems", "highPriorityWorkItems",
					      "lowPriorityWorkItems" };
	struct heap *heap = waits->heap;
	struct object queues, part;
	s64 count = 0;

	if (!find_static(waits, THREADING "ThreadPool.s_workQueue", &queues))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (object_get_object(heap, &queues, shared[i], &part))
			count += count_queue(heap, &part);
	if (object_get_object(heap, &queues, "_assignableWorkItemQueues", &part))
		count += count_queues(heap, &part);
	if (find_static(waits, STEALING_QUEUES "s_queues", &part) ||
	    find_static(waits, STEALING_QUEUES "_queues", &part))
		count += count_queues(heap, &part);
	return count;
}

static void read_thread_pool(struct waits *waits)
{
	struct object object;
	struct pool *pool;
	s64 number;
	u32 index;

	if (!find_static(waits, THREADING "PortableThreadPool.ThreadPoolInstance", &object))
		return;
	pool = waits_pool(waits, object.address, "thread pool");
	pool->is_only = pool->completes = true;
	pool->queued = count_queued(waits);
	vec_for_each(actor, &waits->actors)
		if (actor_rule(waits, *actor, RULE_POOL, &index))
			actor_join_pool(*actor, pool);
	if (object_get_number(waits->heap, &object, "_maxThreads", &number))
		pool->max_threads = (u16)number;
	pool->may_grow = pool->threads.len < pool->max_threads;
	if (follow_number(waits->heap, &object,
			  "_separated.lastDequeueTime|_separated.lastDispatchTime", &number))
		pool->quiet_ms = ms_since(waits, number, UINT32_MAX);
}

/* A thread of the thread pool stays one, whatever else it runs. */
static void lend_thread(struct pool *pool, struct actor *actor)
{
	if (actor->pool)
		vec_push(&pool->threads, actor);
	else
		actor_join_pool(actor, pool);
}

struct posted_search {
	struct hashmap seen;
	struct u64_vec queue;
};

static void add_posted(void *context, u64 address, u64 offset)
{
	struct posted_search *search = context;

	if (search->queue.len < MAX_POSTED && !(*hashmap_slot(&search->seen, address >> 1))++)
		vec_push(&search->queue, address);
}

/*
 * Each context implements its own queue. Assume that a ready async call reachable from it is
 * queued.
 */
static void find_posted(struct waits *waits, struct pool *pool)
{
	struct posted_search search = {};
	struct object object;

	pool->queued = 0;
	add_posted(&search, pool->address, 0);
	for (size_t i = 0; i < search.queue.len; i++) {
		struct actor *actor = actor_at(waits, search.queue.items[i]);

		if (actor && actor->kind == ACTOR_TASK && actor->state == ACTOR_RUNNING) {
			actor_await(actor, pool->lock);
			pool->queued++;
		} else if (!actor && object_at(waits->heap, search.queue.items[i], &object)) {
			object_for_each_ref(waits->heap, &object, add_posted, &search);
		}
	}
	hashmap_free(&search.seen);
	vec_free(&search.queue);
}

static void read_contexts(struct waits *waits)
{
	size_t first = waits->pools.len;
	struct object thread, context;

	for (size_t i = 0; i < waits->target->threads.len; i++) {
		struct actor *actor = waits->actors.items[i];

		if (object_at(waits->heap, actor->address, &thread) &&
		    object_get_object(waits->heap, &thread, "_synchronizationContext", &context))
			lend_thread(waits_pool(waits, context.address, NULL), actor);
	}
	for (size_t i = first; i < waits->pools.len; i++) {
		struct pool *pool = waits->pools.items[i];

		pool->is_loop = true;
		pool->fix = "Await the task instead of blocking on it: its continuation needs "
			    "this SynchronizationContext. ConfigureAwait(false) also avoids that.";
		find_posted(waits, pool);
	}
}

static bool runs_for(struct waits *waits, const struct actor *actor, const struct object *scheduler)
{
	struct object found;

	for (u32 i = 0; i < actor->nr_places; i++) {
		const struct wait_rule *rule = place_function(waits, &actor->places[i])->rule;

		if (rule && rule->role == RULE_RUNS &&
		    actor_find_object(waits, actor, i, i + 1, TASK, &found) &&
		    follow_object(waits->heap, &found, "m_taskScheduler", &found) &&
		    found.address == scheduler->address)
			return true;
	}
	/* A scheduler's idle threads have it in their frames. */
	return actor->state == ACTOR_IDLE &&
	       actor_find_object(waits, actor, 0, actor->nr_places, THREADING "Tasks.TaskScheduler",
				 &found) &&
	       found.address == scheduler->address;
}

static struct pool *scheduler_pool(struct waits *waits, const struct object *scheduler)
{
	size_t known = waits->pools.len;
	struct pool *pool = waits_pool(waits, scheduler->address, NULL);

	if (waits->pools.len == known)
		return pool;
	pool->queued = 0;
	/* Its limit is not known, so it may be about to take another thread. */
	pool->may_grow = waits->pools.items[0]->completes && waits->pools.items[0]->queued > 0;
	for (size_t i = 0; i < waits->target->threads.len; i++) {
		struct actor *actor = waits->actors.items[i];

		if (runs_for(waits, actor, scheduler))
			lend_thread(pool, actor);
		else if (actor->nr_places && actor->state == ACTOR_RUNNING)
			pool->may_grow = true;
	}
	vec_for_each(thread, &pool->threads)
		pool->may_grow |= (*thread)->state == ACTOR_IDLE;
	return pool;
}

static void read_scheduled(struct waits *waits, const struct lock *lock)
{
	struct heap *heap = waits->heap;
	struct object task, scheduler;
	struct pool *pool;
	s64 state;

	if (!object_at(heap, lock->address, &task) ||
	    !object_get_object(heap, &task, "m_taskScheduler", &scheduler) ||
	    !object_get_number(heap, &task, "m_stateFlags", &state) ||
	    (state & (TASK_STARTED | TASK_INVOKED)) != TASK_STARTED ||
	    type_is(heap, scheduler.type, THREADING "Tasks.ThreadPoolTaskScheduler"))
		return;
	pool = scheduler_pool(waits, &scheduler);
	pool->queued++;
	hold_results(waits, waits_add_queued(waits, task.address, pool), task.address);
}

static void read_pools(struct waits *waits, u32 flags)
{
	if (!waits->has_roots)
		return;
	read_thread_pool(waits);
	read_contexts(waits);
	for (size_t i = 0; i < waits->locks.len; i++)
		if (waits->locks.items[i]->kind == LOCK_RESULT)
			read_scheduled(waits, waits->locks.items[i]);
}

REGISTER_DOTNET_READER(ORDER_POOLS, read_pools);
