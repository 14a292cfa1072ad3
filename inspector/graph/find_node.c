/* From an object's position to its node. */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/graph/index.h"
#include "inspector/heap/map.h"

#define FILTER_BITS	     BIT(18)
#define LEAST_PARALLEL_NODES 1000000

/* Every whole graph numbers its nodes alike, so this stays true if the graph is built again. */
struct node_index {
	struct ranked_word *live;
	u32 *nodes; /* by rank in @live */
};

static bool build_node_index(const struct heap *heap, void *built, struct progress *progress)
{
	const struct graph *graph = heap->analysis.graph;
	struct node_index *index = built;
	u32 count;

	index->live = number_objects(heap, LIVE_OBJECTS, &count);
	index->nodes = big_alloc(count, sizeof(*index->nodes), NULL);
	if (!index->live || !index->nodes)
		return false;
#pragma omp parallel for schedule(dynamic) if (graph->nr_nodes > LEAST_PARALLEL_NODES)
	for (u64 first = graph->first_object; first < graph->nr_nodes; first += NODES_PER_STEP) {
		u32 end = MIN(first + NODES_PER_STEP, graph->nr_nodes);

		if (!progress_step(progress, 1))
			continue;
		for (u32 node = first; node < end; node++)
			index->nodes[ranked_index(index->live, wide_get(&graph->pos, node))] = node;
	}
	return true;
}

static void release_node_index(void *built)
{
	struct node_index *index = built;

	big_free(index->live);
	big_free(index->nodes);
}

static const struct index_ops node_index_ops = {
	.kind = INDEX_NODES,
	.activity = "Indexing live objects",
	.size = sizeof(struct node_index),
	.build = build_node_index,
	.release = release_node_index,
};

static void scan_nodes(const struct graph *graph, const u64 *positions, u32 *nodes, size_t count)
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

void graph_find_all(const struct graph *graph, const u64 *positions, u32 *nodes, size_t count)
{
	const struct node_index *index = index_get(graph->heap, INDEX_NODES);

	if (!index || graph->partial) {
		scan_nodes(graph, positions, nodes, count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		nodes[i] = ranked_has(index->live, positions[i])
				   ? index->nodes[ranked_index(index->live, positions[i])]
				   : NO_NODE;
}

u32 graph_find(const struct graph *graph, u64 pos)
{
	u32 node;

	graph_find_all(graph, &pos, &node, 1);
	return node;
}

int heap_find_node(struct heap *heap, u64 pos, u32 *node, struct error *err)
{
	int ret = heap->analysis.graph->partial ? 0 : index_want(heap, &node_index_ops, err);

	*node = ret ? NO_NODE : graph_find(heap->analysis.graph, pos);
	return ret;
}
