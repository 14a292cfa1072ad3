#include "inspector/graph/reduced_graph.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

#define NODES_PER_TASK 16384

struct reduction {
	const struct ranked_word *members;
	u32 *nearest; /* by node of the graph: the number of the nearest member at or above it */
};

/* Each task keeps its edges at its own start. The gaps behind them are then filled from the end. */
void reduced_graph_rewrite(struct reduced_graph *reduced, edge_rewriter *rewrite,
			   const void *context)
{
	u64 nr_tasks = DIV_ROUND_UP(reduced->nr_edges, EDGES_PER_TASK), first = 0;
	u32 *kept = xcalloc(nr_tasks + 1, sizeof(*kept));
	struct cross_edge *edges = reduced->edges;

#pragma omp parallel for schedule(dynamic) if (reduced->nr_edges > LEAST_PARALLEL)
	for (u64 i = 0; i < nr_tasks; i++)
		kept[i] = rewrite(context, &edges[i * EDGES_PER_TASK],
				  MIN(EDGES_PER_TASK, reduced->nr_edges - i * EDGES_PER_TASK));
	while (first + 1 < nr_tasks) {
		u64 last = nr_tasks - 1;
		u32 moved = MIN(EDGES_PER_TASK - kept[first], kept[last]);

		kept[last] -= moved;
		memcpy(&edges[first * EDGES_PER_TASK + kept[first]],
		       &edges[last * EDGES_PER_TASK + kept[last]], moved * sizeof(*edges));
		kept[first] += moved;
		if (kept[last])
			first++;
		else
			nr_tasks--;
	}
	reduced->nr_edges = first * EDGES_PER_TASK + kept[first];
	free(kept);
}

static void add_ancestors(const struct graph *graph, struct ranked_word *members)
{
	for (u32 word = (graph->nr_nodes - 1) / 32 + 1; word--;) {
		for (u32 left = members[word].bits; left;) {
			u32 bit = 31 - __builtin_clz(left), parent = graph->parent[word * 32 + bit];

			members[parent / 32].bits |= pos_bit(parent);
			left = (left | (parent / 32 == word ? pos_bit(parent) : 0)) &
			       ((1u << bit) - 1);
		}
	}
	members[0].bits |= pos_bit(SUPER_ROOT);
}

static void find_nearest(const struct graph *graph, const struct reduction *r, u32 *reduced_parent,
			 u32 first, u32 end)
{
	const struct ranked_word *members = r->members;
	const u32 *parent = graph->parent;
	u32 *nearest = r->nearest, next = ranked_index(members, first);

	for (u32 node = first; node < end; node++) {
		nearest[node] = nearest[parent[node]];
		if (ranked_has(members, node)) {
			reduced_parent[next] = nearest[node];
			nearest[node] = next++;
		}
	}
}

/* An edge from a node that is no member is moved to its nearest ancestor that is one. */
static u32 renumber_edges(const void *context, struct cross_edge *edges, u32 count)
{
	const struct reduction r = *(const struct reduction *)context;
	u32 kept = 0;

	for (u32 i = 0; i < count; i++) {
		struct cross_edge edge = { r.nearest[edges[i].from],
					   ranked_index(r.members, edges[i].to) };

		if (edge.from != edge.to)
			edges[kept++] = edge;
	}
	return kept;
}

int reduced_graph_init(struct reduced_graph *reduced, struct graph *graph,
		       struct ranked_word *members, struct error *err)
{
	struct reduction r = { members, big_alloc(graph->nr_nodes, sizeof(*r.nearest), err) };

	add_ancestors(graph, members);
	*reduced = (struct reduced_graph){ ranked_number(members, graph->nr_nodes / 32 + 1),
					   .edges = graph->cross, .nr_edges = graph->nr_cross };
	reduced->parent =
		r.nearest ? big_alloc(reduced->nr_nodes, sizeof(*reduced->parent), err) : NULL;
	for (u32 node = 1; reduced->parent && node < graph->nr_nodes;) {
		struct descent run = graph_descend(graph, node, UINT32_MAX);

#pragma omp parallel for schedule(dynamic) if (run.parallel)
		for (u64 first = node; first < run.end; first += NODES_PER_TASK)
			find_nearest(graph, &r, reduced->parent, first,
				     MIN(first + NODES_PER_TASK, run.end));
		node = run.end;
	}
	if (reduced->parent)
		reduced_graph_rewrite(reduced, renumber_edges, &r);
	big_free(r.nearest);
	return reduced->parent ? 0 : -ENOMEM;
}
