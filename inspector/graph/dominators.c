/*
 * Dominators in three steps, each of which leaves less for the next:
 *
 * 1. Reduce the graph to its core (reduced_graph.h).
 * 2. Start from the breadth-first tree. Wherever an edge enters a subtree from outside, lift its
 *    target's idom until it covers the source. Such a pass streams through the edges, in parallel.
 *    If it lifts nothing, the tree is the answer; else only the subtrees that were entered are unsure.
 * 3. When passes stop paying, give the unsure nodes to SEMI-NCA, which is slow for its cache misses
 *    but near linear on any graph.
 */
#include "inspector/graph/dominators.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "inspector/graph/reduced_graph.h"
#include "inspector/heap/map.h"

#define AHEAD	       16
#define LEAST_PARALLEL 100000
#define MAX_PASSES     5
/* A pass may climb this many nodes for each edge, on average. */
#define STEPS_PER_EDGE 16
#define EDGES_PER_TASK 16384

static __always_inline u64 cross_target(const struct graph *graph, u64 i)
{
	return graph->cross[i].to |
	       (unlikely(graph->cross_high) ? (u64)graph->cross_high[i] << 32 : 0);
}

static u32 number_members(struct ranked_word *set, u64 nr_words)
{
	u32 count = 0;

	for (u64 i = 0; i < nr_words; i++) {
		set[i].before = count;
		count += __builtin_popcount(set[i].bits);
	}
	return count;
}

