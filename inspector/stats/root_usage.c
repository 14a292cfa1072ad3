#include "inspector/stats/root_usage.h"

static int compare_rows(const void *a, const void *b)
{
	const struct root_row *x = a, *y = b;

	return x->retained != y->retained ? COMPARE(y->retained, x->retained)
					  : COMPARE(x->root, y->root);
}

int heap_root_usage(struct heap *heap, bool with_native, struct root_usage *usage,
		    struct error *err)
{
	int ret = heap_dominators(heap, err);
	u32 *holds;

	if (ret)
		return ret;
	usage->live = with_native ? heap->analysis.graph->live_bytes
				  : heap->analysis.graph->managed_bytes;
	*usage = (struct root_usage){ usage->live, usage->live };
	holds = xcalloc(heap->roots.list.len, sizeof(*holds));
	vec_for_each(hold, &heap->roots.holds)
		holds[hold->root] += !(hold->flags & HOLD_WEAK);
	vec_reserve(&usage->rows, heap->roots.list.len);
	for (size_t i = 0; i < heap->roots.list.len; i++) {
		struct root_row row = { node_retained(heap, i + 1), holds[i],
					&heap->roots.list.items[i] };

		row.retained -= with_native ? 0 : node_native(heap, i + 1);
		usage->shared -= row.retained;
		if (row.holds && (with_native || !(row.root->flags & ROOT_NATIVE)))
			vec_push(&usage->rows, row);
	}
	vec_sort(&usage->rows, compare_rows);
	free(holds);
	return 0;
}
