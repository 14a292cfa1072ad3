/* Where the managed heap lies in a copy, according to its runtime. */
#ifndef LIVE_OUTLINE_H
#define LIVE_OUTLINE_H

#include "plugins/live/pause.h"
#include "inspector/target/target.h"

/* A zeroed one is that of a process with no known runtime. */
struct outline {
	enum {
		NO_HEAP,
		HEAP_UNREADABLE, /* there is a runtime, but it does not tell its regions */
		HEAP_KNOWN,
	} state;
	VEC(struct range) ranges; /* whole pages; sorted, and apart from each other */
	struct motion_flag flag;
};

struct copy;

/* Replace @outline with that of @copy, which may be torn. @sketch is a new target; it is used up. */
void outline_take(struct outline *outline, struct copy *copy, struct target *sketch);

/* The first range that ends above @start and begins below @end, or NULL. */
static inline const struct range *outline_overlap(const struct outline *outline, u64 start, u64 end)
{
	size_t i = vec_upper_bound(&outline->ranges, end, start);

	return i < outline->ranges.len && outline->ranges.items[i].start < end
		       ? &outline->ranges.items[i]
		       : NULL;
}

#endif
