/*
 * Dominators in three steps, each of which leaves less for the next:
 *
 * 1. Reduce the graph to the nodes whose dominators are in question (reduced_graph.h).
 * 2. Start from the breadth-first tree. Wherever an edge enters a subtree from outside, lift its
 *    target's idom until it covers the source. Such a pass streams through the edges, in parallel.
 *    If it lifts nothing, the tree is the answer; else only the subtrees that were entered are unsure.
 * 3. When passes make little progress, give the unsure nodes to SEMI-NCA, which is slow for its cache misses
 *    but near linear on any graph.
 */
#include "inspector/graph/dominators.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "inspector/graph/dominated_sums.h"
#include "inspector/graph/reduced_graph.h"
#include "inspector/heap/chunks.h"

#define AHEAD	   16
#define MAX_PASSES 5
/* A pass may climb this many nodes for each edge, on average. */
#define STEPS_PER_EDGE 16

static void number_subtrees(struct reduced_graph *reduced)
{
	struct reduced_node *nodes = reduced->nodes;

	for (u32 v = 0; v < reduced->nr_nodes; v++)
		nodes[v].count = 1;
	/* First each node's offset within its idom's subtree, then its place in the whole. */
	for (u32 v = reduced->nr_nodes - 1; v; v--) {
		nodes[v].first = nodes[nodes[v].idom].count;
		nodes[nodes[v].idom].count += nodes[v].count;
	}
	for (u32 v = 1; v < reduced->nr_nodes; v++)
		nodes[v].first += nodes[nodes[v].idom].first;
}

static __always_inline u32 idom_of(const struct reduced_graph *reduced, u32 v)
{
	return __atomic_load_n(&reduced->nodes[v].idom, __ATOMIC_RELAXED);
}

static __always_inline void set_unsure(const struct reduced_graph *reduced, u32 v)
{
	if (!__atomic_load_n(&reduced->unsure[v], __ATOMIC_RELAXED))
		__atomic_store_n(&reduced->unsure[v], 1, __ATOMIC_RELAXED);
}

/*
 * Returns the steps climbed. Threads may undo each other's lifts, which is harmless: the node is
 * unsure either way.
 */
static __always_inline u64 lift(const struct reduced_graph *reduced, u32 from, u32 to)
{
	u32 place = reduced->nodes[from].first, top = idom_of(reduced, to);
	u64 steps = 0;

	for (; place - reduced->nodes[top].first >= reduced->nodes[top].count; steps++) {
		set_unsure(reduced, top);
		top = idom_of(reduced, top);
	}
	if (steps) {
		__atomic_store_n(&reduced->nodes[to].idom, top, __ATOMIC_RELAXED);
		set_unsure(reduced, to);
	}
	return steps;
}

struct pass {
	u64 lifts;
	s64 steps_left;
};

/* Work on some of the edges; those of the tree are numbered after the others. */
static void lift_range(const struct reduced_graph *reduced, u64 first, u64 end, struct pass *pass)
{
	const struct cross_edge *edges = reduced->edges;
	s64 allowed = __atomic_load_n(&pass->steps_left, __ATOMIC_RELAXED), spent = 0;
	u64 lifts = 0;

	for (u64 i = first; i < end && spent <= allowed; i++) {
		u64 steps;

		if (i + 3 * AHEAD < reduced->nr_edges) {
			__builtin_prefetch(&reduced->nodes[edges[i + 3 * AHEAD].to]);
			__builtin_prefetch(
				&reduced->nodes[idom_of(reduced, edges[i + 2 * AHEAD].to)]);
			__builtin_prefetch(&reduced->nodes[idom_of(
				reduced, idom_of(reduced, edges[i + AHEAD].to))]);
		}
		if (i < reduced->nr_edges)
			steps = lift(reduced, edges[i].from, edges[i].to);
		else
			steps = lift(reduced, reduced->parent[i - reduced->nr_edges],
				     i - reduced->nr_edges);
		spent += steps;
		lifts += steps != 0;
	}
	__atomic_fetch_sub(&pass->steps_left, spent, __ATOMIC_RELAXED);
	__atomic_fetch_add(&pass->lifts, lifts, __ATOMIC_RELAXED);
}

/* Returns the number of unsure nodes. At first the tree's own edges cannot lift anything. */
static u32 run_pass(struct reduced_graph *reduced, bool first_pass, u64 *lifts)
{
	u64 total = reduced->nr_edges + (first_pass ? 0 : reduced->nr_nodes);
	struct pass pass = { 0, (reduced->nr_edges + reduced->nr_nodes) * STEPS_PER_EDGE };
	u32 unsure = 0;

	number_subtrees(reduced);
	memset(reduced->unsure, 0, reduced->nr_nodes);
#pragma omp parallel for schedule(dynamic) if (total > LEAST_PARALLEL)
	for (u64 first = 0; first < total; first += EDGES_PER_TASK)
		lift_range(reduced, first, MIN(first + EDGES_PER_TASK, total), &pass);
	*lifts = pass.steps_left < 0 ? 0 : pass.lifts;
	for (u32 v = 1; pass.lifts && v < reduced->nr_nodes; v++) {
		reduced->unsure[v] |=
			reduced->unsure[reduced->nodes[v].idom] | (pass.steps_left < 0);
		unsure += reduced->unsure[v];
	}
	return unsure;
}