static void mark_joins(const struct graph *graph, struct ranked_word *joins)
{
#pragma omp parallel for if (graph->nr_cross > LEAST_PARALLEL)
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

/* An edge into an earlier tier does not count, and becomes a loop. */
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

/* Turn the edges' targets from positions into nodes, and put those nodes into @members. */
static int resolve_joins(struct graph *graph, struct ranked_word *members, struct error *err)
{
	u64 nr_words = graph->heap->map->nr_positions / 32;
	struct ranked_word *joins = big_alloc(nr_words, sizeof(*joins), err);
	u32 *join_nodes;

	if (!joins)
		return -ENOMEM;
	mark_joins(graph, joins);
	join_nodes = big_alloc(number_members(joins, nr_words), sizeof(*join_nodes), err);
	if (join_nodes) {
		find_join_nodes(graph, joins, join_nodes, members);
		point_edges_at_nodes(graph, joins, join_nodes);
	}
	big_free(joins);
	big_free(join_nodes);
	return join_nodes ? 0 : -ENOMEM;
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

/* Number the core's nodes. An edge from outside the core leaves from its nearest ancestor within. */
static int reduce(struct graph *graph, struct ranked_word *members, struct reduced_graph *core,
		  struct error *err)
{
	u32 *nearest = big_alloc(graph->nr_nodes, sizeof(*nearest), err);
	u32 next = 1;

	add_ancestors(graph, members);
	core->nr_nodes = number_members(members, graph->nr_nodes / 32 + 1);
	core->parent = nearest ? big_alloc(core->nr_nodes + 1, sizeof(*core->parent), err) : NULL;
	if (!core->parent) {
		big_free(nearest);
		return -ENOMEM;
	}
	for (u32 node = 1; node < graph->nr_nodes; node++) {
		u32 above = nearest[graph->parent[node]], member = ranked_has(members, node);

		core->parent[next] = above;
		nearest[node] = above + ((next - above) & -member);
		next += member;
	}
	core->edges = graph->cross;
	for (u64 i = 0; i < graph->nr_cross; i++) {
		struct cross_edge edge = { nearest[graph->cross[i].from],
					   ranked_index(members, graph->cross[i].to) };

		core->edges[core->nr_edges] = edge;
		core->nr_edges += edge.from != edge.to;
	}
	big_free(nearest);
	return 0;
}

static void number_subtrees(struct reduced_graph *core)
{
	struct reduced_node *nodes = core->nodes;

	for (u32 v = 0; v < core->nr_nodes; v++)
		nodes[v].count = 1;
	/* First each node's offset within its idom's subtree, then its place in the whole. */
	for (u32 v = core->nr_nodes - 1; v; v--) {
		nodes[v].first = nodes[nodes[v].idom].count;
		nodes[nodes[v].idom].count += nodes[v].count;
	}
	for (u32 v = 1; v < core->nr_nodes; v++)
		nodes[v].first += nodes[nodes[v].idom].first;
}

static __always_inline u32 idom_of(const struct reduced_graph *core, u32 v)
{
	return __atomic_load_n(&core->nodes[v].idom, __ATOMIC_RELAXED);
}

static __always_inline void set_unsure(const struct reduced_graph *core, u32 v)
{
	if (!__atomic_load_n(&core->unsure[v], __ATOMIC_RELAXED))
		__atomic_store_n(&core->unsure[v], 1, __ATOMIC_RELAXED);
}

/*
 * Returns the steps climbed. Threads may undo each other's lifts, which is harmless: the node is
 * unsure either way.
 */
static __always_inline u64 lift(const struct reduced_graph *core, u32 from, u32 to)
{
	u32 place = core->nodes[from].first, top = idom_of(core, to);
	u64 steps = 0;

	for (; place - core->nodes[top].first >= core->nodes[top].count; steps++) {
		set_unsure(core, top);
		top = idom_of(core, top);
	}
	if (steps) {
		__atomic_store_n(&core->nodes[to].idom, top, __ATOMIC_RELAXED);
		set_unsure(core, to);
	}
	return steps;
}

struct pass {
	u64 lifts;
	s64 steps_left;
};

/* Work on some of the edges; those of the tree are numbered after the others. */
static void lift_range(const struct reduced_graph *core, u64 first, u64 end, struct pass *pass)
{
	const struct cross_edge *edges = core->edges;
	s64 allowed = __atomic_load_n(&pass->steps_left, __ATOMIC_RELAXED), spent = 0;
	u64 lifts = 0;

	for (u64 i = first; i < end && spent <= allowed; i++) {
		u64 steps;

		if (i + 3 * AHEAD < core->nr_edges) {
			__builtin_prefetch(&core->nodes[edges[i + 3 * AHEAD].to]);
			__builtin_prefetch(&core->nodes[idom_of(core, edges[i + 2 * AHEAD].to)]);
			__builtin_prefetch(
				&core->nodes[idom_of(core, idom_of(core, edges[i + AHEAD].to))]);
		}
		if (i < core->nr_edges)
			steps = lift(core, edges[i].from, edges[i].to);
		else
			steps = lift(core, core->parent[i - core->nr_edges], i - core->nr_edges);
		spent += steps;
		lifts += steps != 0;
	}
	__atomic_fetch_sub(&pass->steps_left, spent, __ATOMIC_RELAXED);
	__atomic_fetch_add(&pass->lifts, lifts, __ATOMIC_RELAXED);
}

/* Returns the number of unsure nodes. At first the tree's own edges cannot lift anything. */
static u32 run_pass(struct reduced_graph *core, bool first_pass, u64 *lifts)
{
	u64 total = core->nr_edges + (first_pass ? 0 : core->nr_nodes);
	struct pass pass = { 0, (core->nr_edges + core->nr_nodes) * STEPS_PER_EDGE };
	u32 unsure = 0;

	number_subtrees(core);
	memset(core->unsure, 0, core->nr_nodes);
#pragma omp parallel for schedule(dynamic) if (total > LEAST_PARALLEL)
	for (u64 first = 0; first < total; first += EDGES_PER_TASK)
		lift_range(core, first, MIN(first + EDGES_PER_TASK, total), &pass);
	*lifts = pass.steps_left < 0 ? 0 : pass.lifts;
	for (u32 v = 1; pass.lifts && v < core->nr_nodes; v++) {
		core->unsure[v] |= core->unsure[core->nodes[v].idom] | (pass.steps_left < 0);
		unsure += core->unsure[v];
	}
	return unsure;
}

static int solve(struct reduced_graph *core, struct progress *progress, struct error *err)
{
	core->nodes = big_alloc(core->nr_nodes, sizeof(*core->nodes), err);
	core->unsure = core->nodes ? big_alloc(core->nr_nodes, sizeof(*core->unsure), err) : NULL;
	if (!core->unsure)
		return -ENOMEM;
	for (u32 v = 0; v < core->nr_nodes; v++)
		core->nodes[v].idom = core->parent[v];
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		u64 lifts;
		u32 unsure = run_pass(core, !pass, &lifts);

		if (!unsure)
			return 0;
		if (!progress_step(progress, 1))
			return -EINTR;
		/* Few lifts among many unsure nodes mean a change that creeps one edge a pass. */
		if (unsure < core->nr_nodes / 16 || lifts < unsure / 256)
			break;
	}
	return reduced_graph_settle(core, err);
}

/* Fill @idom for all nodes. The core's parents are no longer needed, and become its nodes' numbers. */
static void expand(const struct graph *graph, const struct ranked_word *members,
		   struct reduced_graph *core, u32 *idom)
{
	u32 *node_of = core->parent;

#pragma omp parallel if (graph->nr_nodes > LEAST_PARALLEL)
	for (int round = 0; round < 2; round++) {
#pragma omp for schedule(static, 16384)
		for (u32 word = 0; word <= (graph->nr_nodes - 1) / 32; word++) {
			u32 v = members[word].before, base = word * 32;

			if (round)
				memcpy(&idom[base], &graph->parent[base],
				       MIN(32, graph->nr_nodes - base) * sizeof(*idom));
			for (u32 bits = members[word].bits; bits; bits &= bits - 1, v++) {
				if (round)
					idom[base + __builtin_ctz(bits)] =
						node_of[core->nodes[v].idom];
				else
					node_of[v] = base + __builtin_ctz(bits);
			}
		}
	}
}

static int find_idoms(struct graph *graph, struct dominators *dominators, struct progress *progress,
		      struct error *err)
{
	struct ranked_word *members = big_alloc(graph->nr_nodes / 32 + 1, sizeof(*members), err);
	struct reduced_graph core = {};
	int ret = members ? resolve_joins(graph, members, err) : -ENOMEM;

	progress_step(progress, 1);
	if (!ret)
		ret = reduce(graph, members, &core, err);
	progress_step(progress, 1);
	if (!ret)
		ret = solve(&core, progress, err);
	big_free(core.unsure);
	big_free(graph->cross);
	big_free(graph->cross_high);
	graph->cross = NULL;
	graph->cross_high = NULL;
	graph->nr_cross = 0;
	if (!ret && !(dominators->idom = big_alloc(graph->nr_nodes, sizeof(u32), err)))
		ret = -ENOMEM;
	if (!ret)
		expand(graph, members, &core, dominators->idom);
	big_free(core.nodes);
	big_free(core.parent);
	big_free(members);
	return ret;
}

static int sum_retained(const struct graph *graph, struct dominators *dominators, struct error *err)
{
	struct wide_array *sums = &dominators->retained, retained;
	const u32 *idom = dominators->idom;

	if (!(sums->low = big_alloc(graph->nr_nodes, sizeof(u32), err)) ||
	    (graph->live_bytes / 8 > UINT32_MAX &&
	     !(sums->high = big_alloc(graph->nr_nodes, sizeof(u16), err))))
		return -ENOMEM;
	retained = *sums;
	for (u32 node = graph->nr_nodes - 1; node; node--) {
		u64 own = wide_get(&retained, node) + node_size(graph, node) / 8;

		wide_set(&retained, node, own);
		wide_set(&retained, idom[node], wide_get(&retained, idom[node]) + own);
	}
	return 0;
}

static void dominators_free(struct dominators *dominators)
{
	if (!dominators)
		return;
	big_free(dominators->idom);
	big_free(dominators->retained.low);
	big_free(dominators->retained.high);
	free(dominators);
}

static void drop_dominators(struct heap *heap)
{
	dominators_free(heap->analysis.dominators);
}

int heap_dominators(struct heap *heap, struct error *err)
{
	struct dominators *dominators;
	struct progress progress;
	int ret = heap_graph(heap, err);

	if (ret || heap->analysis.dominators)
		return ret;
	dominators = xcalloc(1, sizeof(*dominators));
	progress_begin(&progress, "Finding what each object retains", MAX_PASSES + 3);
	ret = find_idoms(heap->analysis.graph, dominators, &progress, err);
	if (!ret)
		ret = sum_retained(heap->analysis.graph, dominators, err);
	progress_end(&progress, ret && ret != -EINTR ? NULL : err);
	if (!ret) {
		heap->analysis.dominators = dominators;
		heap_on_close(heap, drop_dominators);
		return 0;
	}
	/* The graph's edges are used up, so another try has to start before them. */
	dominators_free(dominators);
	heap_drop_graph(heap);
	return ret;
}

int object_retained(struct heap *heap, const struct object *object, u64 *bytes, struct error *err)
{
	int ret = heap_dominators(heap, err);
	u32 node = ret ? NO_NODE : graph_find(heap->analysis.graph, object->pos);

	*bytes = node == NO_NODE ? 0 : node_retained(heap, node);
	return ret;
}
