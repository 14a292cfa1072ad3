/*
 * A set retains an object if every path to it meets a member. So each node gets the labels that all
 * paths to it meet: its own, and those that all its referrers have. One pass in breadth-first order
 * finds these but for the edges that lead back, and a second visits only the nodes that then changed.
 *
 * Few different collections of labels occur. They are kept in a trie, so that one is a number, and
 * the operations on them are remembered.
 */
#include "inspector/graph/retained_sets.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/graph/index.h"
#include "inspector/heap/map.h"

/* In the trie. A node that has not been reached yet counts as having all labels. */
#define ALL_LABELS 0u
#define NO_LABELS  1u

#define MAX_REMEMBERED (1u << 24)
#define MEMO_BITS      14
#define AHEAD	       16

struct labels {
	u32 before; /* the same less @label */
	u32 label, count;
	u64 bytes; /* of the nodes that have these labels */
};

struct memo {
	u64 question;
	u32 answer;
};

struct flow {
	struct graph *graph;
	const struct labelling *labelling;
	u32 *of_node;
	u64 *stale; /* a bit for each node whose successors must be looked at again */
	u32 *stack, nr_stacked;
	/* The cross edges are sorted by source within runs. Each tier may begin a new one. */
	u64 run_starts[NR_TIERS + 1];
	u32 nr_runs;

	VEC(struct labels) trie;
	struct hashmap additions;
	struct memo added[BIT(MEMO_BITS)], met[BIT(MEMO_BITS)];
	u64 *seen, stamp; /* by label */
	struct u32_vec kept;
};

static u32 add_slowly(struct flow *f, u32 set, u32 label)
{
	u64 *known = hashmap_slot(&f->additions, (u64)set << 32 | label);
	struct labels longer = { set, label, f->trie.items[set].count + 1 };

	for (u32 at = set; !*known && at != NO_LABELS; at = f->trie.items[at].before)
		if (f->trie.items[at].label == label)
			*known = set;
	if (!*known) {
		*known = f->trie.len;
		vec_push(&f->trie, longer);
	}
	return *known;
}

static __always_inline u32 remember(struct flow *f, struct memo *memos, u32 a, u32 b,
				    u32 (*compute)(struct flow *, u32, u32))
{
	u64 question = (u64)a << 32 | b;
	struct memo *memo = &memos[hash_bits(question, MEMO_BITS)];

	if (unlikely(memo->question != question))
		*memo = (struct memo){ question, compute(f, a, b) };
	return memo->answer;
}

static __always_inline u32 add(struct flow *f, u32 set, u32 label)
{
	return label == NO_LABEL ? set : remember(f, f->added, set, label, add_slowly);
}

static u32 meet_slowly(struct flow *f, u32 a, u32 b)
{
	u32 common = NO_LABELS;

	f->stamp++;
	f->kept.len = 0;
	for (; b != NO_LABELS; b = f->trie.items[b].before)
		f->seen[f->trie.items[b].label] = f->stamp;
	for (; a != NO_LABELS; a = f->trie.items[a].before)
		if (f->seen[f->trie.items[a].label] == f->stamp)
			vec_push(&f->kept, f->trie.items[a].label);
	while (f->kept.len)
		common = add(f, common, f->kept.items[--f->kept.len]);
	return common;
}

static __always_inline u32 meet(struct flow *f, u32 a, u32 b)
{
	return a == ALL_LABELS || a == b ? b : remember(f, f->met, a, b, meet_slowly);
}

static __always_inline u32 add_own(struct flow *f, u32 set, u32 node)
{
	const struct labelling *labelling = f->labelling;
	u32 type = node_type_id(f->graph, node);
	const u64 *own;

	if (type < labelling->of_type.len)
		set = add(f, set, labelling->of_type.items[type]);
	if (likely(!labelling->of_object.len))
		return set;
	own = hashmap_find(&labelling->of_object, wide_get(&f->graph->pos, node));
	return own ? add(f, set, *own) : set;
}

