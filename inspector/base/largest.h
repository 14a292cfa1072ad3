/* Keeps the heaviest few of many items, in a binary heap. */
#ifndef BASE_LARGEST_H
#define BASE_LARGEST_H

#include "inspector/base/vec.h"

struct weighted {
	u64 weight;
	u64 id;	  /* of two equal weights, the one with the lower id counts as heavier */
	u64 data; /* the caller's */
};

/* Set @limit and zero the rest. The caller frees @kept. */
struct largest {
	u64 limit;
	u64 least_weight; /* a lighter item would not be kept, so a hot loop need not offer it */
	VEC(struct weighted) kept;
};

static inline bool is_heavier(struct weighted a, struct weighted b)
{
	return a.weight != b.weight ? a.weight > b.weight : a.id < b.id;
}

void largest_offer(struct largest *largest, struct weighted item);
/* Sort @kept, heaviest first. Nothing may be offered after this. */
void largest_sort(struct largest *largest);

#endif
