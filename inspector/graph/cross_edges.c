/* The traversal gives a cross edge's target as a position. This finds its node. */
#include "inspector/base/bigmem.h"
#include "inspector/graph/reduced_graph.h"
#include "inspector/heap/map.h"

#define AHEAD 16

static __always_inline u64 cross_target(const struct graph *graph, u64 i)
{
	return graph->cross[i].to |
	       (unlikely(graph->cross_high) ? (u64)graph->cross_high[i] << 32 : 0);
}

static void mark_joins(const struct graph *graph, struct ranked_word *joins)
{
#pragma omp parallel for schedule(dynamic, EDGES_PER_TASK) if (graph->nr_cross > LEAST_PARALLEL)
	for (u64 i = 0; i < graph->nr_cross; i++) {
		u64 pos = cross_target(graph, i);
		u32 *bits = &joins[pos / 32].bits;

		if (i + 2 * AHEAD < graph->nr_cross)
			__builtin_prefetch(&joins[cross_target(graph, i + 2 * AHEAD) / 32], 1);
		if (!(__atomic_load_n(bits, __ATOMIC_RELAXED) & pos_bit(pos)))
			__atomic_fetch_or(bits, pos_bit(pos), __ATOMIC_RELAXED);
	}
}

static void find_join_nodes(const struct graph *graph, const struct ranked_word *joins,
			    u32 *join_nodes, struct ranked_word *members)
{
#pragma omp parallel for schedule(dynamic, 4096) if (graph->nr_nodes > LEAST_PARALLEL)
	for (u32 word = graph->first_object / 32; word <= (graph->nr_nodes - 1) / 32; word++) {
		u32 end = MIN(word * UINT64_C(32) + 32, graph->nr_nodes), bits = 0;

		for (u32 node = MAX(word * 32, graph->first_object); node < end; node++) {
			if (graph->nr_nodes - node > 4 * AHEAD)
				__builtin_prefetch(
					&joins[wide_get(&graph->pos, node + 4 * AHEAD) / 32]);
			bits |= ranked_has(joins, wide_get(&graph->pos, node)) ? pos_bit(node) : 0;
		}
		members[word].bits = bits;
		for (; bits; bits &= bits - 1) {
			u32 node = word * 32 + __builtin_ctz(bits);

			join_nodes[ranked_index(joins, wide_get(&graph->pos, node))] = node;
		}
	}
}

/* The first node of the tier that @node belongs to. */
static u32 tier_start(const struct graph *graph, u32 node)
{
	enum root_tier tier = 0;

	if (!node_is_object(graph, node))
		tier = root_tier(node_root(graph, node));
	else
		while (node >= graph->tier_end[tier])
			tier++;
	return tier ? graph->tier_end[tier - 1] : 0;
}

/* An edge into an earlier tier does not count, so it becomes a self-loop. */
static void point_edges_at_nodes(struct graph *graph, const struct ranked_word *joins,
				 const u32 *join_nodes)
{
#pragma omp parallel for schedule(dynamic) if (graph->nr_cross > LEAST_PARALLEL)
	for (u64 first = 0; first < graph->nr_cross; first += EDGES_PER_TASK) {
		u64 end = MIN(first + EDGES_PER_TASK, graph->nr_cross);

		for (u64 i = first; i < end; i++) {
			if (i + 2 * AHEAD < end)
				__builtin_prefetch(&joins[cross_target(graph, i + 2 * AHEAD) / 32]);
			graph->cross[i].to = ranked_index(joins, cross_target(graph, i));
		}
		for (u64 i = first; i < end; i++) {
			struct cross_edge *edge = &graph->cross[i];

			if (i + 2 * AHEAD < end)
				__builtin_prefetch(&join_nodes[edge[2 * AHEAD].to]);
			edge->to = join_nodes[edge->to];
			if (edge->to < tier_start(graph, edge->from))
				edge->from = edge->to;
		}
	}
}

int graph_resolve_edges(struct graph *graph, struct ranked_word *targets, struct error *err)
{
	u64 nr_words = graph->heap->map->nr_positions / 32;
	struct ranked_word *joins = big_alloc(nr_words, sizeof(*joins), err);
	u32 *join_nodes;

	if (!joins)
		return -ENOMEM;
	graph->cross_spent = true;
	mark_joins(graph, joins);
	join_nodes = big_alloc(ranked_number(joins, nr_words), sizeof(*join_nodes), err);
	if (join_nodes) {
		find_join_nodes(graph, joins, join_nodes, targets);
		point_edges_at_nodes(graph, joins, join_nodes);
	}
	big_free(joins);
	big_free(join_nodes);
	return join_nodes ? 0 : -ENOMEM;
}
