/*
 * SEMI-NCA (Georgiadis, Tarjan and Werneck) on the unsure nodes of a reduced graph, with all sure nodes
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

/* Each of the three steps needs two words for each node, and they take turns with one array. */
union work {
	/* search_depth_first(), by depth */
	struct visit {
		u32 node;
		u32 done; /* how many of its edges have been followed */
	} visit;
	/* find_semidominators() */
	struct forest_link {
		u32 ancestor;
		u32 least; /* the least semidominator on the way there */
	} link;
	/* find_idoms() */
	struct jump {
		u32 to, depth;
	} jump;
};

/* A node's number is at first its rank among the unsure nodes, and then its place in preorder. */
struct solver {
	struct reduced_graph *reduced;
	u32 count;
	u64 nr_edges;
	/* These are indexed by preorder number. */
	u32 *idom; /* starts as the parent in the depth-first tree */
	u32 *semi; /* exists from find_semidominators() to find_idoms() */
	union work *work;
};

/* Edge @i, between numbers; { 0, 0 } if it leads to a sure node. The tree's edges come last. */
static __always_inline struct cross_edge edge_at(const struct solver *s, u64 i)
{
	const struct reduced_graph *reduced = s->reduced;
	struct cross_edge edge;

	if (i + AHEAD < reduced->nr_edges)
		__builtin_prefetch(&reduced->nodes[reduced->edges[i + AHEAD].to]);
	edge = i < reduced->nr_edges ? reduced->edges[i]
				     : (struct cross_edge){ reduced->parent[i - reduced->nr_edges],
							    i - reduced->nr_edges };
	if (!reduced->unsure[edge.to])
		return (struct cross_edge){};
	return (struct cross_edge){ reduced->nodes[edge.from].number,
				    reduced->nodes[edge.to].number };
}

static u64 list_begin(const struct lists *lists, u32 v)
{
	return v ? wide_get(&lists->end, v - 1) : 0;
}

/*
 * Count each edge in its list, and store it if there is room for the items. The lists are by source;
 * or with @backward by target, and then only of the edges that lead to an earlier node.
 */
static __always_inline void sort_edges(const struct solver *s, bool backward,
				       const struct lists *lists)
{
	for (u64 i = 0; i < s->nr_edges; i++) {
		struct cross_edge edge = edge_at(s, i);
		u32 key = backward ? edge.to : edge.from;
		u64 at;

		if (!edge.to)
			continue;
		/* The source of a forward edge is itself a candidate for the semidominator. */
		if (backward && edge.from <= edge.to) {
			s->semi[edge.to] = MIN(s->semi[edge.to], edge.from);
			continue;
		}
		at = wide_get(&lists->end, key);
		wide_set(&lists->end, key, at + 1);
		if (lists->items)
			lists->items[at] = backward ? edge.from : edge.to;
	}
}

static __always_inline int make_lists(const struct solver *s, bool backward, struct lists *lists,
				      struct error *err)
{
	if (!wide_alloc(&lists->end, s->count, s->nr_edges, err))
		return -ENOMEM;
	sort_edges(s, backward, lists);
	lists->items = big_alloc(wide_counts_to_starts(&lists->end, s->count), sizeof(u32), err);
	if (!lists->items)
		return -ENOMEM;
	sort_edges(s, backward, lists);
	return 0;
}

static void lists_free(struct lists *lists)
{
	wide_free(&lists->end);
	big_free(lists->items);
}

/* Set @number for each node, and s->idom to its parent. */
static void search_depth_first(struct solver *s, const struct lists *out, u32 *number, u64 *seen)
{
	union work *top = s->work;
	u32 next = 1;

	for (top->visit = (struct visit){};;) {
		u64 begin = list_begin(out, top->visit.node),
		    end = wide_get(&out->end, top->visit.node);
		u64 i = begin + top->visit.done;
		u32 v;

		for (u64 j = i; j < end && j < i + 4; j++)
			__builtin_prefetch(&out->end.low[out->items[j]]);
		while (i < end && test_bit(seen, out->items[i]))
			i++;
		if (i == end) {
			if (top == s->work)
				return;
			top--;
			continue;
		}
		v = out->items[i];
		top->visit.done = i + 1 - begin;
		set_bit(seen, v);
		s->idom[next] = number[top->visit.node];
		number[v] = next++;
		(++top)->visit = (struct visit){ v, 0 };
	}
}

