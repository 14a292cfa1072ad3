/* Where the managed heap lies in a copy, according to its runtime. */
#ifndef LIVE_OUTLINE_H
#define LIVE_OUTLINE_H

#include "inspector/target/target.h"
#include "plugins/live/pause.h"

/* Whole pages; sorted, and apart from each other. */
struct page_ranges {
	VEC(struct range) list;
};

/* A zeroed one is that of a process whose heap is unknown. */
struct outline {
	struct page_ranges used;  /* by objects */
	struct page_ranges owned; /* those, and what the collector has reserved for more */
	struct motion_flag flag;
};

struct copy;

/* Fill the zeroed @outline from @copy, which may be torn. @sketch is a new target; it is used up. */
void outline_take(struct outline *outline, struct copy *copy, struct target *sketch);
void outline_free(struct outline *outline);

/* The first range that ends above @start and begins below @end, or NULL. */
static inline const struct range *ranges_overlap(const struct page_ranges *ranges, u64 start,
						 u64 end)
{
	size_t i = vec_upper_bound(&ranges->list, end, start);

	return i < ranges->list.len && ranges->list.items[i].start < end ? &ranges->list.items[i]
									 : NULL;
}

#endif
