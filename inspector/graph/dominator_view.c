#include "inspector/graph/dominator_view.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/graph/lists.h"
#include "inspector/graph/subtrees.h"

/* The types on a list may alternate with a period of up to this. */
#define MAX_PERIOD    4
#define SMALL_SUBTREE 100000

/* A node that gets a row. The last choice of a view stands for its top. */
struct choice {
	u32 node;
	u32 above;		       /* the index of the nearest choice that dominates it */
	u32 first_child, next_sibling; /* 1 + an index, or 0 */
	u64 links;
};

struct choice_vec VEC_OF(struct choice);

static bool holds_most(const struct heap *heap, u32 node, u32 percent)
{
	u32 idom = heap->analysis.dominators->idom[node];

	return node_is_object(heap->analysis.graph, idom) &&
	       node_retained(heap, node) * 100 >= node_retained(heap, idom) * percent;
}

/* Does @node merely continue a linked list, which a dominator of its type a few steps up began? */
static bool node_continues_list(const struct heap *heap, u32 node)
{
	const struct graph *graph = heap->analysis.graph;
	const u32 *idom = heap->analysis.dominators->idom;
	u32 types[2 * MAX_PERIOD + 1], count = 1;

	if (!holds_most(heap, node, 50))
		return false;
	types[0] = node_type_id(graph, node);
	/* The last links hold less than the others, but are reached through the same field. */
	if (is_list_link(graph, idom[node], node))
		return holds_most(heap, node, 70) ||
		       (holds_most(heap, idom[node], 50) &&
			is_same_step(graph, idom[node], node, idom[idom[node]], idom[node]));
	for (; count < ARRAY_SIZE(types) && holds_most(heap, node, 70); count++) {
		node = idom[node];
		types[count] = node_type_id(graph, node);
		if (count % 2 == 0 && types[count] == types[0] &&
		    !memcmp(types, types + count / 2, count / 2 * sizeof(*types)))
			return true;
	}
	return false;
}

/* Of up to 64 nodes, those whose idom is in @set. @near says that some idom is among them. */
static u64 children_of(const u64 *set, const u32 *idom, u32 first, u32 end, bool *near)
{
	u32 latest = 0;
	u64 bits = 0;

	for (u32 node = end; node-- > first;) {
		bits = bits << 1 | test_bit(set, idom[node]);
		latest = MAX(latest, idom[node]);
	}
	*near = latest >= first;
	return bits;
}

/* Mark the nodes below @top, and return a node after the last of them. */
static u32 mark_subtree(const struct heap *heap, u32 top, u64 *inside, u64 *count)
{
	const struct graph *graph = heap->analysis.graph;
	const u32 *idom = heap->analysis.dominators->idom;
	u64 left = node_retained(heap, top) - node_size(graph, top);
	u32 first, end = top + 1;

	set_bit(inside, top);
	for (first = ALIGN_DOWN(top, 64); left && first < graph->nr_nodes; first = end) {
		bool near;
		u64 bits;

		end = MIN(first + UINT64_C(64), graph->nr_nodes);
		inside[first / 64] |= children_of(inside, idom, first, end, &near);
		for (u32 node = first; near && node < end; node++)
			if (test_bit(inside, idom[node]))
				set_bit(inside, node);
		bits = inside[first / 64] & ~(top / 64 == first / 64 ? BIT(top % 64) : 0);
		*count += __builtin_popcountll(bits);
		/* Stop early once the sizes add up. For a large subtree, that costs more than it saves. */
		for (; bits && *count < SMALL_SUBTREE; bits &= bits - 1)
			left -= node_size(graph, first + __builtin_ctzll(bits));
	}
	return end;
}

/* Offer the nodes between @top and @end that are in @inside, or without it all of them. */
static void offer_nodes(const struct heap *heap, u32 top, u32 end, const u64 *inside,
			struct largest *largest)
{
	const struct wide_array sizes = heap->analysis.dominators->retained;
	u64 bar = 0;

