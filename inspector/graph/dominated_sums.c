/*
 * The runs of graph_descend() are summed from the last to the first. Threads share a run by giving each
 * task a range of parents, which only that task adds to. What belongs elsewhere is added afterwards.
 */
#include "inspector/graph/dominated_sums.h"

#define TASK_NODES 32768
#define MAX_TASKS  64

struct summer {
	struct graph graph;
	const u32 *idom;
	struct wide_array sums;
	u32 first_counted;
};

struct postponed {
	u32 node;
	u64 sum;
};

struct postponed_vec VEC_OF(struct postponed);

static __always_inline u64 add_to(const struct wide_array *sums, u32 node, u64 amount)
{
	u64 sum = wide_get(sums, node) + amount;

	wide_set(sums, node, sum);
	return sum;
}

/* Sums for nodes outside @own go into @later. */
static __always_inline void sum_nodes(const struct summer *summer, u32 first, u32 end,
				      struct range own, struct postponed_vec *later)
{
	const struct summer s = *summer;

	for (u32 node = end; node-- > first;) {
		u64 size = node >= s.first_counted ? node_size(&s.graph, node) / 8 : 0;
		u64 sum = add_to(&s.sums, node, size);
		u32 idom = s.idom[node];

		if (!later || idom - own.start < own.end - own.start)
			add_to(&s.sums, idom, sum);
		else if (later->len && vec_last(later).node == idom)
			vec_last(later).sum += sum;
		else
			vec_push(later, (struct postponed){ idom, sum });
	}
}

static void sum_in_parallel(const struct summer *s, u32 first, u32 end)
{
	u32 count = DIV_ROUND_UP(end - first, TASK_NODES), bounds[MAX_TASKS + 1] = {};
	struct postponed_vec later[MAX_TASKS] = {};

	for (u32 i = 0; i <= count; i++) {
		u32 parent = i < count ? s->graph.parent[first + i * TASK_NODES] : first;

		bounds[i] = i ? MAX(bounds[i - 1], parent) : parent;
	}
#pragma omp parallel for schedule(dynamic)
	for (u32 i = 0; i < count; i++) {
		u32 start = first + i * TASK_NODES;
		struct postponed_vec own = {};

		sum_nodes(s, start, start + MIN(TASK_NODES, end - start),
			  (struct range){ bounds[i], bounds[i + 1] }, &own);
		later[i] = own;
	}
	for (u32 i = 0; i < count; i++) {
		vec_for_each(item, &later[i])
			add_to(&s->sums, item->node, item->sum);
		vec_free(&later[i]);
	}
}

int sum_dominated(const struct graph *graph, const u32 *idom, u32 first_counted,
		  struct wide_array *out, struct error *err)
{
	VEC(struct descent) runs = {};
	struct summer s = { *graph, idom, .first_counted = first_counted };

	if (!wide_alloc(out, graph->nr_nodes, graph->live_bytes / 8, err))
		return -ENOMEM;
	s.sums = *out;
	for (u32 node = 1; node < graph->nr_nodes; node = vec_last(&runs).end)
		vec_push(&runs, graph_descend(graph, node, MAX_TASKS * TASK_NODES));
	for (size_t i = runs.len; i--;) {
		u32 first = i ? runs.items[i - 1].end : 1;

		if (runs.items[i].parallel)
			sum_in_parallel(&s, first, runs.items[i].end);
		else
			sum_nodes(&s, first, runs.items[i].end, (struct range){}, NULL);
	}
	vec_free(&runs);
	return 0;
}
