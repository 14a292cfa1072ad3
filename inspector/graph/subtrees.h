/*
 * The index of the dominator tree: its nodes in preorder, so that each subtree is a range of places.
 * A child that continues a linked list comes first, so that each list is a range too.
 */
#ifndef GRAPH_SUBTREES_H
#define GRAPH_SUBTREES_H

#include "inspector/base/largest.h"
#include "inspector/graph/dominators.h"
#include "inspector/graph/index.h"

struct subtrees {
	const struct heap *heap;
	u32 *place, *count; /* by node: where its subtree begins, and how many nodes that has */
	u32 *nodes;	    /* by place */
	u64 *links; /* a bit for each place: its node continues the list of the one before */
	struct weighted *heaviest; /* of each block of places */
};

/* True of at most one child of each node. */
typedef bool list_test(const struct heap *heap, u32 node);

/* These two keep the contract of struct index_ops. The heap has its dominators. */
bool subtrees_init(struct subtrees *subtrees, const struct heap *heap, list_test *continues_list,
		   struct progress *progress);
void subtrees_deinit(void *subtrees);

/* Whether @node is @top, or is dominated by it. */
static inline bool subtree_has(const struct subtrees *subtrees, u32 top, u32 node)
{
	return subtrees->place[node] - subtrees->place[top] < subtrees->count[top];
}

/* Offer the nodes below @top that retain most, apart from those that continue a list. */
void subtree_offer(const struct subtrees *subtrees, u32 top, struct largest *largest);
/* Offer the children of @top, and those of the list that goes on from it. */
void subtree_offer_children(const struct subtrees *subtrees, u32 top, struct largest *largest);
/* How many nodes the list has from @node on; 1 if no list goes on from it. */
u64 subtree_list_length(const struct subtrees *subtrees, u32 node);

#endif
