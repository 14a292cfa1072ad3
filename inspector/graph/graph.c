/* Questions to the graph. */
#include "inspector/graph/graph.h"
#include "inspector/graph/referrers.h"
#include "inspector/heap/chunks.h"
#include "inspector/heap/scan.h"

#define LEAST_PARALLEL_NODES 65536

/* A tier begins with the children of earlier tiers. After those, its nodes are sorted by parent. */
struct descent graph_descend(const struct graph *graph, u32 first, u32 most)
{
	u32 high = first + MIN(most, graph->nr_nodes - first);
	u32 low = first + MIN(LEAST_PARALLEL_NODES, high - first);
	enum root_tier tier = 0;

	while (graph->tier_end[tier] <= first)
		tier++;
	high = MIN(high, graph->tier_end[tier]);
	if (!node_is_object(graph, first) || low >= high || graph->parent[low] >= first)
		return (struct descent){ low, false };
	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (graph->parent[middle] < first)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct descent){ low, true };
}

static struct edge find_edge(struct heap *heap, u32 node, bool with_index)
{
	const struct graph *graph = heap->analysis.graph;
	u32 parent = graph->parent[node];
	struct object from, to;
	struct type *type;

	if (!node_is_object(graph, parent))
		return (struct edge){ EDGE_ROOT, .name = node_root(graph, parent)->name,
				      .root = node_root(graph, parent) };
	type = node_type(graph, parent);
	if (graph->slot[node] != SLOT_OTHER && !(with_index && type->elem_size))
		return type_edge(heap, type, type_slot_offset(type, graph->slot[node]));
	node_object(graph, parent, &from);
	/* To search a large chunk takes long. */
	if ((type->flags & TYPE_CHUNK) && from.size > LARGEST_STRUCT && !with_index)
		return (struct edge){ EDGE_ELEMENT, type, .name = "" };
	node_object(graph, node, &to);
	return object_edge(heap, &from, to.address, reference_offset(heap, &from, &to));
}

struct edge node_edge(struct heap *heap, u32 node)
{
	struct edge edge = find_edge(heap, node, false);

	edge.has_index = false;
	edge.index = 0;
	return edge;
}

struct edge node_edge_with_index(struct heap *heap, u32 node)
{
	return find_edge(heap, node, true);
}

const char *node_field_name(struct heap *heap, u32 node)
{
	const struct graph *graph = heap->analysis.graph;
	struct edge edge = node_edge(heap, node);

	return qualified_edge(heap, edge.root ? NULL : node_type(graph, graph->parent[node]),
			      &edge);
}

u32 node_hidden_slot(const struct graph *graph, u32 node)
{
	u32 parent = graph->parent[node];
	const struct edge_label *label;

	if (!node_is_object(graph, parent) || !(node_type(graph, parent)->flags & TYPE_HAS_HIDDEN))
		return SLOT_OTHER;
	label = hidden_label(graph->heap, wide_get(&graph->pos, parent),
			     wide_get(&graph->pos, node));
	return label ? SLOT_OTHER + 1 + label->first : SLOT_OTHER;
}