	for (u32 node = top + 1; node < end; node++) {
		u64 retained = wide_get(&sizes, node) * 8;

		if (likely(retained <= bar) || (inside && !test_bit(inside, node)) ||
		    node_continues_list(heap, node))
			continue;
		largest_offer(largest, (struct weighted){ retained, node });
		bar = largest->least_weight;
	}
}

/* Frees @largest. */
static void make_choices(struct largest *largest, u32 top, struct choice_vec *chosen)
{
	largest_sort(largest);
	vec_for_each(item, &largest->kept)
		vec_push(chosen, (struct choice){ item->id, .links = 1 });
	vec_push(chosen, (struct choice){ top, .links = 1 });
	vec_free(&largest->kept);
}

/*
 * Count the links of each choice, and find the choice above it. @shown has the nodes that a choice
 * stands for, and @choice_of says which.
 */
static void fold_lists(const struct heap *heap, u32 top, u32 end, struct choice_vec *chosen,
		       u64 *shown, u32 *choice_of)
{
	const u32 *idom = heap->analysis.dominators->idom;

	for (size_t i = 0; i < chosen->len; i++) {
		set_bit(shown, chosen->items[i].node);
		choice_of[chosen->items[i].node] = i;
	}
	for (u64 first = MAX(top + 1, heap->analysis.graph->first_object); first < end;
	     first += 64) {
		u32 last = MIN(first + 64, end);
		bool near;

		if (!children_of(shown, idom, first, last, &near))
			continue;
		for (u32 node = first; node < last; node++) {
			if (test_bit(shown, idom[node]) && node_continues_list(heap, node)) {
				set_bit(shown, node);
				choice_of[node] = choice_of[idom[node]];
				chosen->items[choice_of[node]].links++;
			}
		}
	}
	for (size_t i = 0; i + 1 < chosen->len; i++)
		chosen->items[i].above = choice_of[idom[chosen->items[i].node]];
}

/* Fill @chosen, and count the nodes below @top. */
static int choose_by_scan(const struct heap *heap, u32 top, u64 limit, struct choice_vec *chosen,
			  u64 *count, struct error *err)
{
	u32 end = heap->analysis.graph->nr_nodes;
	u64 *marks = big_alloc(bitmap_bytes(end), 1, err);
	u32 *choice_of = marks ? big_alloc(end, sizeof(*choice_of), err) : NULL;
	struct largest largest = { limit };

	if (!choice_of) {
		big_free(marks);
		return -ENOMEM;
	}
	if (top == SUPER_ROOT)
		*count = end - 1;
	else
		end = mark_subtree(heap, top, marks, count);
	offer_nodes(heap, top, end, top == SUPER_ROOT ? NULL : marks, &largest);
	make_choices(&largest, top, chosen);
	memset(marks, 0, bitmap_bytes(end));
	fold_lists(heap, top, end, chosen, marks, choice_of);
	big_free(choice_of);
	big_free(marks);
	return 0;
}

/* In preorder, the choice above another is the one before it, or one above that. */
static void nest_choices(const struct subtrees *subtrees, struct choice_vec *chosen)
{
	struct choice *choices = chosen->items;
	struct u64_vec order = {}; /* a place << 32 | an index in @chosen */

	for (size_t i = 0; i < chosen->len; i++)
		vec_push(&order, (u64)subtrees->place[choices[i].node] << 32 | i);
	vec_sort(&order, compare_u64);
	for (size_t i = 1; i < order.len; i++) {
		struct choice *choice = &choices[(u32)order.items[i]];

		choice->above = (u32)order.items[i - 1];
		while (!subtree_has(subtrees, choices[choice->above].node, choice->node))
			choice->above = choices[choice->above].above;
	}
	vec_free(&order);
}

static void choose_by_index(const struct subtrees *subtrees, u32 top, u64 limit,
			    struct choice_vec *chosen, u64 *count)
{
	struct largest largest = { limit };

	subtree_offer(subtrees, top, &largest);
	make_choices(&largest, top, chosen);
	vec_for_each(choice, chosen)
		choice->links = subtree_list_length(subtrees, choice->node);
	nest_choices(subtrees, chosen);
	*count = subtrees->count[top] - 1;
}

