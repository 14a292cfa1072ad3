/* Who points to an object. */
#ifndef GRAPH_REFERRERS_H
#define GRAPH_REFERRERS_H

#include "inspector/heap/heap.h"

struct referrer {
	u64 pos;
	u64 offset; /* of the slot, or NO_SLOT */
};

struct referrers {
	u64 count;
	VEC(struct referrer) first; /* by address */
};

/* Search all objects, dead ones too, and list up to @limit references to @address. */
void heap_referrers(const struct heap *heap, u64 address, u64 limit, struct referrers *found);

/* Spend one search's time, and about 2% of the heap's size, so that later ones skip most of it. */
int heap_index_referrers(struct heap *heap, struct error *err);

#endif
