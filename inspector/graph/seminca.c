/*
 * SEMI-NCA (Georgiadis, Tarjan and Werneck) on the unsure nodes of a core graph, with all sure nodes
 * merged into node 0. The search for nearest common ancestors follows skew-binary jump pointers
 * (Myers), without which it is quadratic on some graphs. Nothing recurses.
 */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/graph/reduced_graph.h"

#define AHEAD 16

/* Lists of nodes, end to end. Each begins where the one before it ends. */
struct lists {
	struct wide_array end;
	u32 *items;
};

struct forest_node {
	u32 ancestor;
	u32 least; /* the least semidominator on the way there */
};

struct solver {
	struct reduced_graph *core;
	u32 count;
	u64 nr_edges;
	/* These are indexed by preorder number. The parents end up as the idoms. */
	u32 *parent, *semi;
	struct forest_node *forest;
};

/* A core node's number here is kept in its field `first`. Edge @i is one of the tree's after the others. */
static __always_inline struct cross_edge edge_at(const struct solver *s, u64 i)
{
	const struct reduced_graph *core = s->core;
	struct cross_edge edge;

	if (i + AHEAD < core->nr_edges)
		__builtin_prefetch(&core->nodes[core->edges[i + AHEAD].to]);
	edge = i < core->nr_edges ? core->edges[i]
				  : (struct cross_edge){ core->parent[i - core->nr_edges],
							 i - core->nr_edges };
	if (!core->unsure[edge.to])
		return (struct cross_edge){};
	return (struct cross_edge){ core->nodes[edge.from].first, core->nodes[edge.to].first };
}

static u64 list_begin(const struct lists *lists, u32 v)
{
	return v ? wide_get(&lists->end, v - 1) : 0;
}

/* List all edges by source, or with @backward those that lead to an earlier node by target. */
static __always_inline int make_lists(const struct solver *s, bool backward, struct lists *lists,
				      struct error *err)
{
	u64 total = 0;

	if (!(lists->end.low = big_alloc(s->count, sizeof(u32), err)) ||
	    (s->nr_edges > UINT32_MAX &&
	     !(lists->end.high = big_alloc(s->count, sizeof(u16), err))))
		return -ENOMEM;
	for (int fill = 0; fill < 2; fill++) {
		for (u64 i = 0; i < s->nr_edges; i++) {
			struct cross_edge edge = edge_at(s, i);
			u32 key = backward ? edge.to : edge.from;
			u64 at;

			if (!edge.to)
				continue;
			if (backward && edge.from <= edge.to) {
				s->semi[edge.to] = MIN(s->semi[edge.to], edge.from);
				continue;
			}
			at = wide_get(&lists->end, key);
			wide_set(&lists->end, key, at + 1);
			if (fill)
				lists->items[at] = backward ? edge.from : edge.to;
		}
		for (u32 v = 0; !fill && v < s->count; v++) {
			u64 length = wide_get(&lists->end, v);

			wide_set(&lists->end, v, total);
			total += length;
		}
		if (!fill && !(lists->items = big_alloc(total, sizeof(u32), err)))
			return -ENOMEM;
	}
	return 0;
}

static void lists_free(struct lists *lists)
{
	big_free(lists->end.low);
	big_free(lists->end.high);
	big_free(lists->items);
}

/* Set @number for each node, and s->parent. The forest's memory serves as the stack. */
static void search_depth_first(struct solver *s, const struct lists *out, u32 *number, u64 *seen)
{
	struct frame {
		u32 node, done;
	} *stack = (struct frame *)s->forest, *top = stack;
	u32 next = 1;

	for (*top = (struct frame){};;) {
		u64 begin = list_begin(out, top->node), end = wide_get(&out->end, top->node);
		u64 i = begin + top->done;
		u32 v;

		for (u64 j = i; j < end && j < i + 4; j++)
			__builtin_prefetch(&out->end.low[out->items[j]]);
		while (i < end && test_bit(seen, out->items[i]))
			i++;
		if (i == end) {
			if (top == stack)
				return;
			top--;
			continue;
		}
		v = out->items[i];
		top->done = i + 1 - begin;
		set_bit(seen, v);
		s->parent[next] = number[top->node];
		number[v] = next++;
		*++top = (struct frame){ v, 0 };
	}
}

