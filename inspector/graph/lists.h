/*
 * What counts as a list. Paths, path groups and the dominator view all show a list as one step, and
 * each walks its own structure with these rules.
 */
#ifndef GRAPH_LISTS_H
#define GRAPH_LISTS_H

#include "inspector/graph/graph.h"

/* Steps that come this often are a list or a cycle. Twice can be plain nesting. */
#define LEAST_REPEATS 3

/* Is @next, which @node holds, one more link of the same list or tree? Both are objects. */
static inline bool is_list_link(const struct graph *graph, u32 node, u32 next)
{
	return node_type_id(graph, node) == node_type_id(graph, next);
}

/* Does @from_a hold @a in the way that @from_b holds @b: as one type, and through one field? */
static inline bool is_same_step(const struct graph *graph, u32 from_a, u32 a, u32 from_b, u32 b)
{
	return node_type_id(graph, from_a) == node_type_id(graph, from_b) &&
	       node_slot(graph, a) == node_slot(graph, b);
}

#endif
