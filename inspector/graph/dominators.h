/*
 * A node dominates those that can be reached only through it, and retains their bytes. The results
 * are exact. A dominator is an ancestor in the graph's tree, so its number is the lower one.
 */
#ifndef GRAPH_DOMINATORS_H
#define GRAPH_DOMINATORS_H

#include "inspector/graph/graph.h"

struct dominators {
	u32 *idom;		    /* by node: the nearest dominator; the super-root's is itself */
	struct wide_array retained; /* by node, in units of 8 bytes */
	struct wide_array native;   /* the part of that which is TYPE_NATIVE, if the heap has any */
};

/* Builds heap->analysis.dominators, and heap->analysis.graph before it. */
int heap_dominators(struct heap *heap, struct error *err);

/* The node's own size, and that of all that it dominates. */
static inline u64 node_retained(const struct heap *heap, u32 node)
{
	return wide_get(&heap->analysis.dominators->retained, node) * 8;
}

static inline u64 node_native(const struct heap *heap, u32 node)
{
	const struct wide_array *native = &heap->analysis.dominators->native;

	return unlikely(native->low) ? wide_get(native, node) * 8 : 0;
}

#endif
