/* Questions to the graph. */
#include "inspector/graph/graph.h"
#include "inspector/base/bitmap.h"
#include "inspector/heap/scan.h"

#define FILTER_BITS	     BIT(18)
#define LEAST_PARALLEL_NODES 1000000

void graph_find_all(const struct graph *graph, const u64 *positions, u32 *nodes, size_t count)
{
	u64 *filter = xcalloc(1, bitmap_bytes(FILTER_BITS));
	struct hashmap wanted = {};

	for (size_t i = 0; i < count; i++) {
		if (map_marked(graph->heap->map, positions[i])) {
			set_bit(filter, positions[i] % FILTER_BITS);
			*hashmap_slot(&wanted, positions[i]) = NO_NODE;
		}
	}
#pragma omp parallel for if (graph->nr_nodes > LEAST_PARALLEL_NODES)
	for (u32 node = graph->first_object; node < (wanted.len ? graph->nr_nodes : 0); node++) {
		if (unlikely(test_bit(filter, graph->pos.low[node] % FILTER_BITS))) {
			u64 *found = hashmap_find(&wanted, wide_get(&graph->pos, node));

			if (found)
				*found = node;
		}
	}
	for (size_t i = 0; i < count; i++) {
		const u64 *found = hashmap_find(&wanted, positions[i]);

		nodes[i] = found ? *found : NO_NODE;
	}
	hashmap_free(&wanted);
	free(filter);
}

u32 graph_find(const struct graph *graph, u64 pos)
{
	u32 node;

	graph_find_all(graph, &pos, &node, 1);
	return node;
}

struct edge_search {
	u64 target, offset;
	bool found;
};

static __always_inline void match_edge(void *context, u64 target, u64 offset, u32 slot)
{
	struct edge_search *search = context;

	if (unlikely(target == search->target) && !search->found) {
		search->offset = offset;
		search->found = true;
	}
}

void graph_edge_name(struct heap *heap, u32 node, bool with_index, struct strbuf *out)
{
	const struct graph *graph = heap->analysis.graph;
	u32 parent = graph->parent[node];
	struct object from, to;
	struct edge_search search;
	struct type *type;

	if (!node_is_object(graph, parent)) {
		strbuf_puts(out, node_root(graph, parent)->name);
		return;
	}
	type = node_type(graph, parent);
	if (graph->slot[node] != SLOT_OTHER && !(with_index && type->elem_size)) {
		type_slot_name(heap, type, type_slot_offset(type, graph->slot[node]), false, out);
		return;
	}
	node_object(graph, parent, &from);
	node_object(graph, node, &to);
	search = (struct edge_search){ to.address, NO_SLOT };
	scan_object(heap, &from, match_edge, &search);
	object_ref_name(heap, &from, to.address, search.offset, with_index, out);
}
