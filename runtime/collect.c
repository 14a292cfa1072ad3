/* Starting and finishing a collection, minor or major. */
#include <link.h>

#include "runtime/collector.h"

/* Helpers are started for a heap of this size, or after this much has survived. */
#define HEAP_FOR_HELPERS      (8 * MIB)
#define SURVIVORS_FOR_HELPERS MIB

struct attempt {
	struct heap *heap;
	uintptr_t sp;
	int ret;
};

static void collect_stopped(struct heap *heap, struct collection *collection)
{
	size_t allocated = heap->eden_allocated;
	size_t aged = heap->stats.survivor_bytes[0] + heap->stats.survivor_bytes[1];
	struct tn_stats *stats = &heap->stats;

	tn_retire_buffers(heap);
	tn_descriptor.condemned = collection->major ? TND_ALL : TND_YOUNG;
	PUBLISH(tn_descriptor.state, TND_MARKING);
	if (heap->config.verify)
		tn_verify(heap);
	stats->allocated_bytes += heap->eden_allocated;
	stats->eden_bytes = stats->survivor_bytes[0] = stats->survivor_bytes[1] = 0;
	heap->eden_allocated = heap->eden_pins = 0;
	heap->starved = false;
	if (collection->requested)
		tn_end_stretches(heap);
	if (collection->major) {
		size_t useless = tn_useless_holes(heap);

		tn_major(heap, collection);
		tn_adapt_old(heap, collection, useless);
	} else {
		uint64_t promoted = stats->promoted_bytes;

		tn_minor(heap, collection);
		if (!collection->requested)
			tn_adapt_promotion(heap, aged, stats->promoted_bytes - promoted);
		heap->helpers.wanted = collection->survived >= SURVIVORS_FOR_HELPERS;
	}
	if (!collection->requested)
		tn_adapt_eden(heap, allocated,
			      collection->survived - MIN(collection->survived, aged));
	tn_fit_budgets(heap);
	PUBLISH(tn_descriptor.state, TND_RUNNING);
}

/* Runs under the loader's lock, so that no thread is stopped while it holds that. */
static int stop_and_list_roots(struct dl_phdr_info *module, size_t size, void *arg)
{
	struct attempt *attempt = arg;

	attempt->ret = tn_stop_world(attempt->heap, attempt->sp);
	if (!attempt->ret)
		attempt->ret = tn_list_roots(&attempt->heap->world);
	return 1;
}

static bool wants_helpers(const struct heap *heap, const struct collection *collection)
{
	return heap->helpers.eager ||
	       (collection->major ? heap_bytes(heap) >= HEAP_FOR_HELPERS : heap->helpers.wanted);
}

static __attribute__((noinline)) int collect_from(struct heap *heap, struct collection *collection,
						  uintptr_t sp)
{
	struct attempt attempt = { heap, sp };
	uint64_t start = tn_now_ns(), pause;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (wants_helpers(heap, collection))
		tn_start_helpers(heap);
	dl_iterate_phdr(stop_and_list_roots, &attempt);
	if (!attempt.ret)
		collect_stopped(heap, collection);
	tn_start_world(&heap->world);
	pause = tn_now_ns() - start;
	tn_descriptor.clock = start + pause - heap->created_ns;
	heap->stats.total_pause_ns += pause;
	heap->stats.longest_pause_ns = MAX(heap->stats.longest_pause_ns, pause);
	tn_wake_finalizer(heap);
	pthread_setcancelstate(cancel_state, NULL);
	return attempt.ret;
}

/* Its frame saves the callers' registers, and is the innermost frame that is scanned for roots. */
__attribute__((noinline)) int tn_run_collection(struct heap *heap, struct collection *collection)
{
	uintptr_t sp;
	int ret;

	__builtin_unwind_init();
	__asm__ volatile("mov %%rsp, %0" : "=r"(sp));
	ret = collect_from(heap, collection, sp);
	tn_forget_pointers();
	return ret;
}

static int request(struct collection *collection)
{
	struct heap *heap = tn_lock();
	int ret;

	collection->requested = true;
	collection->thorough = collection->major;
	collection->major |= tn_major_is_due(heap);
	ret = tn_run_collection(heap, collection);
	tn_unlock(heap);
	return ret;
}

int tn_collect(int generation)
{
	if (generation < 0 || generation > 2)
		return -EINVAL;
	return request(&(struct collection){ .major = generation == 2 });
}

int tn_audit(void (*visit)(const void *object, void *arg), void *arg)
{
	return request(&(struct collection){ .major = true, .audit = visit, .audit_arg = arg });
}