static int number_in_preorder(struct solver *s, struct error *err)
{
	struct reduced_graph *reduced = s->reduced;
	u64 *seen = big_alloc(bitmap_bytes(s->count), 1, err);
	u32 *number = seen ? big_alloc(s->count, sizeof(*number), err) : NULL;
	struct lists out = {};
	int ret = number ? make_lists(s, false, &out, err) : -ENOMEM;

	if (!ret) {
		search_depth_first(s, &out, number, seen);
		for (u32 v = 0; v < reduced->nr_nodes; v++)
			reduced->nodes[v].number = number[reduced->nodes[v].number];
	}
	lists_free(&out);
	big_free(number);
	big_free(seen);
	return ret;
}

/* The least semidominator from @v up to, but not including, its first ancestor at or before @limit. */
static u32 least_above(union work *forest, u32 v, u32 limit)
{
	u32 least = UINT32_MAX;

	/* Path halving needs no stack. */
	for (; v > limit; v = forest[v].link.ancestor) {
		u32 up = forest[v].link.ancestor;

		if (up > limit) {
			forest[v].link.least = MIN(forest[v].link.least, forest[up].link.least);
			forest[v].link.ancestor = forest[up].link.ancestor;
		}
		least = MIN(least, forest[v].link.least);
	}
	return least;
}

static int find_semidominators(struct solver *s, struct error *err)
{
	struct lists in = {};
	int ret;

	s->semi = big_alloc(s->count, sizeof(*s->semi), err);
	if (!s->semi)
		return -ENOMEM;
	memcpy(s->semi, s->idom, s->count * sizeof(*s->semi));
	ret = make_lists(s, true, &in, err);
	for (u32 v = s->count - 1; !ret && v; v--) {
		u64 begin = list_begin(&in, v);
		u32 semi = s->semi[v];

		for (u64 i = wide_get(&in.end, v); semi && i-- > begin;) {
			u32 least = least_above(s->work, in.items[i], v);

			if (i >= AHEAD)
				__builtin_prefetch(&s->work[in.items[i - AHEAD]]);
			semi = MIN(semi, least);
		}
		s->semi[v] = semi;
		s->work[v].link = (struct forest_link){ s->idom[v], semi };
	}
	lists_free(&in);
	return ret;
}

/* A node's idom is the nearest dominator of its parent that is not after its semidominator. */
static void find_idoms(struct solver *s)
{
	union work *work = s->work;
	u32 *idom = s->idom;

	work[0].jump = (struct jump){};
	for (u32 v = 1; v < s->count; v++) {
		u32 semi = s->semi[v], top = semi ? idom[v] : 0;
		struct jump near, far;

		while (top > semi)
			top = work[top].jump.to > semi ? work[top].jump.to : idom[top];
		idom[v] = top;
		near = work[top].jump;
		far = work[near.to].jump;
		work[v].jump.depth = near.depth + 1;
		work[v].jump.to = near.depth - far.depth == far.depth - work[far.to].jump.depth
					  ? far.to
					  : top;
	}
}

/* Where node 0 is the idom here, the true one is the nearest sure node above. */
static int store_idoms(struct solver *s, struct error *err)
{
	struct reduced_node *nodes = s->reduced->nodes;
	u32 *node_of = big_alloc(s->count, sizeof(*node_of), err);

	if (!node_of)
		return -ENOMEM;
	for (u32 v = 0; v < s->reduced->nr_nodes; v++) {
		u32 idom = s->idom[nodes[v].number];

		if (!s->reduced->unsure[v]) {
			nodes[v].sure = v;
			continue;
		}
		node_of[nodes[v].number] = v;
		nodes[v].sure = nodes[nodes[v].idom].sure;
		nodes[v].idom = idom ? node_of[idom] : nodes[v].sure;
	}
	big_free(node_of);
	return 0;
}

int reduced_graph_settle(struct reduced_graph *reduced, struct error *err)
{
	struct solver s = { .reduced = reduced, .count = 1 };
	int ret = -ENOMEM;

	for (u64 i = 0; i < reduced->nr_edges; i++) {
		reduced->edges[s.nr_edges] = reduced->edges[i];
		s.nr_edges += reduced->unsure[reduced->edges[i].to];
	}
	reduced->nr_edges = s.nr_edges;
	s.nr_edges += reduced->nr_nodes;
	for (u32 v = 0; v < reduced->nr_nodes; v++)
		reduced->nodes[v].number = reduced->unsure[v] ? s.count++ : 0;
	if ((s.idom = big_alloc(s.count, sizeof(*s.idom), err)) &&
	    (s.work = big_alloc(s.count, sizeof(*s.work), err)))
		ret = number_in_preorder(&s, err);
	if (!ret)
		ret = find_semidominators(&s, err);
	if (!ret)
		find_idoms(&s);
	big_free(s.semi);
	big_free(s.work);
	if (!ret)
		ret = store_idoms(&s, err);
	big_free(s.idom);
	return ret;
}
