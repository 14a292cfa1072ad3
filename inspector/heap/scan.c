/* References outside the hot path: hidden edges, claimed slots, and their names. */
#include "inspector/heap/scan.h"

struct relay {
	const struct heap *heap;
	u64 address;
	bool has_claims;
	slot_visitor *visit;
	void *context;
};

static bool is_claimed(const struct heap *heap, u64 slot)
{
	const struct u64_vec *slots = &heap->roots.claimed_slots;

	return slots->len && bsearch(&slot, slots->items, slots->len, sizeof(slot), compare_u64);
}

static void relay_slot(void *context, u64 target, u64 offset, u32 slot)
{
	const struct relay *relay = context;

	if (!relay->has_claims || offset == NO_SLOT ||
	    !is_claimed(relay->heap, relay->address + offset))
		relay->visit(relay->context, target, offset, slot);
}

static void relay_custom(void *context, u64 target, u64 offset)
{
	if (target)
		relay_slot(context, target, offset, SLOT_OTHER);
}

/* The hidden edges from the object at @pos are the @count from the one returned. */
static const struct hidden_edge *hidden_edges_from(const struct heap *heap, u64 pos, size_t *count)
{
	const u64 *hidden = hashmap_find(&heap->roots.hidden, pos);
	size_t first = hidden ? *hidden & ~HIDDEN_CLAIMED : 0;

	*count = first ? vec_upper_bound(&heap->roots.hidden_edges, from, pos) - (first - 1) : 0;
	return first ? &heap->roots.hidden_edges.items[first - 1] : NULL;
}

void scan_rare(const struct heap *heap, const struct object *object, slot_visitor *visit,
	       void *context)
{
	const u64 *hidden = hashmap_find(&heap->roots.hidden, object->pos);
	struct relay relay = { heap, object->address, hidden && (*hidden & HIDDEN_CLAIMED), visit,
			       context };
	const struct hidden_edge *edges;
	size_t count;

	scan_layout(object, relay_slot, &relay);
	if (object->type->flags & TYPE_CUSTOM_REFS)
		object->type->runtime->ops->object_refs(heap, object, relay_custom, &relay);
	edges = hidden_edges_from(heap, object->pos, &count);
	for (size_t i = 0; i < count; i++)
		visit(context, map_address(heap->map, edges[i].to), NO_SLOT, SLOT_OTHER);
}

struct plain_visitor {
	ref_visitor *visit;
	void *context;
};

static __always_inline void visit_plainly(void *context, u64 target, u64 offset, u32 slot)
{
	const struct plain_visitor *plain = context;

	plain->visit(plain->context, target, offset);
}

void object_for_each_ref(const struct heap *heap, const struct object *object, ref_visitor *visit,
			 void *context)
{
	scan_object(heap, object, visit_plainly, &(struct plain_visitor){ visit, context });
}

const struct hidden_edge *hidden_edge(const struct heap *heap, u64 from, u64 to)
{
	size_t count;
	const struct hidden_edge *edges = hidden_edges_from(heap, from, &count);
	size_t i = to ? upper_bound(edges, count, sizeof(*edges), offsetof(struct hidden_edge, to),
				    to - 1)
		      : 0;

	return i < count && edges[i].to == to ? &edges[i] : NULL;
}

const struct edge_label *hidden_label(const struct heap *heap, u64 from, u64 to)
{
	const struct hidden_edge *edge = hidden_edge(heap, from, to);

	return edge ? &heap->roots.labels.items[edge->label] : NULL;
}

struct edge object_edge(struct heap *heap, const struct object *object, u64 target, u64 offset)
{
	const struct edge_label *label;

	if (offset != NO_SLOT)
		return type_edge(heap, object->type, offset);
	label = hidden_label(heap, object->pos, map_pos(heap->map, target));
	if (label)
		return label->edge;
	return (struct edge){ target == object->type->keeps ? EDGE_TYPE : EDGE_UNKNOWN,
			      .name = "" };
}
