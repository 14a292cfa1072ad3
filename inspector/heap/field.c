/* From the name of a field to its offset, and back. */
#include "inspector/heap/scan.h"

#define MAX_STRUCT_DEPTH 32

u32 field_size(const struct type *type, enum field_kind kind)
{
	switch (kind) {
	case FIELD_REF:
		return ref_size(type->runtime->encoding.refs);
	case FIELD_BOOL:
	case FIELD_S8:
	case FIELD_U8:
		return 1;
	case FIELD_CHAR:
	case FIELD_S16:
	case FIELD_U16:
		return 2;
	case FIELD_S32:
	case FIELD_U32:
	case FIELD_FLOAT:
		return 4;
	case FIELD_S64:
	case FIELD_U64:
	case FIELD_DOUBLE:
	case FIELD_POINTER:
		return 8;
	default:
		return 0;
	}
}

static const struct field *field_named(struct heap *heap, struct type *type, const char *name,
				       size_t len)
{
	for (struct type *owner = type_detail(heap, type); owner; owner = owner->parent)
		vec_for_each(field, &type->fields)
			if (field->owner == owner && !strncmp(field->name, name, len) &&
			    !field->name[len])
				return field;
	return NULL;
}

/* Go on from the struct in @field along @path. */
static bool descend(struct heap *heap, const char *path, struct field *field)
{
	u32 base = field->offset;
	struct type *type = field->type;

	if (field->kind != FIELD_STRUCT || !type || !type_find_field(heap, type, path, field))
		return false;
	field->offset += base - type->value_offset;
	return true;
}

bool type_find_field(struct heap *heap, struct type *type, const char *path, struct field *field)
{
	size_t len = strcspn(path, ".");
	const struct field *found = field_named(heap, type, path, len);

	if (!found)
		return false;
	*field = *found;
	return !path[len] || descend(heap, path + len + 1, field);
}

bool type_find_element_field(struct heap *heap, struct type *type, const char *path,
			     struct field *field)
{
	*field = type_detail(heap, type)->element;
	field->offset = 0;
	return type->elem_size && (!*path || descend(heap, path, field));
}

/* The field that begins at @offset, preferring a reference, or else the struct around it. */
static const struct field *field_at(struct heap *heap, struct type *type, u64 offset)
{
	const struct field *best = NULL;

	vec_for_each(field, &type_detail(heap, type)->fields) {
		if (field->offset > offset)
			break;
		if (field->offset == offset && field->kind == FIELD_REF)
			return field;
		best = field->offset == offset || field->kind == FIELD_STRUCT ? field : NULL;
	}
	return best;
}

/* The struct that @field stores inline, or NULL. */
static struct type *inline_struct(struct heap *heap, const struct field *field)
{
	return field->kind == FIELD_STRUCT && field->type ? type_detail(heap, field->type) : NULL;
}

struct edge type_edge(struct heap *heap, struct type *type, u64 offset)
{
	struct edge edge = { EDGE_FIELD, type };
	struct strbuf name = {};

	if (type->elem_size && offset >= type->elem_offset) {
		offset -= type->elem_offset;
		edge = (struct edge){ EDGE_ELEMENT, type, .has_index = true,
				      .index = offset / type->elem_stride };
		offset %= type->elem_stride;
		type = inline_struct(heap, &type_detail(heap, type)->element);
	}
	for (int depth = 0; type && depth < MAX_STRUCT_DEPTH; depth++) {
		bool inside = depth || edge.kind == EDGE_ELEMENT;
		u64 at = offset + (inside ? type->value_offset : 0);
		const struct field *field = field_at(heap, type, at);

		if (!field)
			break;
		if (!inside)
			edge.declarer = field->owner;
		strbuf_puts(&name, depth ? "." : "");
		strbuf_puts(&name, field->name);
		offset = at - field->offset;
		type = inline_struct(heap, field);
	}
	edge.name = heap_keep_name(heap, &name);
	edge.offset = offset;
	return edge;
}

u64 type_slot_offset(const struct type *type, u32 slot)
{
	if (type->flags & TYPE_CHUNK)
		return slot * sizeof(u64);
	for (u32 i = 0; i < type->nr_refs + type->nr_elem_refs; i++) {
		bool fixed = i < type->nr_refs;
		const struct ref_run *run =
			fixed ? &type->refs[i] : &type->elem_refs[i - type->nr_refs];

		if (slot < run->count)
			return (fixed ? 0 : type->elem_offset) + run->offset +
			       (u64)slot * ref_size(type->runtime->encoding.refs);
		slot -= run->count;
	}
	return NO_SLOT;
}
