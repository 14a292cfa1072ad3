#include "inspector/base/largest.h"

/* Put @item in place of heap[at], and move it down until no lighter item is below it. */
static void sift_down(struct weighted *heap, size_t len, size_t at, struct weighted item)
{
	for (size_t child; (child = 2 * at + 1) < len; at = child) {
		child += child + 1 < len && is_heavier(heap[child], heap[child + 1]);
		if (!is_heavier(item, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = item;
}

/* The items are a plain list until there are @limit of them, and then a heap, lightest on top. */
void largest_offer(struct largest *largest, struct weighted item)
{
	if (largest->kept.len < largest->limit) {
		vec_push(&largest->kept, item);
		if (largest->kept.len < largest->limit)
			return;
		for (size_t at = largest->limit / 2; at--;)
			sift_down(largest->kept.items, largest->limit, at, largest->kept.items[at]);
	} else if (largest->limit && is_heavier(item, largest->kept.items[0])) {
		sift_down(largest->kept.items, largest->limit, 0, item);
	}
	largest->least_weight = largest->limit ? largest->kept.items[0].weight : UINT64_MAX;
}

static int compare_weighted(const void *left, const void *right)
{
	const struct weighted *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->id, b->id);
}

void largest_sort(struct largest *largest)
{
	vec_sort(&largest->kept, compare_weighted);
}
