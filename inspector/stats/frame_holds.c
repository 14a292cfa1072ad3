#include "inspector/stats/frame_holds.h"

#include "inspector/graph/dominators.h"

static u32 is_guessed(const struct held *held)
{
	return held->root->flags & ROOT_CONSERVATIVE;
}

static int compare_held(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(a->lasting, b->lasting) ?: COMPARE(b->bytes, a->bytes) ?: COMPARE(is_guessed(a), is_guessed(b)) ?:
	       COMPARE(a->hold->pos, b->hold->pos) ?: COMPARE(a->hold, b->hold);
}

static u64 held_key(u32 tid, u32 frame_number)
{
	return (u64)tid << 32 | frame_number;
}

static bool is_repeat(const struct held *a, const struct held *b)
{
	return a->key == b->key && a->hold->pos == b->hold->pos &&
	       !strcmp(a->root->name, b->root->name);
}

void list_frame_holds(const struct heap *heap, struct held_vec *all)
{
	size_t kept = 0;

	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];
		struct object object;

		if (root->kind != ROOT_STACK || !root->tid)
			continue;
		object_load(heap, hold->pos, &object);
		vec_push(all, (struct held){ held_key(root->tid, root->frame), hold, root,
					     object.size });
	}
	vec_sort(all, compare_held);
	vec_for_each(held, all)
		if (!kept || !is_repeat(&all->items[kept - 1], held))
			all->items[kept++] = *held;
	all->len = kept;
}

void weigh_frame_holds(const struct heap *heap, struct held_vec *all)
{
	const struct graph *graph = heap->analysis.graph;
	u64 *positions = xcalloc(all->len + 1, sizeof(*positions));
	u32 *nodes = xcalloc(all->len + 1, sizeof(*nodes));

	for (size_t i = 0; i < all->len; i++)
		positions[i] = all->items[i].hold->pos;
	graph_find_all(graph, positions, nodes, all->len);
	for (size_t i = 0; i < all->len; i++) {
		if (nodes[i] == NO_NODE)
			continue;
		all->items[i].bytes = node_retained(heap, nodes[i]);
		all->items[i].weighed = true;
		all->items[i].lasting = nodes[i] < graph->tier_end[TIER_LASTING];
	}
	vec_sort(all, compare_held);
	free(positions);
	free(nodes);
}

static struct held_range held_between(const struct held_vec *all, u64 first_key, u64 last_key)
{
	size_t first = first_key ? vec_upper_bound(all, key, first_key - 1) : 0;
	size_t end = vec_upper_bound(all, key, last_key);

	return (struct held_range){ first < end ? &all->items[first] : NULL, end - first };
}

struct held_range held_by_thread(const struct held_vec *all, u32 tid)
{
	return held_between(all, held_key(tid, 0), held_key(tid, UINT32_MAX));
}

struct held_range held_by_frame(const struct held_vec *all, u32 tid, u32 number)
{
	return held_between(all, held_key(tid, number), held_key(tid, number));
}