static int number_in_preorder(struct solver *s, struct error *err)
{
	struct reduced_graph *core = s->core;
	u64 *seen = big_alloc(bitmap_bytes(s->count), 1, err);
	struct lists out = {};
	int ret = seen ? make_lists(s, false, &out, err) : -ENOMEM;

	if (!ret) {
		search_depth_first(s, &out, s->semi, seen);
		for (u32 v = 0; v < core->nr_nodes; v++)
			core->nodes[v].first = s->semi[core->nodes[v].first];
	}
	lists_free(&out);
	big_free(seen);
	return ret;
}

/* The least semidominator from @v up to, but not including, its first ancestor at or before @limit. */
static u32 least_above(struct forest_node *forest, u32 v, u32 limit)
{
	u32 least = UINT32_MAX;

	/* Path halving needs no stack. */
	for (; v > limit; v = forest[v].ancestor) {
		u32 up = forest[v].ancestor;

		if (up > limit) {
			forest[v].least = MIN(forest[v].least, forest[up].least);
			forest[v].ancestor = forest[up].ancestor;
		}
		least = MIN(least, forest[v].least);
	}
	return least;
}

static int find_semidominators(struct solver *s, struct error *err)
{
	struct lists in = {};
	int ret;

	memcpy(s->semi, s->parent, s->count * sizeof(*s->semi));
	ret = make_lists(s, true, &in, err);
	for (u32 v = s->count - 1; !ret && v; v--) {
		u64 begin = list_begin(&in, v);
		u32 semi = s->semi[v];

		for (u64 i = wide_get(&in.end, v); semi && i-- > begin;) {
			u32 least = least_above(s->forest, in.items[i], v);

			if (i >= AHEAD)
				__builtin_prefetch(&s->forest[in.items[i - AHEAD]]);
			semi = MIN(semi, least);
		}
		s->semi[v] = semi;
		s->forest[v] = (struct forest_node){ s->parent[v], semi };
	}
	lists_free(&in);
	return ret;
}

/* A node's idom is the nearest dominator of its parent that is not after its semidominator. */
static void find_idoms(struct solver *s)
{
	struct jump {
		u32 to, depth;
	} *jumps = (struct jump *)s->forest;
	u32 *idom = s->parent;

	jumps[0] = (struct jump){};
	for (u32 v = 1; v < s->count; v++) {
		u32 semi = s->semi[v], top = semi ? idom[v] : 0;
		struct jump near, far;

		while (top > semi)
			top = jumps[top].to > semi ? jumps[top].to : idom[top];
		idom[v] = top;
		near = jumps[top];
		far = jumps[near.to];
		jumps[v].depth = near.depth + 1;
		jumps[v].to =
			near.depth - far.depth == far.depth - jumps[far.to].depth ? far.to : top;
	}
}

/* Where node 0 is the idom here, the true one is the nearest sure node above. */
static void store_idoms(struct solver *s)
{
	struct reduced_node *nodes = s->core->nodes;
	u32 *reduced_node = s->semi;

	for (u32 v = 0; v < s->core->nr_nodes; v++) {
		u32 idom = s->parent[nodes[v].first];

		if (!s->core->unsure[v]) {
			nodes[v].count = v;
			continue;
		}
		reduced_node[nodes[v].first] = v;
		nodes[v].count = nodes[nodes[v].idom].count;
		nodes[v].idom = idom ? reduced_node[idom] : nodes[v].count;
	}
}

int reduced_graph_settle(struct reduced_graph *core, struct error *err)
{
	struct solver s = { .core = core, .count = 1 };
	int ret = -ENOMEM;

	for (u64 i = 0; i < core->nr_edges; i++) {
		core->edges[s.nr_edges] = core->edges[i];
		s.nr_edges += core->unsure[core->edges[i].to];
	}
	core->nr_edges = s.nr_edges;
	s.nr_edges += core->nr_nodes;
	for (u32 v = 0; v < core->nr_nodes; v++)
		core->nodes[v].first = core->unsure[v] ? s.count++ : 0;
	if ((s.parent = big_alloc(s.count, sizeof(*s.parent), err)) &&
	    (s.semi = big_alloc(s.count, sizeof(*s.semi), err)) &&
	    (s.forest = big_alloc(s.count, sizeof(*s.forest), err)))
		ret = number_in_preorder(&s, err);
	if (!ret)
		ret = find_semidominators(&s, err);
	if (!ret) {
		find_idoms(&s);
		store_idoms(&s);
	}
	big_free(s.parent);
	big_free(s.semi);
	big_free(s.forest);
	return ret;
}