static int solve(struct reduced_graph *reduced, struct progress *progress, struct error *err)
{
	reduced->nodes = big_alloc(reduced->nr_nodes, sizeof(*reduced->nodes), err);
	reduced->unsure =
		reduced->nodes ? big_alloc(reduced->nr_nodes, sizeof(*reduced->unsure), err) : NULL;
	if (!reduced->unsure)
		return -ENOMEM;
	for (u32 v = 0; v < reduced->nr_nodes; v++)
		reduced->nodes[v].idom = reduced->parent[v];
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		u64 lifts;
		u32 unsure = run_pass(reduced, !pass, &lifts);

		if (!unsure)
			return 0;
		if (!progress_step(progress, 1))
			return -EINTR;
		/* Stop if few nodes are unsure, or if few were lifted: each pass would then gain little. */
		if (unsure < reduced->nr_nodes / 16 || lifts < unsure / 256)
			break;
	}
	return reduced_graph_settle(reduced, err);
}

/* Fill @node_of, which has the graph's node for each node of the reduced graph. */
static void list_members(const struct graph *graph, const struct ranked_word *members, u32 *node_of)
{
#pragma omp parallel for schedule(static, 16384) if (graph->nr_nodes > LEAST_PARALLEL)
	for (u32 word = 0; word <= (graph->nr_nodes - 1) / 32; word++) {
		u32 v = members[word].before;

		for (u32 bits = members[word].bits; bits; bits &= bits - 1)
			node_of[v++] = word * 32 + __builtin_ctz(bits);
	}
}

/* Fill @idom for all nodes. One that is not in the reduced graph is dominated by its parent. */
static void expand(const struct graph *graph, const struct ranked_word *members,
		   const struct reduced_node *nodes, const u32 *node_of, u32 *idom)
{
#pragma omp parallel for schedule(static, 16384) if (graph->nr_nodes > LEAST_PARALLEL)
	for (u32 word = 0; word <= (graph->nr_nodes - 1) / 32; word++) {
		u32 v = members[word].before, base = word * 32;

		memcpy(&idom[base], &graph->parent[base],
		       MIN(32, graph->nr_nodes - base) * sizeof(*idom));
		for (u32 bits = members[word].bits; bits; bits &= bits - 1)
			idom[base + __builtin_ctz(bits)] = node_of[nodes[v++].idom];
	}
}

static int find_idoms(struct graph *graph, struct dominators *dominators, struct progress *progress,
		      struct error *err)
{
	struct ranked_word *members = big_alloc(graph->nr_nodes / 32 + 1, sizeof(*members), err);
	struct reduced_graph reduced = {};
	int ret = members ? graph_resolve_edges(graph, members, err) : -ENOMEM;

	progress_step(progress, 1);
	if (!ret)
		ret = reduced_graph_init(&reduced, graph, members, err);
	progress_step(progress, 1);
	if (!ret)
		ret = solve(&reduced, progress, err);
	big_free(reduced.unsure);
	big_free(graph->cross);
	big_free(graph->cross_high);
	graph->cross = NULL;
	graph->cross_high = NULL;
	graph->nr_cross = 0;
	if (!ret && !(dominators->idom = big_alloc(graph->nr_nodes, sizeof(u32), err)))
		ret = -ENOMEM;
	if (!ret) {
		/* The parents are no longer needed, and fresh pages would be slower. */
		u32 *node_of = reduced.parent;

		list_members(graph, members, node_of);
		expand(graph, members, reduced.nodes, node_of, dominators->idom);
	}
	big_free(reduced.nodes);
	big_free(reduced.parent);
	big_free(members);
	return ret;
}

static void dominators_free(struct dominators *dominators)
{
	if (!dominators)
		return;
	big_free(dominators->idom);
	wide_free(&dominators->retained);
	wide_free(&dominators->native);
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
	int ret = heap->analysis.dominators ? heap_graph(heap, err)
					    : heap_graph_with_edges(heap, err);

	if (ret || heap->analysis.dominators)
		return ret;
	dominators = xcalloc(1, sizeof(*dominators));
	progress_begin(&progress, "Finding what each object retains", MAX_PASSES + 3);
	ret = find_idoms(heap->analysis.graph, dominators, &progress, err);
	if (!ret)
		ret = sum_dominated(heap->analysis.graph, dominators->idom, 0,
				    &dominators->retained, err);
	if (!ret && heap_has_native(heap))
		ret = sum_dominated(heap->analysis.graph, dominators->idom,
				    heap->analysis.graph->tier_end[TIER_LOOSE], &dominators->native,
				    err);
	progress_end(&progress, ret && ret != -EINTR ? NULL : err);
	if (!ret) {
		heap->analysis.dominators = dominators;
		heap_on_close(heap, drop_dominators);
		return 0;
	}
	/* The graph's cross edges were overwritten, so another try must build the graph again. */
	dominators_free(dominators);
	heap_drop_graph(heap);
	return ret;
}

int object_retained(struct heap *heap, const struct object *object, u64 *bytes, struct error *err)
{
	u32 node = NO_NODE;
	int ret = heap_dominators(heap, err) ?: heap_find_node(heap, object->pos, &node, err);

	*bytes = node == NO_NODE ? 0 : node_retained(heap, node);
	return ret;
}
