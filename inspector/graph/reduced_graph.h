/*
 * The part of the graph on which dominators are in question. An object with one referrer is
 * dominated by it; that leaves the joins, which have more, and their ancestors in the tree.
 * These nodes are numbered anew from 0, in the same order.
 */
#ifndef GRAPH_REDUCED_GRAPH_H
#define GRAPH_REDUCED_GRAPH_H

#include "inspector/graph/graph.h"

#define LEAST_PARALLEL 100000
#define EDGES_PER_TASK 16384

struct reduced_node {
	/* Always an ancestor in the tree, and no true dominator lies between. */
	u32 idom;
	union {
		/* During the passes: its place in a preorder of the idoms' tree, and its subtree's size. */
		struct {
			u32 first, count;
		};
		/* For reduced_graph_settle(), which needs no more than two further words for a node. */
		struct {
			u32 number, spare;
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

/* Change @count edges in place, and return how many of them are kept. It runs on all threads. */
typedef u32 edge_rewriter(const void *context, struct cross_edge *edges, u32 count);
/* This changes the order of the edges. */
void reduced_graph_rewrite(struct reduced_graph *reduced, edge_rewriter *rewrite,
			   const void *context);

/* Build the graph from the cross edges, which it overwrites. @members are their targets, and gains the rest. */
int reduced_graph_init(struct reduced_graph *reduced, struct graph *graph,
		       struct ranked_word *members, struct error *err);

/*
 * Find the idom of each unsure node. The tree of idoms holds no sure node below an unsure one. This
 * overwrites the edges and the parents.
 */
int reduced_graph_settle(struct reduced_graph *reduced, struct error *err);

#endif
