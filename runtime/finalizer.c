/* The ready queue, the finalizer thread, and disposal. */
#include "runtime/collector.h"

#define PATIENCE 2 /* seconds */

static bool on_finalizer_thread(void)
{
	return tn_descriptor.finalizer_thread == (uintptr_t)pthread_self();
}

/* Also called in the child of a fork, which has no finalizer thread unless that thread forked. */
void tn_finalizer_init(struct heap *heap)
{
	heap->finalizer.work = heap->finalizer.idle = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	if (on_finalizer_thread())
		return;
	heap->finalizer.started = heap->finalizer.running = heap->finalizer.stuck = false;
	tn_descriptor.finalizer_thread = 0;
}

void tn_make_ready(struct heap *heap, struct tn_handle *handle)
{
	struct handle_table *table = &heap->handles;

	handle->stored.kind = TND_READY;
	handle->stored.link = NULL;
	if (table->ready_first)
		table->ready_last->stored.link = handle;
	else
		table->ready_first = handle;
	table->ready_last = handle;
	heap->stats.finalizers_pending++;
}

static __attribute__((noinline)) void finalize_next(struct heap *heap)
{
	struct tn_handle *handle = heap->handles.ready_first;
	void *object = handle->stored.object;
	uintptr_t header;

	heap->handles.ready_first = handle->stored.link;
	heap->stats.finalizers_pending--;
	PUBLISH(handle->stored.kind, TND_FINALIZING);
	header = __atomic_fetch_and(header_of(object), ~(uintptr_t)TND_QUEUED, __ATOMIC_RELAXED);
	if (!(header & TND_SUPPRESSED)) {
		tn_unlock(heap);
		((void (*)(void *))table_of(object)->stored.finalizer)(object);
		tn_lock();
		heap->stats.finalizers_run++;
	}
	heap->finalizer.stuck = false;
	tn_handle_remove(heap, handle);
}

static void *finalizer_main(void *arg)
{
	struct heap *heap = tn_lock();

	pthread_setname_np(pthread_self(), "finalizer");
	tn_descriptor.finalizer_thread = (uintptr_t)pthread_self();
	for (;;) {
		heap->finalizer.running = true;
		while (heap->handles.ready_first)
			finalize_next(heap);
		heap->finalizer.running = false;
		tn_forget_pointers();
		pthread_cond_broadcast(&heap->finalizer.idle);
		if (heap->finalizer.transient)
			break;
		pthread_cond_wait(&heap->finalizer.work, &heap->lock);
	}
	heap->finalizer.started = false;
	tn_descriptor.finalizer_thread = 0;
	tn_unlock(heap);
	return NULL;
}

void tn_first_thread_ends(void *unused)
{
	struct heap *heap = tn_lock();

	heap->finalizer.transient = true;
	pthread_cond_signal(&heap->finalizer.work);
	tn_unlock(heap);
}

static int start_thread(struct heap *heap)
{
	if (!heap->finalizer.started)
		heap->finalizer.started = !tn_start_thread(finalizer_main, NULL);
	return heap->finalizer.started ? 0 : -ENOMEM;
}

void tn_wake_finalizer(struct heap *heap)
{
	if (heap->handles.ready_first && !start_thread(heap))
		pthread_cond_signal(&heap->finalizer.work);
}

static bool has_work(const struct heap *heap)
{
	return heap->finalizer.started && !on_finalizer_thread() &&
	       (heap->handles.ready_first || heap->finalizer.running);
}

/* Waits for at most PATIENCE seconds. Returns false if the time ran out. */
static bool await_idle(struct heap *heap)
{
	struct timespec deadline;
	int cancel_state, ret;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += PATIENCE;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	ret = pthread_cond_clockwait(&heap->finalizer.idle, &heap->lock, CLOCK_MONOTONIC,
				     &deadline);
	pthread_setcancelstate(cancel_state, NULL);
	return !ret;
}

void tn_wait_for_finalizers(void)
{
	struct heap *heap = tn_lock();

	tn_wake_finalizer(heap);
	while (has_work(heap))
		await_idle(heap);
	tn_unlock(heap);
}

/* The caller may hold a lock that a finalizer needs, so it must not wait forever. */
bool tn_let_finalizers_run(struct heap *heap)
{
	uint64_t first = heap->stats.finalizers_run;

	while (has_work(heap) && !heap->finalizer.stuck) {
		uint64_t before = heap->stats.finalizers_run;

		if (await_idle(heap))
			return true;
		heap->finalizer.stuck = heap->stats.finalizers_run == before;
	}
	return heap->stats.finalizers_run != first;
}

int tn_register_finalizer(void *object)
{
	struct heap *heap;
	int ret;

	if (!table_of(object)->stored.finalizer)
		return 0;
	heap = tn_lock();
	ret = heap->finalizer.transient ? 0 : start_thread(heap);
	if (!ret && !(*header_of(object) & TND_QUEUED) &&
	    !tn_handle_add(heap, object, TND_FINALIZABLE, NULL))
		ret = -ENOMEM;
	if (!ret) {
		__atomic_fetch_or(header_of(object), TND_QUEUED, __ATOMIC_RELAXED);
		__atomic_fetch_and(header_of(object), ~(uintptr_t)TND_SUPPRESSED, __ATOMIC_RELAXED);
	}
	tn_unlock(heap);
	return ret;
}

void tn_suppress_finalizer(void *object)
{
	if (table_of(object)->stored.finalizer)
		__atomic_fetch_or(header_of(object), TND_SUPPRESSED, __ATOMIC_RELAXED);
}

void tn_dispose(void *object)
{
	if (!object)
		return;
	if (!table_of(object)->dispose)
		tn_die("%s has no dispose method", tn_type_name(object));
	tn_suppress_finalizer(object);
	table_of(object)->dispose(object);
}

void tn_dispose_variable_(void *variable)
{
	tn_dispose(*(void **)variable);
}
