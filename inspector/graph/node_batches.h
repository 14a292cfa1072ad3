/* The nodes of some types, in batches for threads that go on to read their objects. */
#ifndef GRAPH_NODE_BATCHES_H
#define GRAPH_NODE_BATCHES_H

#include "inspector/graph/graph.h"

struct node_batches {
	const struct graph *graph;
	const bool *selected; /* by type id */
	u64 count;
	/* If the dump is on disk, a batch is a part of the heap, so that the dump is read in order. */
	u32 *sorted, *ends;
};

/* On failure they must still be freed. */
int node_batches_init(struct node_batches *batches, const struct graph *graph, const bool *selected,
		      struct error *err);
void node_batches_free(struct node_batches *batches);
/* Replace @nodes with those of batch @index. */
void node_batch(const struct node_batches *batches, u64 index, struct u32_vec *nodes);

#endif
