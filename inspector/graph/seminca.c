/*
 * SEMI-NCA (Georgiadis, Tarjan and Werneck) on the unsure nodes of a reduced graph, with all sure nodes
 * merged into node 0. The search for nearest common ancestors follows skew-binary jump pointers
 * (Myers), without which it is quadratic on some graphs. Nothing recurses.
 *
 * On a heap of linked lists or grids this sets the peak of memory, so the lists of each node's edges
 * are chained through the edges themselves, and each step reuses the words of the one before.
 */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/graph/reduced_graph.h"

#define AHEAD 16

/* In a list of edges: the end; 1 + the index of a cross edge; or beyond those, the tree's edge to a node. */
#define NO_LINK 0

/* Each step needs two words for each node, and they take turns with one array. */
union work {
	/* search_depth_first() */
	struct visit {
		union {
			u32 out;	 /* the list of the edges that are yet to be followed */
			u32 tree_source; /* afterwards: where its edge in the breadth-first tree begins */
		};
		u32 in; /* the list of the cross edges to it. Their @to is now their source. */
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
	/* store_idoms() */
	u32 node;
};

/*
 * A node's @number holds the list of its edges until the search reaches it, and then its place in
 * preorder. A cross edge's @from, and for an edge of the tree its target's @spare, links to the next edge.
 */
struct solver {
	struct reduced_graph *reduced;
	u32 count;
	/* These are indexed by preorder number. So is @spare once it holds the semidominators. */
	u32 *idom; /* starts as the parent in the depth-first tree */
	union work *work;
};

static u32 keep_edges_to_unsure(const void *context, struct cross_edge *edges, u32 count)
{
	const u8 *unsure = context;
	u32 kept = 0;

	for (u32 i = 0; i < count; i++)
		if (unsure[edges[i].to])
			edges[kept++] = edges[i];
	return kept;
}

/* Put edge @link first in the list of node @from, and return the rest of that list. */
static __always_inline u32 push_edge(const struct reduced_graph *reduced, u32 from, u32 link)
{
	u32 *list = &reduced->nodes[reduced->unsure[from] ? from : 0].number, rest = *list;

	*list = link;
	return rest;
}

static void list_edges(struct solver *s)
{
	const struct reduced_graph reduced = *s->reduced;

	for (u32 v = 0; v < reduced.nr_nodes; v++)
		reduced.nodes[v].number = NO_LINK;
	for (u32 v = reduced.nr_nodes - 1; v; v--) {
		if (reduced.unsure[v])
			reduced.nodes[v].spare =
				push_edge(&reduced, reduced.parent[v], reduced.nr_edges + v);
		s->count += reduced.unsure[v];
	}
	for (u32 i = reduced.nr_edges; i--;)
		reduced.edges[i].from = push_edge(&reduced, reduced.edges[i].from, i + 1);
}

static void search_depth_first(struct solver *s, u64 *seen)
{
	const struct reduced_graph reduced = *s->reduced;
	struct reduced_node *nodes = reduced.nodes;
	union work *work = s->work;
	u32 at = 0, next = 1;

	work[0].visit.out = nodes[0].number;
	nodes[0].number = s->idom[0] = 0;
	while (at || work[at].visit.out) {
		u32 link = work[at].visit.out, v;
		struct cross_edge *edge;

		if (link == NO_LINK) {
			at = s->idom[at];
			continue;
		}
		edge = link <= reduced.nr_edges ? &reduced.edges[link - 1] : NULL;
		v = edge ? edge->to : link - reduced.nr_edges;
		work[at].visit.out = edge ? edge->from : nodes[v].spare;
		if (!edge)
			nodes[v].spare = at;
		if (!test_bit(seen, v)) {
			set_bit(seen, v);
			work[next].visit.out = nodes[v].number;
			s->idom[next] = at;
			nodes[v].number = at = next++;
		} else if (edge) {
			*edge = (struct cross_edge){ work[nodes[v].number].visit.in, at };
			work[nodes[v].number].visit.in = link;
		}
	}
	for (u32 v = 0; v < reduced.nr_nodes; v++)
		if (reduced.unsure[v])
			work[nodes[v].number].visit.tree_source = nodes[v].spare;
}

/*
 * What an edge from @v offers node @limit as a semidominator: @v if it comes earlier, or else the least
 * semidominator from @v up to, but not including, its first ancestor at or before @limit.
 */
static u32 least_above(union work *forest, u32 v, u32 limit)
{
	u32 least = v;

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

static void find_semidominators(struct solver *s)
{
	const struct cross_edge *edges = s->reduced->edges;
	union work *work = s->work;

	for (u32 v = s->count - 1; v; v--) {
		u32 least = least_above(work, work[v].visit.tree_source, v),
		    semi = MIN(s->idom[v], least);

		if (v > AHEAD && work[v - AHEAD].visit.in)
			__builtin_prefetch(&edges[work[v - AHEAD].visit.in - 1]);
		for (u32 link = work[v].visit.in; semi && link; link = edges[link - 1].from) {
			least = least_above(work, edges[link - 1].to, v);
			semi = MIN(semi, least);
		}
		s->reduced->nodes[v].spare = semi;
		work[v].link = (struct forest_link){ s->idom[v], semi };
	}
}

/* A node's idom is the nearest dominator of its parent that is not after its semidominator. */
static void find_idoms(struct solver *s)
{
	union work *work = s->work;
	u32 *idom = s->idom;

	work[0].jump = (struct jump){};
	for (u32 v = 1; v < s->count; v++) {
		u32 semi = s->reduced->nodes[v].spare, top = semi ? idom[v] : 0;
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

/* Where node 0 is the idom here, the true one is the nearest sure node above. @spare now holds that. */
static void store_idoms(struct solver *s)
{
	struct reduced_node *nodes = s->reduced->nodes;

	for (u32 v = 0; v < s->reduced->nr_nodes; v++) {
		u32 idom = s->idom[nodes[v].number];

		if (!s->reduced->unsure[v]) {
			nodes[v].spare = v;
			continue;
		}
		s->work[nodes[v].number].node = v;
		nodes[v].spare = nodes[nodes[v].idom].spare;
		nodes[v].idom = idom ? s->work[idom].node : nodes[v].spare;
	}
}

int reduced_graph_settle(struct reduced_graph *reduced, struct error *err)
{
	struct solver s = { reduced, 1, reduced->parent };
	u64 *seen;

	reduced_graph_rewrite(reduced, keep_edges_to_unsure, reduced->unsure);
	if (reduced->nr_edges + reduced->nr_nodes > UINT32_MAX)
		return error_set(
			err, -E2BIG,
			"cannot compute retained sizes: more than %s references lead into cycles",
			format_count(UINT32_MAX).text);
	list_edges(&s);
	seen = big_alloc(bitmap_bytes(reduced->nr_nodes), 1, err);
	s.work = seen ? big_alloc(s.count, sizeof(*s.work), err) : NULL;
	if (s.work) {
		search_depth_first(&s, seen);
		find_semidominators(&s);
		find_idoms(&s);
		store_idoms(&s);
	}
	big_free(seen);
	big_free(s.work);
	return s.work ? 0 : -ENOMEM;
}
