#include "inspector/stats/root_usage.h"

static int compare_rows(const void *a, const void *b)
{
	const struct root_row *x = a, *y = b;

	return x->retained != y->retained ? COMPARE(y->retained, x->retained)
					  : COMPARE(x->root, y->root);
}

int heap_root_usage(struct heap *heap, struct root_usage *usage, struct error *err)
{
	int ret = heap_dominators(heap, err);
	u32 *holds;

	if (ret)
		return ret;
	*usage = (struct root_usage){ heap->analysis.graph->live_bytes,
				      heap->analysis.graph->live_bytes };
	holds = xcalloc(heap->roots.list.len, sizeof(*holds));
	vec_for_each(hold, &heap->roots.holds)
		holds[hold->root] += !(hold->flags & HOLD_WEAK);
	vec_reserve(&usage->rows, heap->roots.list.len);
	for (size_t i = 0; i < heap->roots.list.len; i++) {
		struct root_row row = { node_retained(heap, i + 1), holds[i],
					&heap->roots.list.items[i] };

		usage->shared -= row.retained;
		if (row.holds)
			vec_push(&usage->rows, row);
	}
	vec_sort(&usage->rows, compare_rows);
	free(holds);
	return 0;
}
