/* Collections that are empty, or that have far more room than entries. */
#ifndef STATS_SLACK_H
#define STATS_SLACK_H

#include "inspector/heap/heap.h"
#include "inspector/heap/view.h"

/* A collection that doubles as it grows is half full; one under a quarter has shrunk. */
static inline bool is_oversized(u64 count, u64 capacity)
{
	return capacity >= 32 && count < capacity / 4;
}

struct slack_sum {
	u64 empty, oversized;
	u64 wasted; /* all of an empty collection, and the unused slots of an oversized one */
};

/* The collections of one type in one field. */
struct slack_row {
	const char *owner, *type;
	struct slack_sum sum;
};

struct slack {
	struct slack_sum total;
	VEC(struct slack_row) rows; /* most wasted first */
	struct arena arena;
};

/* Looks at the live collections whose view names a count and a storage field. */
int heap_slack(struct heap *heap, struct slack *slack, struct error *err);
void slack_free(struct slack *slack);

#endif
