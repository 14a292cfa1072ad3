/* Sharing work between tracing threads, and detecting when the trace is over. */
#include "runtime/trace.h"

/* Between batches of this many items, a worker looks whether another has run out of work. */
#define BATCH 1024
/* A trace that ends within this many batches wakes no helper. */
#define LONE_BATCHES 4
#define EAGER_BATCH  4
#define MAX_TAKEN    256
#define SPINS	     1000

struct trace {
	struct tracer *tracer;
	size_t batch;
	unsigned int working; /* the workers that have items; guarded by the helpers' lock */
	bool over;
};

/* Callers hold the helpers' lock. A waiting worker reads the count without it. */
static void set_shared_count(struct helpers *helpers, size_t count)
{
	__atomic_store_n(&helpers->shared_count, count, __ATOMIC_RELAXED);
}

static void **shared_top(const struct heap *heap)
{
	return (void **)heap->work.base + heap->helpers.shared_count;
}

/* The stack always has room for each slot once, but some objects may be traced twice. */
static void **room_for(struct heap *heap, size_t count)
{
	if (tn_arena_ensure(&heap->work, (heap->helpers.shared_count + count) * WORD))
		tn_die("out of memory for the collector's work stack");
	return shared_top(heap);
}

static void unlock_and_wake(struct helpers *helpers)
{
	pthread_mutex_unlock(&helpers->lock);
	pthread_cond_broadcast(&helpers->changed);
}

static void give(struct worker *worker, size_t count)
{
	struct helpers *helpers = &worker->heap->helpers;

	pthread_mutex_lock(&helpers->lock);
	memcpy(room_for(worker->heap, count), worker->stack, count * WORD);
	set_shared_count(helpers, helpers->shared_count + count);
	unlock_and_wake(helpers);
	worker->top -= count;
	memmove(worker->stack, worker->stack + count, (worker->top - worker->stack) * WORD);
}

void tn_spill(struct worker *worker)
{
	give(worker, (worker->top - worker->stack) / 2);
}

void tn_push_slices(struct heap *heap, const void *object, size_t size)
{
	struct helpers *helpers = &heap->helpers;
	size_t count = (size - 1) / SLICE_BYTES + 1;
	void **top;

	pthread_mutex_lock(&helpers->lock);
	top = room_for(heap, count);
	for (size_t i = count; i--;)
		*top++ = (void *)((word_index(heap, object) << SLICE_BITS | i) << 1 | 1);
	set_shared_count(helpers, helpers->shared_count + count);
	unlock_and_wake(helpers);
}

/* Fills the worker's empty stack, and leaves a share for each of the others. */
static void take(struct worker *worker)
{
	struct helpers *helpers = &worker->heap->helpers;
	size_t share = (helpers->shared_count + helpers->running) / (helpers->running + 1);
	size_t count = MIN(share, MAX_TAKEN);

	set_shared_count(helpers, helpers->shared_count - count);
	memcpy(worker->stack, shared_top(worker->heap), count * WORD);
	worker->top = worker->stack + count;
}

static void end_trace(struct trace *trace)
{
	__atomic_store_n(&trace->over, true, __ATOMIC_RELAXED);
	pthread_cond_broadcast(&trace->tracer->heap->helpers.changed);
}

static bool has_news(const struct trace *trace, const struct helpers *helpers)
{
	return __atomic_load_n(&helpers->shared_count, __ATOMIC_RELAXED) ||
	       __atomic_load_n(&trace->over, __ATOMIC_RELAXED);
}

/* Waits, with the helpers' lock held, until there are items to take or the trace is over. */
static void await_news(const struct trace *trace, struct helpers *helpers)
{
	__atomic_fetch_add(&helpers->hungry, 1, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&helpers->lock);
	for (int i = 0; i < SPINS && !has_news(trace, helpers); i++)
		__builtin_ia32_pause();
	pthread_mutex_lock(&helpers->lock);
	while (!has_news(trace, helpers))
		pthread_cond_wait(&helpers->changed, &helpers->lock);
	__atomic_fetch_sub(&helpers->hungry, 1, __ATOMIC_RELAXED);
}

/* Returns false when the trace is over. */
static bool find_work(struct trace *trace, struct worker *worker, bool was_working)
{
	struct helpers *helpers = &worker->heap->helpers;
	bool found;

	pthread_mutex_lock(&helpers->lock);
	trace->working -= was_working;
	if (!trace->working && !helpers->shared_count)
		end_trace(trace);
	if (!has_news(trace, helpers))
		await_news(trace, helpers);
	found = !trace->over;
	if (found) {
		take(worker);
		trace->working++;
	}
	pthread_mutex_unlock(&helpers->lock);
	if (found)
		trace->tracer->prepare(worker);
	return found;
}

/* What is left goes back to the shared stack, for the collecting thread to do alone. */
static void abandon(struct trace *trace, struct worker *worker)
{
	struct helpers *helpers = &worker->heap->helpers;

	pthread_mutex_lock(&helpers->lock);
	end_trace(trace);
	pthread_mutex_unlock(&helpers->lock);
	give(worker, worker->top - worker->stack);
}

static void trace_together(struct worker *worker, void *arg)
{
	const struct helpers *helpers = &worker->heap->helpers;
	struct trace *trace = arg;

	if (worker != own_worker(worker->heap) && !find_work(trace, worker, false))
		return;
	while (worker->top > worker->stack || find_work(trace, worker, true)) {
		if (!trace->tracer->drain_shared(trace->tracer, worker, trace->batch) ||
		    __atomic_load_n(&trace->over, __ATOMIC_RELAXED)) {
			abandon(trace, worker);
			return;
		}
		if (is_full(worker, worker->top) ||
		    (__atomic_load_n(&helpers->hungry, __ATOMIC_RELAXED) &&
		     worker->top - worker->stack >= 2 && !has_news(trace, helpers)))
			tn_spill(worker);
	}
}

/* Returns whether the trace is over. */
static bool trace_alone(struct tracer *tracer, size_t batches)
{
	for (; batches; batches--) {
		struct worker *worker = worker_with_room(tracer->heap);

		if (worker->top == worker->stack) {
			if (!tracer->heap->helpers.shared_count)
				return true;
			take(worker);
			tracer->prepare(worker);
		}
		tracer->drain(tracer, worker, BATCH);
	}
	return false;
}

void tn_trace(struct tracer *tracer)
{
	struct heap *heap = tracer->heap;
	bool eager = heap->helpers.eager;
	struct trace trace = { tracer, eager ? EAGER_BATCH : BATCH, .working = 1 };

	if (heap->helpers.running && !trace_alone(tracer, eager ? 0 : LONE_BATCHES)) {
		worker_with_room(heap);
		tn_run_job(heap, trace_together, &trace);
	}
	trace_alone(tracer, SIZE_MAX);
}
