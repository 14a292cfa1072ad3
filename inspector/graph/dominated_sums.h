/* Sums up the dominator tree. */
#ifndef GRAPH_DOMINATED_SUMS_H
#define GRAPH_DOMINATED_SUMS_H

#include "inspector/graph/graph.h"

/*
 * Allocate @out, and give each node the sizes of itself and all that it dominates, in units of 8 bytes.
 * Only the nodes from @first_counted on have a size. On failure @out must still be freed.
 */
int sum_dominated(const struct graph *graph, const u32 *idom, u32 first_counted,
		  struct wide_array *out, struct error *err);

#endif
