#include "inspector/heap/view.h"

#include "inspector/heap/heap.h"
#include "inspector/heap/type_names.h"

/* How many ancestors of a type are searched for a view. */
#define MAX_DERIVATION 16
#define MAX_WRAPPERS   8

static const struct view_ops *search_views(struct heap *heap, struct type *type)
{
	for (int i = 0; type && i < MAX_DERIVATION; i++) {
		const char *name = type_name(heap, type);

		registry_for_each(view, view_ops) {
			if (name_matches(name, view->type))
				return view;
		}
		type = type_detail(heap, type)->parent;
	}
	return NULL;
}

const struct view_ops *view_find(struct heap *heap, struct type *type)
{
	if (!type)
		return NULL;
	if (!type->view_known)
		type->view = search_views(heap, type);
	type->view_known = true;
	return type->view;
}

struct counting_walk {
	struct view_walk walk;
	u64 count;
};

static bool count_entry(struct view_walk *walk, const struct entry *entry)
{
	container_of(walk, struct counting_walk, walk)->count++;
	return true;
}

static bool count_by_walking(struct heap *heap, const struct view_ops *view,
			     const struct object *object, u64 *count)
{
	struct counting_walk counting = { { heap, count_entry } };

	if (!view->walk || !view->walk(&counting.walk, object))
		return false;
	*count = counting.count;
	return true;
}

bool view_count(struct heap *heap, const struct view_ops *view, const struct object *object,
		u64 *count)
{
	s64 used, unused = 0;

	if (view->count_entries)
		return view->count_entries(heap, object, count);
	if (!view->count)
		return count_by_walking(heap, view, object, count);
	if (!object_get_number(heap, object, view->count, &used) ||
	    (view->unused && !object_get_number(heap, object, view->unused, &unused)))
		return false;
	*count = (u64)used - unused;
	return unused >= 0 && used >= unused;
}

bool view_capacity(struct heap *heap, const struct view_ops *view, const struct object *object,
		   u64 *capacity)
{
	struct object array;
	struct slot slot;

	if (!view->storage || !slot_of_field(heap, object, view->storage, &slot))
		return false;
	*capacity = slot_get_object(heap, &slot, &array) ? array.length : 0;
	return true;
}

/* Is @field the field @outer, or one within that inline struct? */
static bool lies_in(const char *field, const char *outer)
{
	return outer && starts_with(field, outer) &&
	       (!field[strlen(outer)] || field[strlen(outer)] == '.');
}

const char *view_entry_step(const struct view_ops *view, const char *field)
{
	if (lies_in(field, view->key))
		return "[].key";
	return lies_in(field, view->target) ? "[].target" : "[]";
}

bool view_has_part(const struct view_ops *view, const char *field)
{
	for (const char *part = view->parts; part && *part; part += strspn(part, " ")) {
		size_t len = strcspn(part, " ");

		if (!strncmp(part, field, len) && !field[len])
			return true;
		part += len;
	}
	return false;
}

/* Replace @object with the collection within it, and return the view of that. */
static const struct view_ops *unwrap(struct heap *heap, struct object *object)
{
	for (int i = 0; i < MAX_WRAPPERS; i++) {
		const struct view_ops *view = view_find(heap, object->type);
		struct object wrapper = *object;

		if (!view || view->count_entries != count_wrapped)
			return view;
		if (!object_get_object(heap, &wrapper, view->parts, object))
			break;
	}
	return NULL;
}

bool walk_wrapped(struct view_walk *walk, const struct object *wrapper)
{
	struct object inner = *wrapper;
	const struct view_ops *view = unwrap(walk->heap, &inner);

	return view && view->walk && view->walk(walk, &inner);
}

bool count_wrapped(struct heap *heap, const struct object *wrapper, u64 *count)
{
	struct object inner = *wrapper;
	const struct view_ops *view = unwrap(heap, &inner);

	return view && view_count(heap, view, &inner, count);
}

bool count_quickly(struct heap *heap, const struct object *object, u64 *count)
{
	struct object inner = *object;
	const struct view_ops *view = unwrap(heap, &inner);

	*count = object->length;
	if (!view)
		return object->type->elem_size && !(object->type->flags & TYPE_STRING);
	return view->noun && (view->count || view->count_entries) &&
	       view_count(heap, view, &inner, count);
}

bool slot_of_field(struct heap *heap, const struct object *object, const char *path,
		   struct slot *slot)
{
	struct field field;

	if (!type_find_field(heap, object->type, path, &field))
		return false;
	*slot = (struct slot){ *object, field.offset, field.kind, field.type };
	return true;
}

bool slot_of_element(struct heap *heap, const struct object *array, u64 index, const char *path,
		     struct slot *slot)
{
	struct field field;

	if (index >= array->length || !type_find_element_field(heap, array->type, path, &field))
		return false;
	*slot = (struct slot){ *array, element_offset(array->type, index) + field.offset,
			       field.kind, field.type };
	return true;
}

bool slot_get_number(const struct heap *heap, const struct slot *slot, s64 *value)
{
	return slot->object.type &&
	       object_read(heap, &slot->object, slot->offset, slot->kind, (u64 *)value);
}

bool slot_get_immediate(const struct heap *heap, const struct slot *slot, s64 *value)
{
	s64 bits;

	if (slot->kind != FIELD_REF || !slot_get_number(heap, slot, &bits) ||
	    !ref_is_integer(slot->object.type->runtime->encoding.refs, bits))
		return false;
	*value = bits >> 1;
	return true;
}

bool slot_get_object(const struct heap *heap, const struct slot *slot, struct object *object)
{
	u64 address;

	return slot->kind == FIELD_REF &&
	       object_read(heap, &slot->object, slot->offset, FIELD_REF, &address) && address &&
	       object_at(heap, address, object);
}

bool walk_elements(struct view_walk *walk, const struct object *array, const char *path, u64 first,
		   u64 count)
{
	struct entry entry = {};

	if (count > array->length)
		return false;
	for (u64 i = 0; i < count; i++) {
		if (!slot_of_element(walk->heap, array, (first + i) % array->length, path,
				     &entry.value))
			return false;
		if (!walk->visit(walk, &entry))
			break;
	}
	return true;
}
