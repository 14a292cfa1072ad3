/* What the traversal's two parts share: trace.c decides what is scanned next, and gather.c scans it. */
#ifndef GRAPH_TRACER_H
#define GRAPH_TRACER_H

#include "inspector/base/turn.h"
#include "inspector/graph/chunk_refs.h"
#include "inspector/graph/digest.h"

#define BATCH_NODES TURN_STEP

enum depth {
	MARKS_ONLY,
	WITH_TREE,
	WITH_ALL_EDGES,
};

struct found {
	u64 pos;
	u32 from, slot;
};

struct found_vec VEC_OF(struct found);

struct tracer {
	struct heap *heap;
	struct graph *graph;
	enum depth depth;
	u64 goal;      /* a position at which to stop, or NO_POS */
	u32 last_node; /* set when the goal is found: stop after scanning this node */
	u64 max_cross;
	u64 dangling;
	enum root_tier tier;
	struct chunk_refs chunk_refs;
	struct digest digest; /* if the dump is on disk */
	/* References that wait for a later tier. The slot of a claim holds its doubt. */
	struct found_vec deferred[NR_TIERS];
	struct error *err;
	int ret;
	/* Shared while filling graph->cross, which moves as it grows. */
	pthread_rwlock_t cross_lock;
	/* The first node of the batch that may commit. */
	struct turn turn;
};

/* One thread's references that are not yet in the graph. Release it with free(). */
struct gatherer;

/* For use while no other thread is at work. */
struct gatherer *gatherer_create(struct tracer *t);
/* Take a reference that is in no object, such as a root's. gather_commit() adds all of them to the graph. */
void gather_found(struct gatherer *g, struct found found);
void gather_commit(struct gatherer *g);
/* Scan the nodes from @first to @end, at most BATCH_NODES, and add their references to the graph. */
void gather_batch(struct gatherer *g, u32 first, u32 end);
/* The same for any number of nodes, on all threads. */
void gather_in_parallel(struct tracer *t, u32 first, u32 end);

#endif
