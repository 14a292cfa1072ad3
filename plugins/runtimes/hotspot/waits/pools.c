/* Executors and event loops, and the work in their queues. */
#include "plugins/runtimes/hotspot/waits/internal.h"

/* At most this many queued tasks of a pool are matched with the futures that threads wait for. */
#define MAX_QUEUED (1u << 16)
#define MAX_QUEUES (1u << 16)

#define NS_IN_MS 1000000
/* A JVM thread wakes at least this often, which bounds the error of waits.latest_ms. */
#define MAX_CLOCK_DOUBT_MS 1000

struct pool_source {
	struct pool *pool;
	const struct wait_rule *rule;
	struct object object;
};

struct pool_sources VEC_OF(struct pool_source);

struct result_probe {
	struct waits *waits;
	bool found;
};

/* A ForkJoinPool is found from its threads. Up to JDK 18, its limit is the low half of `mode`. */
static const struct wait_rule fork_join = { .capacity = "parallelism|mode",
					    .queue = "queues|workQueues" };

static void read_work_queues(struct heap *heap, struct pool *pool, const struct object *queues,
			     struct u64_vec *work)
{
	struct object queue, array;
	s64 base, top;

	pool->queued = 0;
	for (u32 i = 0; i < MIN(queues->length, MAX_QUEUES); i++) {
		if (!object_get_element(heap, queues, i, &queue) ||
		    !object_get_number(heap, &queue, "base", &base) ||
		    !object_get_number(heap, &queue, "top", &top))
			continue;
		pool->queued += MAX((s32)((u32)top - (u32)base), 0);
		if (work->len < MAX_QUEUED && object_get_object(heap, &queue, "array", &array))
			list_entries(heap, &array, MAX_QUEUED, work);
	}
}

/* Of scheduled work, only what is overdue waits for a thread. Its time is on the monotonic clock. */
static void keep_overdue(struct waits *waits, struct pool *pool, struct u64_vec *work)
{
	struct object task;
	size_t kept = 0;
	s64 due;

	vec_for_each(address, work) {
		if (!object_at(waits->heap, *address, &task) ||
		    !object_get_number(waits->heap, &task, "time", &due))
			return;
		if (due / NS_IN_MS <= (s64)waits->latest_ms - MAX_CLOCK_DOUBT_MS)
			work->items[kept++] = *address;
	}
	pool->queued = (s64)(work->len = kept);
}

static void read_queue(struct waits *waits, struct pool *pool, const struct object *queue,
		       struct u64_vec *work)
{
	struct heap *heap = waits->heap;
	struct object buffer;
	s64 count, taken;

	if (queue->type->nr_elem_refs) {
		read_work_queues(heap, pool, queue, work);
		return;
	}
	/* JCTools' queues count in steps of two. */
	if (object_get_number(heap, queue, "producerIndex", &count) &&
	    object_get_number(heap, queue, "consumerIndex", &taken)) {
		pool->queued = (u32)(((u64)count - (u64)taken) / 2);
		if (object_get_object(heap, queue, "consumerBuffer", &buffer))
			list_entries(heap, &buffer, MAX_QUEUED, work);
		return;
	}
	if (follow_number(heap, queue, "#|_size value", &count))
		pool->queued = (u32)count;
	if (pool->queued > 0)
		list_entries(heap, queue, MAX_QUEUED, work);
	if (type_is(heap, queue->type, CONCURRENT "ScheduledThreadPoolExecutor$DelayedWorkQueue"))
		keep_overdue(waits, pool, work);
}

static bool is_awaited(void *context, const struct object *object)
{
	struct result_probe *probe = context;

	probe->found = waits_find_lock(probe->waits, object->address, LOCK_RESULT);
	return !probe->found;
}

static void read_pool(struct waits *waits, const struct pool_source *source, bool has_results)
{
	const struct wait_rule *rule = source->rule;
	struct pool *pool = source->pool;
	struct u64_vec work = {};
	struct object queue;
	s64 number;

	pool->is_loop = rule->flags & RULE_LOOP;
	pool->max_threads = pool->is_loop;
	if (rule->capacity && follow_number(waits->heap, &source->object, rule->capacity, &number))
		pool->max_threads = rule == &fork_join	 ? (u16)number
				    : number < INT32_MAX ? (u32)number
							 : 0;
	/* A thread that has only just been started has no frame of the pool's yet. */
	if (rule->size && follow_number(waits->heap, &source->object, rule->size, &number))
		pool->may_grow = (u64)number > pool->threads.len;
	if (follow_object(waits->heap, &source->object, rule->queue, &queue))
		read_queue(waits, pool, &queue, &work);
	vec_for_each(address, &work) {
		struct result_probe probe = { waits };

		if (has_results)
			walk_links(waits, *address, is_awaited, &probe);
		if (probe.found)
			hold_results(waits, waits_add_queued(waits, *address, pool), *address);
	}
	vec_free(&work);
}

static void join_pool(struct waits *waits, const struct java_thread *java,
		      struct pool_sources *sources)
{
	struct actor *actor = java->thread ? actor_of_thread(waits, java->thread->tid) : NULL;
	struct pool_source source = {};
	size_t known = waits->pools.len;
	struct object thread;
	u32 index;

	if (!actor || !object_at(waits->heap, java->object, &thread))
		return;
	source.rule = actor_rule(waits, actor, RULE_POOL, &index);
	if (type_is(waits->heap, thread.type, CONCURRENT "ForkJoinWorkerThread") &&
	    object_get_object(waits->heap, &thread, "pool", &source.object))
		source.rule = &fork_join;
	else if (!source.rule ||
		 !actor_find_object(waits, actor, index, index + 1, source.rule->object,
				    &source.object) ||
		 !follow_object(waits->heap, &source.object, source.rule->via ?: "",
				&source.object))
		return;
	source.pool = waits_pool(waits, source.object.address, NULL);
	actor_join_pool(actor, source.pool);
	if (type_is(waits->heap, thread.type, "jdk.internal.misc.CarrierThread")) {
		source.pool->name = source.pool->lock->type = "virtual thread scheduler";
		source.pool->is_only = true;
		source.pool->fix =
			"A virtual thread that blocks inside synchronized is pinned to its "
			"carrier. Use a ReentrantLock there, or JDK 24 or later.";
	}
	if (waits->pools.len > known)
		vec_push(sources, source);
}

static void read_pools(struct waits *waits, u32 flags)
{
	const struct java *java = waits->heap->runtime.private;
	struct pool_sources sources = {};
	bool has_results = false;

	if (!waits->has_roots)
		return;
	vec_for_each(lock, &waits->locks)
		has_results |= (*lock)->kind == LOCK_RESULT && !(*lock)->holders.len;
	vec_for_each(thread, &java->threads)
		join_pool(waits, thread, &sources);
	vec_for_each(source, &sources)
		read_pool(waits, source, has_results);
	vec_free(&sources);
}

static const struct wait_reader pool_reader = { "hotspot", ORDER_POOLS, read_pools };
REGISTER_WAIT_READER(pool_reader);
