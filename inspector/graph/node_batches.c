#include "inspector/graph/node_batches.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

#define BATCH_NODES 16384
#define PART_SHIFT  (SLICE_SHIFT + 2)

/* The first call counts the nodes of each part. The second, with ->sorted allocated, stores them. */
static void sort_nodes(const struct node_batches *batches)
{
	const struct graph *graph = batches->graph;

	for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
		u32 at;

		if (!batches->selected[node_type_id(graph, node)])
			continue;
		at = batches->ends[wide_get(&graph->pos, node) >> PART_SHIFT]++;
		if (batches->sorted)
			batches->sorted[at] = node;
	}
}

int node_batches_init(struct node_batches *batches, const struct graph *graph, const bool *selected,
		      struct error *err)
{
	*batches = (struct node_batches){ graph, selected,
					  DIV_ROUND_UP((u64)graph->nr_nodes - graph->first_object,
						       BATCH_NODES) };
	if (!graph->heap->map->on_disk)
		return 0;
	batches->count = DIV_ROUND_UP(graph->heap->map->nr_positions, BIT(PART_SHIFT));
	batches->ends = big_alloc(batches->count, sizeof(*batches->ends), err);
	if (!batches->ends)
		return -ENOMEM;
	sort_nodes(batches);
	batches->sorted = big_alloc(
		wide_counts_to_starts(&(struct wide_array){ batches->ends }, batches->count),
		sizeof(*batches->sorted), err);
	if (!batches->sorted)
		return -ENOMEM;
	sort_nodes(batches);
	return 0;
}

void node_batches_free(struct node_batches *batches)
{
	big_free(batches->sorted);
	big_free(batches->ends);
}

void node_batch(const struct node_batches *batches, u64 index, struct u32_vec *nodes)
{
	const struct graph graph = *batches->graph;
	const bool *selected = batches->selected;
	u64 first = graph.first_object + index * BATCH_NODES;

	nodes->len = 0;
	if (batches->sorted) {
		for (u32 i = index ? batches->ends[index - 1] : 0; i < batches->ends[index]; i++)
			vec_push(nodes, batches->sorted[i]);
		return;
	}
	for (u64 node = first; node < MIN(first + BATCH_NODES, graph.nr_nodes); node++)
		if (selected[node_type_id(&graph, node)])
			vec_push(nodes, node);
}
