/* Sums over the finalizer queues. */
#ifndef STATS_FINALIZER_USAGE_H
#define STATS_FINALIZER_USAGE_H

#include "inspector/graph/dominators.h"
#include "inspector/heap/activity.h"

struct finalizer_row {
	u64 pending, registered;
	const char *name; /* of a type */
};

struct finalizer_rows VEC_OF(struct finalizer_row);

/* Add a row for each type in @queues, those with most pending objects first. */
void count_finalizable(struct heap *heap, const struct finalizers *queues,
		       struct finalizer_rows *found);
/* The bytes that the pending objects retain. Needs heap_dominators(). */
u64 retained_by_queue(const struct heap *heap);

#endif
