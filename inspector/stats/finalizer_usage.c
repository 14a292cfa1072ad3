#include "inspector/stats/finalizer_usage.h"

static int compare_rows(const void *a, const void *b)
{
	const struct finalizer_row *x = a, *y = b;

	if (x->pending != y->pending)
		return COMPARE(y->pending, x->pending);
	return x->registered != y->registered ? COMPARE(y->registered, x->registered)
					      : strcmp(x->name, y->name);
}

void count_finalizable(struct heap *heap, const struct finalizers *queues,
		       struct finalizer_rows *found)
{
	size_t nr_types = heap->types.list.len;
	struct finalizer_row *rows = xcalloc(nr_types, sizeof(*rows));
	struct object object;

	vec_for_each(address, &queues->pending)
		if (object_at(heap, *address, &object))
			rows[object.type->id].pending++;
	vec_for_each(address, &queues->registered)
		if (object_at(heap, *address, &object))
			rows[object.type->id].registered++;
	for (size_t id = 0; id < nr_types; id++) {
		if (rows[id].pending || rows[id].registered) {
			rows[id].name = type_name(heap, heap->types.list.items[id]);
			vec_push(found, rows[id]);
		}
	}
	vec_sort(found, compare_rows);
	free(rows);
}

u64 retained_by_queue(const struct heap *heap)
{
	u64 bytes = 0;

	for (size_t i = 0; i < heap->roots.list.len; i++)
		if (heap->roots.list.items[i].kind == ROOT_FINALIZER)
			bytes += node_retained(heap, i + 1);
	return bytes;
}