/* Follow an edge to a node that has been reached. True if that loses labels. */
static __always_inline bool narrow(struct flow *f, u32 from, u32 to)
{
	u32 old = f->of_node[to], set = meet(f, old, f->of_node[from]);

	if (set == old)
		return false;
	set = add_own(f, set, to);
	if (f->trie.items[set].count == f->trie.items[old].count)
		return false;
	f->of_node[to] = set;
	return true;
}

/* Apply the edges from roots, and drop them and the loops, which leaves the rest in order. */
static void sort_out_edges(struct flow *f)
{
	struct graph *graph = f->graph;
	u64 kept = 0;

	for (u64 i = 0; i < graph->nr_cross; i++) {
		struct cross_edge edge = graph->cross[i];

		if (!node_is_object(graph, edge.from)) {
			f->of_node[edge.to] = NO_LABELS;
		} else if (edge.from != edge.to) {
			if (!kept ||
			    (edge.from < graph->cross[kept - 1].from && f->nr_runs < NR_TIERS))
				f->run_starts[f->nr_runs++] = kept;
			graph->cross[kept++] = edge;
		}
	}
	f->run_starts[f->nr_runs] = kept;
}

static bool may_go_on(struct flow *f, u64 step, struct progress *progress)
{
	return f->additions.len < MAX_REMEMBERED &&
	       (step % NODES_PER_STEP || progress_step(progress, NODES_PER_STEP));
}

static void first_pass(struct flow *f, struct progress *progress)
{
	const struct graph *graph = f->graph;
	const struct cross_edge *cross = graph->cross;
	u64 next = 0, end = f->run_starts[f->nr_runs];

	for (u32 node = 0; node < graph->first_object; node++)
		f->of_node[node] = NO_LABELS;
	for (u32 node = graph->first_object; node < graph->nr_nodes && may_go_on(f, node, progress);
	     node++) {
		f->of_node[node] = add_own(
			f, meet(f, f->of_node[node], f->of_node[graph->parent[node]]), node);
		for (; next < end && cross[next].from <= node; next++) {
			u32 from = cross[next].from, to = cross[next].to;

			if (next + AHEAD < end)
				__builtin_prefetch(&f->of_node[cross[next + AHEAD].to]);
			if (to > node)
				f->of_node[to] = meet(f, f->of_node[to], f->of_node[from]);
			else if (narrow(f, from, to))
				set_bit(f->stale, to);
		}
	}
}

