/* The top of the dominator tree, small enough to show. */
#ifndef HEAP_HOLDERS_H
#define HEAP_HOLDERS_H

#include "inspector/heap/dominators.h"

struct holder {
	u32 node;
	u32 depth; /* 0 for a child of the node asked about */
	u64 links; /* how many objects of a linked list it stands for, itself included */
};

struct holder_vec VEC_OF(struct holder);

/*
 * The @limit nodes below @top that retain most, each before those that it dominates, and larger
 * siblings first. A linked list is folded into its head. Returns how many nodes were left out.
 */
int heap_holders(struct heap *heap, u32 top, u64 limit, struct holder_vec *holders, u64 *omitted,
		 struct error *err);

/* Does @node merely continue a linked list, which a dominator of its type a few steps up began? */
bool node_continues_list(const struct heap *heap, u32 node);

#endif
