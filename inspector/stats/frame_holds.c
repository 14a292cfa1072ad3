#include "inspector/stats/frame_holds.h"

static u32 is_guessed(const struct held *held)
{
	return held->root->flags & ROOT_CONSERVATIVE;
}

static int compare_held(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(is_guessed(a), is_guessed(b)) ?:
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

		if (root->kind == ROOT_STACK && root->tid)
			vec_push(all,
				 (struct held){ held_key(root->tid, root->frame), hold, root });
	}
	vec_sort(all, compare_held);
	vec_for_each(held, all)
		if (!kept || !is_repeat(&all->items[kept - 1], held))
			all->items[kept++] = *held;
	all->len = kept;
}

struct held_range held_by_frame(const struct held_vec *all, u32 tid, u32 number)
{
	u64 key = held_key(tid, number);
	size_t first = key ? vec_upper_bound(all, key, key - 1) : 0;
	size_t end = vec_upper_bound(all, key, key);

	return (struct held_range){ first < end ? &all->items[first] : NULL, end - first };
}
