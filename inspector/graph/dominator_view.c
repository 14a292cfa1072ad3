#include "inspector/graph/dominator_view.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"

/* The types on a list may alternate with a period of up to this. */
#define MAX_PERIOD    4
#define SMALL_SUBTREE 100000

struct choice {
	u64 retained;
	u32 node;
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
	if (types[0] == node_type_id(graph, idom[node]))
		return holds_most(heap, node, 70) ||
		       (holds_most(heap, idom[node], 50) &&
			graph->slot[node] == graph->slot[idom[node]] &&
			types[0] == node_type_id(graph, idom[idom[node]]));
	for (; count < ARRAY_SIZE(types) && holds_most(heap, node, 70); count++) {
		node = idom[node];
		types[count] = node_type_id(graph, node);
		if (count % 2 == 0 && types[count] == types[0] &&
		    !memcmp(types, types + count / 2, count / 2 * sizeof(*types)))
			return true;
	}
	return false;
}

static int compare_choices(const void *a, const void *b)
{
	const struct choice *x = a, *y = b;

	return x->retained != y->retained ? COMPARE(y->retained, x->retained)
					  : COMPARE(x->node, y->node);
}

/* Returns how much a node must exceed to be chosen from now on. */
static u64 keep_largest(struct choice_vec *chosen, u64 limit)
{
	vec_sort(chosen, compare_choices);
	if (chosen->len < limit)
		return 0;
	chosen->len = limit;
	return vec_last(chosen).retained;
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
		/* Adding up the sizes tells when all are found, which pays only for a small subtree. */
		for (; bits && *count < SMALL_SUBTREE; bits &= bits - 1)
			left -= node_size(graph, first + __builtin_ctzll(bits));
	}
	return end;
}

/* Without @inside, all nodes count. */
static void choose(const struct heap *heap, u32 top, u32 end, const u64 *inside, u64 limit,
		   struct choice_vec *chosen)
{
	const struct wide_array sizes = heap->analysis.dominators->retained;
	u64 bar = 0;

	for (u32 node = top + 1; node < end; node++) {
		u64 retained = wide_get(&sizes, node) * 8;

		if (likely(retained <= bar) || (inside && !test_bit(inside, node)) ||
		    node_continues_list(heap, node))
			continue;
		vec_push(chosen, (struct choice){ retained, node, .links = 1 });
		if (chosen->len / 2 > limit)
			bar = keep_largest(chosen, limit);
	}
	keep_largest(chosen, limit);
}

/*
 * Fold the lists, and link each choice to the one above it. The last choice stands for @top.
 * @shown has the nodes that a choice stands for, and @choice_of says which.
 */
static u64 link_choices(const struct heap *heap, u32 top, u32 end, struct choice_vec *chosen,
			u64 *shown, u32 *choice_of)
{
	const u32 *idom = heap->analysis.dominators->idom;
	u64 folded = 0;

	vec_push(chosen, (struct choice){ .node = top });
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
				folded++;
			}
		}
	}
	for (size_t i = chosen->len - 1; i--;) {
		struct choice *above = &chosen->items[choice_of[idom[chosen->items[i].node]]];

		chosen->items[i].next_sibling = above->first_child;
		above->first_child = i + 1;
	}
	return folded;
}

static void list_in_preorder(const struct choice_vec *chosen, struct holder_vec *holders)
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
		vec_push(holders, (struct holder){ choice->node, next.len - 1, choice->links });
		vec_last(&next) = choice->next_sibling;
		vec_push(&next, choice->first_child);
	}
	vec_free(&next);
}

int heap_holders(struct heap *heap, u32 top, u64 limit, struct holder_vec *holders, u64 *omitted,
		 struct error *err)
{
	struct choice_vec chosen = {};
	u64 *marks, count = 0;
	u32 *choice_of, end;
	int ret = heap_dominators(heap, err);

	if (ret)
		return ret;
	end = heap->analysis.graph->nr_nodes;
	marks = big_alloc(bitmap_bytes(end), 1, err);
	choice_of = marks ? big_alloc(end, sizeof(*choice_of), err) : NULL;
	if (!choice_of) {
		big_free(marks);
		return -ENOMEM;
	}
	if (top == SUPER_ROOT)
		count = end - 1;
	else
		end = mark_subtree(heap, top, marks, &count);
	if (limit)
		choose(heap, top, end, top == SUPER_ROOT ? NULL : marks, limit, &chosen);
	memset(marks, 0, bitmap_bytes(end));
	count -= chosen.len;
	*omitted = count - link_choices(heap, top, end, &chosen, marks, choice_of);
	list_in_preorder(&chosen, holders);
	vec_free(&chosen);
	big_free(choice_of);
	big_free(marks);
	return 0;
}
