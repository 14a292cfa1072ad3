/*
 * The live objects as the nodes of a tree of shortest paths. Node 0 is the super-root, node 1 + i is
 * heap->roots.list.items[i], and the objects follow in breadth-first order, tier by tier. So a parent's
 * number is below its child's, and a loop over the nodes, up or down, replaces any recursion.
 * The numbering is the same in every run.
 */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "inspector/base/wide.h"
#include "inspector/graph/mark.h"
#include "inspector/heap/heap.h"

#define SUPER_ROOT 0u
#define NO_NODE	   UINT32_MAX

/* In graph->size: too large to store, so load the object. SLOT_OTHER does that for graph->slot. */
#define SIZE_LARGE UINT16_MAX

/* A reference that is not in the tree. */
struct cross_edge {
	u32 from; /* a node */
	u32 to;	  /* the low half of a position */
};

struct graph {
	const struct heap *heap;
	u32 nr_nodes, first_object;
	u32 tier_end[NR_TIERS]; /* the node after the last object of each tier */
	u64 live_bytes;
	u64 managed_bytes; /* the part of those that is not TYPE_NATIVE */
	bool partial;

	/* By node. All but @parent hold only for objects. */
	u32 *parent;
	struct wide_array pos;
	u16 *type_low, *type_high; /* the type's id */
	u16 *size;		   /* in units of 8 bytes */
	u8 *slot; /* which reference of the parent, or of its element, leads here */

	/* By source, until an analysis overwrites them. */
	struct cross_edge *cross;
	u16 *cross_high;
	u64 nr_cross;
	bool cross_spent;
};

/* Builds heap->analysis.graph. The live set comes with it, so call this first where both are needed. */
int heap_graph(struct heap *heap, struct error *err);
/* The same for an analysis that overwrites the cross edges. If another has, the graph is rebuilt. */
int heap_graph_with_edges(struct heap *heap, struct error *err);
/* Builds only enough of it for the path to the object at @pos. The next call builds it anew. */
int heap_graph_to(struct heap *heap, u64 pos, struct error *err);

void heap_drop_graph(struct heap *heap);

/*
 * Spend the cross edges: turn their targets from positions into nodes, and put those nodes into
 * @targets, which has a bit for each node. An edge that does not count becomes a loop at its target.
 */
struct ranked_word;
int graph_resolve_edges(struct graph *graph, struct ranked_word *targets, struct error *err);

static inline bool node_is_object(const struct graph *graph, u32 node)
{
	return node >= graph->first_object;
}

/* For a node between the super-root and the first object. */
static inline const struct root *node_root(const struct graph *graph, u32 node)
{
	return &graph->heap->roots.list.items[node - 1];
}

static inline u32 node_type_id(const struct graph *graph, u32 node)
{
	return graph->type_low[node] |
	       (unlikely(graph->type_high) ? (u32)graph->type_high[node] << 16 : 0);
}

static inline struct type *node_type(const struct graph *graph, u32 node)
{
	return graph->heap->types.list.items[node_type_id(graph, node)];
}

static inline void node_object(const struct graph *graph, u32 node, struct object *object)
{
	object_load(graph->heap, wide_get(&graph->pos, node), object);
}

/* The object's own size; 0 for a root. */
static inline u64 node_size(const struct graph *graph, u32 node)
{
	struct object object;

	if (likely(graph->size[node] != SIZE_LARGE))
		return graph->size[node] * UINT64_C(8);
	node_object(graph, node, &object);
	return object.size;
}

/*
 * For a pass down the tree in which each node needs its parent's result: the next run of at most @most
 * nodes, from @first on. If all their parents lie before it, threads can share the work.
 */
struct descent {
	u32 end;
	bool parallel;
};

struct descent graph_descend(const struct graph *graph, u32 first, u32 most);

/*
 * The node of an object, or NO_NODE if it is not live. Without the index of nodes, either call scans
 * them all, so ask for many objects together. @positions may repeat, and come in any order.
 */
u32 graph_find(const struct graph *graph, u64 pos);
void graph_find_all(const struct graph *graph, const u64 *positions, u32 *nodes, size_t count);
/* The same for a user's question, which builds that index if it is due. Needs the graph. */
int heap_find_node(struct heap *heap, u64 pos, u32 *node, struct error *err);

/* The edge from the parent of @node, which is an object, to @node. An element has no index. */
struct edge node_edge(struct heap *heap, u32 node);
/* The same with the index, which takes a search of the array. */
struct edge node_edge_with_index(struct heap *heap, u32 node);
/* That edge as qualified_edge() spells it, by the type of the parent. */
const char *node_field_name(struct heap *heap, u32 node);

u32 node_hidden_slot(const struct graph *graph, u32 node);

/*
 * A number for that edge, which is quick to get and safe in parallel loops. Under parents of one type,
 * it is equal for edges of one name. Hidden edges have the numbers above SLOT_OTHER.
 */
static inline u32 node_slot(const struct graph *graph, u32 node)
{
	return likely(graph->slot[node] != SLOT_OTHER) ? graph->slot[node]
						       : node_hidden_slot(graph, node);
}

#endif
