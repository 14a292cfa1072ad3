/* Where a process's memory is: the heap by what it holds, and the ledger of what is resident. */
#ifndef STATS_FOOTPRINT_H
#define STATS_FOOTPRINT_H

#include "inspector/stats/ledger.h"

struct footprint {
	/* In the heap, resident or not. */
	u64 used, live; /* by objects; @live is 0 unless it was asked for */
	u64 free;
	u64 large_free;	 /* the part of @free in spaces of large objects */
	u64 pinned_free; /* the part of the rest that is in regions with a pinned object */
	u64 nr_pinned;
	u64 unread;

	struct ledger ledger; /* the caller frees it */
};

/* Fill in the rest of @footprint, which is zeroed but for its ledger. */
int heap_footprint(struct heap *heap, bool with_live, struct footprint *footprint,
		   struct error *err);

static inline u64 footprint_heap(const struct footprint *footprint)
{
	return footprint->used + footprint->free + footprint->unread;
}

/* Outside the heap: what is resident, but mapped files whole. */
static inline u64 footprint_outside(const struct footprint *footprint)
{
	const struct ledger *ledger = &footprint->ledger;

	return ledger->resident - ledger_heap(ledger) + ledger->other_heaps -
	       ledger->parts[PART_FILES] + ledger->file_bytes;
}

#endif
