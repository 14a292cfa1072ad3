/* Brings about what the collector's budgets choose only for large heaps. */
#include "tests/tenure/support/internals.h"

#include "runtime/collector.h"

void share_work(unsigned int threads, bool eager)
{
	struct heap *heap = tn_lock();

	heap->helpers.eager = eager;
	tn_unlock(heap);
	tn_set_collector_threads(threads);
}

void allocate_old(size_t bytes)
{
	struct heap *heap = tn_lock();

	heap->budgets.old_allowance = bytes;
	tn_unlock(heap);
}

int collect_as_if_due(bool major)
{
	struct heap *heap = tn_lock();
	int ret = tn_run_collection(heap, &(struct collection){ .major = major });

	tn_unlock(heap);
	return ret;
}