static bool build_subtrees(const struct heap *heap, void *index, struct progress *progress)
{
	return subtrees_init(index, heap, node_continues_list, progress);
}

static const struct index_ops subtrees_ops = {
	.kind = INDEX_SUBTREES,
	.activity = "Indexing the dominator tree",
	.size = sizeof(struct subtrees),
	.build = build_subtrees,
	.release = subtrees_deinit,
};

int want_subtrees(struct heap *heap, struct error *err)
{
	return index_want(heap, &subtrees_ops, err);
}

static void link_siblings(struct choice_vec *chosen)
{
	for (size_t i = chosen->len - 1; i--;) {
		struct choice *above = &chosen->items[chosen->items[i].above];

		chosen->items[i].next_sibling = above->first_child;
		above->first_child = i + 1;
	}
}

static void list_in_preorder(const struct choice_vec *chosen, u32 depth,
			     struct dominator_view *view)
{
	struct u32_vec next = {}; /* at each depth */

	vec_push(&next, vec_last(chosen).first_child);
	while (next.len) {
		const struct choice *choice;

		if (!vec_last(&next)) {
			next.len--;
			continue;
		}
		choice = &chosen->items[vec_last(&next) - 1];
		vec_push(&view->rows, (struct dominator_row){ choice->node, depth + next.len - 1,
							      choice->links });
		vec_last(&next) = choice->next_sibling;
		vec_push(&next, choice->first_child);
	}
	vec_free(&next);
}

int heap_dominator_view(struct heap *heap, u32 top, u64 limit, struct dominator_view *view,
			struct error *err)
{
	bool with_top = top != SUPER_ROOT;
	const struct subtrees *subtrees;
	struct choice_vec chosen = {};
	int ret = heap_dominators(heap, err);

	*view = (struct dominator_view){};
	/* One view of the whole tree, as in a report, is no reason to build the index. */
	if (!ret && with_top)
		ret = want_subtrees(heap, err);
	subtrees = index_get(heap, INDEX_SUBTREES);
	if (!ret && subtrees)
		choose_by_index(subtrees, top, limit - with_top, &chosen, &view->omitted);
	else if (!ret)
		ret = choose_by_scan(heap, top, limit - with_top, &chosen, &view->omitted, err);
	if (ret)
		return ret;
	view->omitted++; /* the top, which the last choice counts among its links */
	vec_for_each(choice, &chosen)
		view->omitted -= choice->links;
	if (with_top)
		vec_push(&view->rows, (struct dominator_row){ top, 0, 1 });
	link_siblings(&chosen);
	list_in_preorder(&chosen, with_top, view);
	vec_free(&chosen);
	return 0;
}

/* Without the index, lists are not folded. */
int heap_dominator_children(struct heap *heap, u32 top, u64 limit, struct dominator_view *view,
			    struct error *err)
{
	int ret = heap_dominators(heap, err) ?: want_subtrees(heap, err);
	const struct subtrees *subtrees = index_get(heap, INDEX_SUBTREES);
	struct largest largest = { limit + 1 };
	bool with_top = top != SUPER_ROOT;

	*view = (struct dominator_view){};
	if (ret)
		return ret;
	if (subtrees)
		subtree_offer_children(subtrees, top, &largest);
	for (u32 node = top + 1; !subtrees && node < heap->analysis.graph->nr_nodes; node++)
		if (heap->analysis.dominators->idom[node] == top && node_retained(heap, node))
			largest_offer(&largest,
				      (struct weighted){ node_retained(heap, node), node });
	largest_sort(&largest);
	view->omitted = largest.kept.len > limit;
	if (with_top)
		vec_push(&view->rows, (struct dominator_row){ top });
	for (size_t i = 0; i < MIN(largest.kept.len, limit); i++)
		vec_push(&view->rows, (struct dominator_row){ largest.kept.items[i].id, with_top });
	vec_for_each(row, &view->rows)
		row->links = subtrees ? subtree_list_length(subtrees, row->node) : 1;
	vec_free(&largest.kept);
	return 0;
}
