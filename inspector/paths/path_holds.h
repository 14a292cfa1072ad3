/* The roots, besides a path's own, that point straight at objects on it, such as running frames. */
#ifndef PATHS_PATH_HOLDS_H
#define PATHS_PATH_HOLDS_H

#include "inspector/graph/referrers.h"
#include "inspector/paths/path_merge.h"

/* A list of at most @limit holds for each of @paths. After many holds in all, the lists get short. */
struct hold_list *path_holds_create(const struct heap *heap, const struct merged_paths *paths,
				    u64 limit);
void path_holds_destroy(struct hold_list *lists, const struct merged_paths *paths);

#endif
