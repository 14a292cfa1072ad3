/* The paths to all live objects of some types, with like paths merged and counted. */
#ifndef PATHS_PATH_MERGE_H
#define PATHS_PATH_MERGE_H

#include "inspector/paths/root_tally.h"

struct merged_path {
	struct path path; /* that of @target */
	u32 target;	  /* the farthest of the objects */
	u64 count, bytes;
	struct root_tally roots;
};

struct merged_paths {
	VEC(struct merged_path) paths; /* those of most objects first */
	u64 omitted;		       /* paths beyond the limit */
	u64 live;		       /* objects, on all paths */
};

/*
 * Each live object of the @selected types is counted in exactly one path. Time and size are linear
 * in the heap: when the paths have too many steps in all, the least used ones show only their ends.
 */
int heap_merged_paths(struct heap *heap, const bool *selected, u64 limit,
		      struct merged_paths *found, struct error *err);
void merged_paths_free(struct merged_paths *found);

#endif
