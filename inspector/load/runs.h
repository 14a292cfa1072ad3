/* Where a walk can begin: at the start of a region, after a gap, or where sound objects line up. */
#ifndef LOAD_RUNS_H
#define LOAD_RUNS_H

#include "inspector/load/internal.h"

/* Objects from end to end. */
struct run {
	u64 start, end;
	struct region *region;
};

struct run_vec VEC_OF(struct run);

/*
 * Cut the regions at their gaps. With @split, long runs are also cut where objects seem to meet; a
 * walk that finds no fault has then proved that they do. Returns whether any was split.
 */
bool cut_into_runs(struct runtime *runtime, bool split, struct run_vec *runs);

/* The first address from @at to @end of @extent at which sound objects follow each other; or @end. */
u64 find_resumption(const struct extent *extent, u64 at, u64 end);

#endif
