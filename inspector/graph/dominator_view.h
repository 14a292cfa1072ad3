/* The top of the dominator tree, small enough to show. */
#ifndef GRAPH_DOMINATOR_VIEW_H
#define GRAPH_DOMINATOR_VIEW_H

#include "inspector/graph/dominators.h"

struct holder {
	u32 node;
	u32 depth; /* 0 for a child of the node asked about */
	u64 links; /* how many objects of a linked list it stands for, itself included */
};

struct holder_vec VEC_OF(struct holder);

/*
 * The @limit nodes below @top that retain most, each before those that it dominates, and larger
 * siblings first. A linked list is folded into its head. *@omitted nodes are left out.
 */
int heap_holders(struct heap *heap, u32 top, u64 limit, struct holder_vec *holders, u64 *omitted,
		 struct error *err);

#endif
