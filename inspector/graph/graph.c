/* Questions to the graph. */
#include "inspector/graph/graph.h"
#include "inspector/base/bigmem.h"
#include "inspector/heap/scan.h"

bool wide_alloc(struct wide_array *array, u64 count, u64 most, struct error *err)
{
	array->low = big_alloc(count, sizeof(*array->low), err);
	if (!array->low || most <= UINT32_MAX)
		return array->low;
	array->high = big_alloc(count, sizeof(*array->high), err);
	return array->high;
}

void wide_free(struct wide_array *array)
{
	big_free(array->low);
	big_free(array->high);
}

u64 wide_counts_to_starts(const struct wide_array *array, u64 count)
{
	u64 total = 0;

	for (u64 i = 0; i < count; i++) {
		u64 length = wide_get(array, i);

		wide_set(array, i, total);
		total += length;
	}
	return total;
}

struct edge_search {
	u64 target, offset;
	bool found;
};

static __always_inline void match_edge(void *context, u64 target, u64 offset, u32 slot)
{
	struct edge_search *search = context;

	if (unlikely(target == search->target) && !search->found) {
		search->offset = offset;
		search->found = true;
	}
}

void graph_edge_name(struct heap *heap, u32 node, bool with_index, struct strbuf *out)
{
	const struct graph *graph = heap->analysis.graph;
	u32 parent = graph->parent[node];
	struct object from, to;
	struct edge_search search;
	struct type *type;

	if (!node_is_object(graph, parent)) {
		strbuf_puts(out, node_root(graph, parent)->name);
		return;
	}
	type = node_type(graph, parent);
	if (graph->slot[node] != SLOT_OTHER && !(with_index && type->elem_size)) {
		type_slot_name(heap, type, type_slot_offset(type, graph->slot[node]), false, out);
		return;
	}
	node_object(graph, parent, &from);
	node_object(graph, node, &to);
	search = (struct edge_search){ to.address, NO_SLOT };
	scan_object(heap, &from, match_edge, &search);
	object_ref_name(heap, &from, to.address, search.offset, with_index, out);
}
