/*
 * Where a process's memory is. A dump does not say what was resident, so memory outside the heap
 * counts where it has been written to, and a mapped file counts whole.
 */
#ifndef STATS_FOOTPRINT_H
#define STATS_FOOTPRINT_H

#include "inspector/heap/heap.h"

struct footprint {
	/* In the heap. */
	u64 used, live; /* by objects; @live is 0 unless it was asked for */
	u64 free;
	u64 large_free;	 /* the part of @free in spaces of large objects */
	u64 pinned_free; /* the part of the rest that is in regions with a pinned object */
	u64 nr_pinned;
	u64 unread;

	/* Outside it. */
	bool knows_outside; /* a dump of records holds only the heap */
	u64 stacks;
	u64 code; /* generated at run time */
	u64 files;
	u64 anonymous;
};

int heap_footprint(struct heap *heap, bool with_live, struct footprint *footprint,
		   struct error *err);

static inline u64 footprint_heap(const struct footprint *footprint)
{
	return footprint->used + footprint->free + footprint->unread;
}

static inline u64 footprint_outside(const struct footprint *footprint)
{
	return footprint->stacks + footprint->code + footprint->files + footprint->anonymous;
}

#endif