/* The first index from @first to @end whose key is at least @node. It is likely to be near @hint. */
static u64 search(const u32 *keys, size_t stride, u64 first, u64 end, u32 node, u64 hint)
{
	if (hint > first && hint <= end && keys[(hint - 1) * stride] < node) {
		u64 step = 1;

		for (first = hint; first + step < end && keys[(first + step) * stride] < node;
		     step *= 2)
			first += step;
		end = MIN(end, first + step);
	}
	while (first < end) {
		u64 middle = first + (end - first) / 2;

		if (keys[middle * stride] < node)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* A node that the pass has left behind is stacked. The others it will come to. */
static void pass_on(struct flow *f, u32 from, u32 to, u32 reached)
{
	if (!narrow(f, from, to) || test_bit(f->stale, to))
		return;
	set_bit(f->stale, to);
	if (to <= reached)
		f->stack[f->nr_stacked++] = to;
}

/* Children lie side by side, in their parent's tier or in one that follows deferred references. */
static void revisit(struct flow *f, u32 node, u32 reached, u64 *hints)
{
	const struct graph *graph = f->graph;
	u32 start = graph->first_object;
	u64 at;

	clear_bit(f->stale, node);
	for (enum root_tier tier = 0; tier < NR_TIERS; start = graph->tier_end[tier++]) {
		u32 end = graph->tier_end[tier];

		if (node >= end || (node < start && tier < TIER_LOOSE))
			continue;
		at = hints[tier] = search(graph->parent, 1, start, end, node, hints[tier]);
		for (; at < end && graph->parent[at] == node; at++)
			pass_on(f, node, at, reached);
	}
	for (u32 run = 0; run < f->nr_runs; run++) {
		u64 end = f->run_starts[run + 1];

		at = hints[NR_TIERS + run] =
			search(&graph->cross->from, sizeof(struct cross_edge) / sizeof(u32),
			       f->run_starts[run], end, node, hints[NR_TIERS + run]);
		for (; at < end && graph->cross[at].from == node; at++)
			pass_on(f, node, graph->cross[at].to, reached);
	}
}

static void second_pass(struct flow *f, struct progress *progress)
{
	u64 hints[2 * NR_TIERS] = {}, steps = 0;

	for (u32 node = f->graph->first_object; node < f->graph->nr_nodes; node++) {
		if (!test_bit(f->stale, node))
			continue;
		f->stack[f->nr_stacked++] = node;
		while (f->nr_stacked) {
			if (!may_go_on(f, ++steps, progress))
				return;
			revisit(f, f->stack[--f->nr_stacked], node, hints);
		}
	}
}

static void sum_up(struct flow *f, u64 *retained)
{
	for (u32 node = f->graph->first_object; node < f->graph->nr_nodes; node++)
		f->trie.items[f->of_node[node]].bytes += node_size(f->graph, node);
	for (size_t i = f->trie.len - 1; i > NO_LABELS; i--) {
		const struct labels *set = &f->trie.items[i];

		retained[set->label] += set->bytes;
		f->trie.items[set->before].bytes += set->bytes;
	}
}

static int solve(struct flow *f, u64 *retained, struct error *err)
{
	struct progress progress;
	int ret;

	vec_push(&f->trie, (struct labels){});
	vec_push(&f->trie, (struct labels){});
	progress_begin(&progress, "Finding what each set retains", f->graph->nr_nodes);
	sort_out_edges(f);
	first_pass(f, &progress);
	if (!interrupted())
		second_pass(f, &progress);
	ret = progress_end(&progress, err);
	if (!ret && f->additions.len >= MAX_REMEMBERED)
		return error_set(
			err, -E2BIG,
			"cannot compute retained sizes by type: the heap's paths mix too many types; 'heapscope top' shows retained sizes by object");
	if (!ret)
		sum_up(f, retained);
	return ret;
}

static int spend_edges(struct graph *graph, struct error *err)
{
	struct ranked_word *targets = big_alloc(graph->nr_nodes / 32 + 1, sizeof(*targets), err);
	int ret = targets ? graph_resolve_edges(graph, targets, err) : -ENOMEM;

	big_free(targets);
	return ret;
}

int heap_retained_sets(struct heap *heap, const struct labelling *labels, u64 *retained,
		       struct error *err)
{
	int ret = heap_graph_with_edges(heap, err) ?: spend_edges(heap->analysis.graph, err);
	struct graph *graph = heap->analysis.graph;
	struct flow *f;

	if (ret)
		return ret;
	f = xcalloc(1, sizeof(*f));
	f->graph = graph;
	f->labelling = labels;
	f->seen = xcalloc(labels->nr_labels + 1, sizeof(*f->seen));
	if ((f->of_node = big_alloc(graph->nr_nodes, sizeof(*f->of_node), err)) &&
	    (f->stale = big_alloc(bitmap_bytes(graph->nr_nodes), 1, err)) &&
	    (f->stack = big_alloc(graph->nr_nodes, sizeof(*f->stack), err)))
		ret = solve(f, retained, err);
	else
		ret = -ENOMEM;
	big_free(graph->cross);
	graph->cross = NULL;
	graph->nr_cross = 0;
	big_free(f->of_node);
	big_free(f->stale);
	big_free(f->stack);
	vec_free(&f->trie);
	vec_free(&f->kept);
	hashmap_free(&f->additions);
	free(f->seen);
	free(f);
	return ret;
}
