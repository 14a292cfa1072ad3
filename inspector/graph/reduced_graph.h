/*
 * The part of the graph on which dominators are in question. An object with one referrer is
 * dominated by it; that leaves the joins, which have more, and their ancestors in the tree.
 * These nodes are numbered anew from 0, in the same order.
 */
#ifndef GRAPH_REDUCED_GRAPH_H
#define GRAPH_REDUCED_GRAPH_H

#include "inspector/graph/graph.h"

struct reduced_node {
	/* Always an ancestor in the tree, and no true dominator lies between. */
	u32 idom;
	union {
		/* During the passes: its place in a preorder of the idoms' tree, and its subtree's size. */
		struct {
			u32 first, count;
		};
		/* In reduced_graph_settle(): its number there, and the nearest sure node at or above it. */
		struct {
			u32 number, sure;
		};
	};
};

struct reduced_graph {
	u32 nr_nodes;
	u32 *parent;
	struct reduced_node *nodes;
	u8 *unsure;		  /* whether the node's idom may still be too low */
	struct cross_edge *edges; /* between its own nodes; those not in the tree */
	u64 nr_edges;
};

/* Find the idom of each unsure node. The tree of idoms holds no sure node below an unsure one. */
int reduced_graph_settle(struct reduced_graph *reduced, struct error *err);

#endif
