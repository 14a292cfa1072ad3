/*
 * The one loop over an object's references. It is inlined with its visitor, once for each encoding,
 * so an ordinary object costs no call.
 */
#ifndef HEAP_SCAN_H
#define HEAP_SCAN_H

#include "inspector/heap/map.h"

/* @slot counts the references of the layout, those of an element last; or it is SLOT_OTHER. */
typedef void slot_visitor(void *context, u64 target, u64 offset, u32 slot);

static __always_inline u32 scan_runs(const struct encoding *encoding, enum ref_encoding refs,
				     const u8 *data, u64 base, const struct ref_run *run,
				     u32 nr_runs, u32 slot, slot_visitor *visit, void *context)
{
	for (const struct ref_run *end = run + nr_runs; run != end; run++) {
		u64 offset = base + run->offset;

		for (u32 left = run->count; left; left--, slot++, offset += ref_size(refs)) {
			u64 target = ref_decode(encoding, refs, data + offset);

			if (target && !ref_is_integer(refs, target))
				visit(context, target, offset, slot);
		}
	}
	return slot;
}

static __always_inline void scan_layout_as(const struct encoding *encoding, enum ref_encoding refs,
					   const struct object *object, slot_visitor *visit,
					   void *context)
{
	const struct type *type = object->type;
	u32 slot = scan_runs(encoding, refs, object->data, 0, type->refs, type->nr_refs, 0, visit,
			     context);

	if (!type->nr_elem_refs)
		return;
	for (u64 i = 0; i < object->length; i++)
		scan_runs(encoding, refs, object->data, element_offset(type, i), type->elem_refs,
			  type->nr_elem_refs, slot, visit, context);
}

/* Only the references that the type's layout lists. */
static __always_inline void scan_layout(const struct object *object, slot_visitor *visit,
					void *context)
{
	const struct encoding *encoding = &object->type->runtime->encoding;

	if (likely(encoding->refs == REF_WIDE))
		scan_layout_as(encoding, REF_WIDE, object, visit, context);
	else if (encoding->refs == REF_NARROW)
		scan_layout_as(encoding, REF_NARROW, object, visit, context);
	else if (encoding->refs == REF_TAGGED)
		scan_layout_as(encoding, REF_TAGGED, object, visit, context);
	else if (encoding->refs == REF_BIG64)
		scan_layout_as(encoding, REF_BIG64, object, visit, context);
	else if (encoding->refs == REF_BARRIER64)
		scan_layout_as(encoding, REF_BARRIER64, object, visit, context);
	else
		scan_layout_as(encoding, encoding->refs == REF_BIG32 ? REF_BIG32 : REF_BARRIER32,
			       object, visit, context);
}

void scan_rare(const struct heap *heap, const struct object *object, slot_visitor *visit,
	       void *context);

/* What object_for_each_ref() promises. */
static __always_inline void scan_object(const struct heap *heap, const struct object *object,
					slot_visitor *visit, void *context)
{
	const struct type *type = object->type;

	if (unlikely(type->flags & (TYPE_CUSTOM_REFS | TYPE_HAS_HIDDEN)) &&
	    ((type->flags & TYPE_CUSTOM_REFS) || hashmap_find(&heap->roots.hidden, object->pos))) {
		struct object copy = *object; /* so that @object can stay in registers */

		scan_rare(heap, &copy, visit, context);
	} else {
		scan_layout(object, visit, context);
	}
	if (unlikely(type->keeps))
		visit(context, type->keeps, NO_SLOT, SLOT_OTHER);
}

typedef void source_visitor(void *context, const struct object *object);

/* @begin, unless NULL, is told of each object before its references. */
static __always_inline void scan_objects(struct object_iter iter, source_visitor *begin,
					 slot_visitor *visit, void *context)
{
	struct object object;

	while (map_next(&iter, &object)) {
		if (begin)
			begin(context, &object);
		scan_object(iter.heap, &object, visit, context);
	}
}

#define scan_slice(heap, slice, filter, ...) \
	scan_objects(objects_in_slices(heap, slice, (slice) + 1, filter), __VA_ARGS__)

/* The first hidden edge between the objects at two positions, and its label; or NULL. */
const struct hidden_edge *hidden_edge(const struct heap *heap, u64 from, u64 to);
const struct edge_label *hidden_label(const struct heap *heap, u64 from, u64 to);

/* The offset of @slot in an instance of @type, or in its first element. A chunk's words are its slots. */
u64 type_slot_offset(const struct type *type, u32 slot);

#endif
