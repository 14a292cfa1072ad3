/*
 * In a truncated dump, a large table's array is often missing while the collection object and many
 * entries remain. The collection's count then identifies it as their likely holder.
 */
#include "inspector/diagnosis/evidence.h"
#include "inspector/heap/scan.h"
#include "inspector/heap/view.h"

/* It had at least as many entries as are left, and no more than this many times as many. */
#define MAX_LOSS 100

struct referrer {
	const struct object *target;
	u64 offset;
	bool found;
};

static void note_dangling(void *context, u64 address, u64 offset)
{
	struct referrer *r = context;
	struct object object;

	r->found |=
		offset != NO_SLOT && !object_at(r->target->type->runtime->heap, address, &object);
}

/* The one collection that has lost a part and had about @left entries or more. Returns its count, or 0. */
static u64 find_emptied(struct heap *heap, u64 left, struct object *emptied)
{
	struct object object;
	u64 found = 0, count;

	for_each_object(object, heap, ALL_OBJECTS) {
		const struct view_ops *view = view_find(heap, object.type);
		struct referrer parts = { &object };

		if (!view || !view->noun)
			continue;
		object_for_each_ref(heap, &object, note_dangling, &parts);
		if (!parts.found || !view_count(heap, view, &object, &count) || count < left ||
		    count / MAX_LOSS > left)
			continue;
		if (found)
			return 0;
		found = count;
		*emptied = object;
	}
	return found;
}

static void note_referrer(void *context, u64 address, u64 offset)
{
	struct referrer *r = context;

	if (address == r->target->address) {
		r->offset = offset;
		r->found = true;
	}
}

/* The static or field that has @collection, or NULL. It need not be in the graph. */
static const char *name_of_holder(struct heap *heap, const struct object *collection)
{
	struct object object;

	vec_for_each(hold, &heap->roots.holds)
		if (hold->pos == collection->pos &&
		    heap->roots.list.items[hold->root].kind == ROOT_STATIC)
			return heap->roots.list.items[hold->root].name;
	for_each_object(object, heap, ALL_OBJECTS) {
		struct referrer r = { collection };
		const struct edge_label *label;
		struct edge edge;

		object_for_each_ref(heap, &object, note_referrer, &r);
		if (!r.found)
			continue;
		label = r.offset == NO_SLOT ? hidden_label(heap, object.pos, collection->pos)
					    : NULL;
		if (label && edge_is_static(&label->edge))
			return qualified_edge(heap, NULL, &label->edge);
		if (r.offset != NO_SLOT && type_is_programs(heap, object.type)) {
			edge = type_edge(heap, object.type, r.offset);
			return qualified_edge(heap, object.type, &edge);
		}
	}
	return NULL;
}

const char *guess_lost_holder(struct dossier *d)
{
	struct heap *heap = d->table->heap;
	struct object collection;
	u64 count = count_of(d) < MANY_OBJECTS ? 0 : find_emptied(heap, count_of(d), &collection);

	if (!count)
		return NULL;
	return suspect_text(
		d->suspect,
		"The holder may be the %s %s: it had %s entries, and its storage was cut off.",
		view_find(heap, collection.type)->noun,
		name_of_holder(heap, &collection)
			?: suspect_text(d->suspect, "at %s",
					format_address(collection.address).text),
		format_count(count).text);
}
