/* Sets of addresses. */
#ifndef TARGET_RANGES_H
#define TARGET_RANGES_H

#include "inspector/base/vec.h"

struct range {
	u64 start, end;
};

struct range_vec VEC_OF(struct range);

static inline void ranges_add(struct range_vec *ranges, u64 start, u64 end)
{
	if (start < end)
		vec_push(ranges, (struct range){ start, end });
}

/* Sort the ranges, join those that touch, and drop empty ones. The functions below need that. */
void ranges_merge(struct range_vec *ranges);

/* The first range that ends above @start and begins below @end, or NULL. */
static inline const struct range *ranges_overlap(const struct range_vec *ranges, u64 start, u64 end)
{
	size_t i = vec_upper_bound(ranges, end, start);

	return i < ranges->len && ranges->items[i].start < end ? &ranges->items[i] : NULL;
}

/* Remove from @from what @wanted covers, and append it to @taken. */
void ranges_take(struct range_vec *from, const struct range_vec *wanted, struct range_vec *taken);

u64 ranges_size(const struct range_vec *ranges);

#endif
