/* The top of the dominator tree, small enough to show. */
#ifndef GRAPH_DOMINATOR_VIEW_H
#define GRAPH_DOMINATOR_VIEW_H

#include "inspector/graph/dominators.h"

struct dominator_row {
	u32 node;
	u32 depth; /* 0 for a child of the super-root, or for the object asked about */
	u64 links; /* how many objects of a linked list it stands for, itself included */
};

struct dominator_view {
	VEC(struct dominator_row) rows; /* the caller frees them */
	u64 omitted;			/* nodes that no row stands for */
};

/*
 * The nodes below @top that retain most, each before those that it dominates, and larger siblings
 * first. A linked list is folded into its head. Unless @top is the super-root, it is the first row.
 * There are at most @limit rows, and @limit is at least 1.
 */
int heap_dominator_view(struct heap *heap, u32 top, u64 limit, struct dominator_view *view,
			struct error *err);
/* The same with only the children of @top and of its list. ->omitted is only 0 or 1. */
int heap_dominator_children(struct heap *heap, u32 top, u64 limit, struct dominator_view *view,
			    struct error *err);

/* Build the index of subtrees if it is due, as index_want() does. Needs the dominators. */
int want_subtrees(struct heap *heap, struct error *err);

#endif
