/* Layouts, names and fields, from method tables. */
#include <stdio.h>

#include "plugins/runtimes/tenure/tenure.h"

#define MAX_NAME 1024

static bool in_tables(const struct heap *heap, u64 address, u64 size)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	return address >= d->tables_start && address <= d->tables_end &&
	       size <= d->tables_end - address;
}

static struct cursor fields_of(const struct heap *heap, const struct tnd_table *table)
{
	return target_dumped(heap->target, table->fields,
			     (u64)table->field_count * sizeof(struct tnd_field));
}

static bool has_sound_sizes(const struct tnd_table *table)
{
	switch (table->kind) {
	case TND_CLASS:
		return table->component_size ||
		       (table->base_size >= 16 && table->base_size % 8 == 0);
	case TND_STRUCT:
	case TND_INTERFACE:
		return !table->component_size;
	case TND_ARRAY:
		return table->base_size == TND_ELEMENTS_OFFSET && table->component_size;
	case TND_STRING:
		return table->base_size == TND_TEXT_OFFSET + 2 && table->component_size == 2;
	case TND_HOLE:
		return table->base_size == 8 + table->component_size && table->component_size <= 8;
	default:
		return false;
	}
}

static bool read_table(struct heap *heap, u64 address, struct tnd_table *table)
{
	u64 fields_size;

	if (address % sizeof(u64) || !in_tables(heap, address, sizeof(*table)) ||
	    !target_read(heap->target, address, table, sizeof(*table)))
		return false;
	fields_size = (u64)table->field_count * sizeof(struct tnd_field);
	return has_sound_sizes(table) && in_tables(heap, table->name, 1) &&
	       (!fields_size || (in_tables(heap, table->fields, fields_size) &&
				 fields_of(heap, table).len == fields_size));
}

/* Fails if a reference lies outside @size bytes. */
static bool list_refs(struct heap *heap, const struct tnd_table *table, u32 size,
		      const struct ref_run **result, u32 *count)
{
	struct cursor fields = fields_of(heap, table);
	VEC(struct ref_run) runs = {};
	struct tnd_field field;
	bool sound = true;

	while (cursor_read(&fields, &field, sizeof(field))) {
		if (field.kind != TND_REF)
			continue;
		sound &= field.offset % 8 == 0 && (u64)field.offset + 8 <= size;
		if (runs.len && vec_last(&runs).offset + vec_last(&runs).count * 8 == field.offset)
			vec_last(&runs).count++;
		else
			vec_push(&runs, (struct ref_run){ field.offset, 1 });
	}
	if (sound && runs.len) {
		*result = arena_copy(&heap->arena, runs.items, runs.len * sizeof(*runs.items));
		*count = runs.len;
	}
	vec_free(&runs);
	return sound;
}

/* Read the array method table that describes the elements of a class's tail. */
static bool read_tail(struct heap *heap, const struct tnd_table *class, struct tnd_table *array)
{
	return read_table(heap, class->element, array) && array->kind == TND_ARRAY &&
	       array->component_size == class->component_size;
}

static bool describe_tail(struct heap *heap, struct type *type, const struct tnd_table *table)
{
	struct cursor fields = fields_of(heap, table);
	struct tnd_table array;
	struct tnd_field field;

	type->flags = TYPE_HAS_TAIL;
	type->elem_offset = table->base_size;
	type->length_offset = 0;
	while (cursor_read(&fields, &field, sizeof(field)))
		if (field.kind == TND_LENGTH)
			type->length_offset = field.offset;
	return type->length_offset >= TND_LENGTH_OFFSET && read_tail(heap, table, &array) &&
	       list_refs(heap, &array, array.component_size, &type->elem_refs, &type->nr_elem_refs);
}

bool tenure_describe_type(struct heap *heap, struct type *type)
{
	struct tnd_table table;

	if (!read_table(heap, type->key, &table))
		return false;
	type->private = arena_copy(&heap->arena, &table, sizeof(table));
	type->base_size = MAX(table.base_size, 8u);
	type->elem_size = table.component_size;
	if (table.component_size) {
		type->length_offset = TND_LENGTH_OFFSET;
		type->elem_offset =
			table.kind == TND_STRING ? TND_TEXT_OFFSET : TND_ELEMENTS_OFFSET;
	}
	switch (table.kind) {
	case TND_HOLE:
		type->flags = TYPE_FREE;
		return true;
	case TND_STRING:
		type->flags = TYPE_STRING;
		return true;
	case TND_ARRAY:
		return list_refs(heap, &table, table.component_size, &type->elem_refs,
				 &type->nr_elem_refs);
	default:
		return (!table.component_size || describe_tail(heap, type, &table)) &&
		       list_refs(heap, &table, table.base_size, &type->refs, &type->nr_refs);
	}
}

void tenure_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	const struct tnd_table *table = type->private;
	char text[MAX_NAME];

	if (target_read_string(heap->target, table->name, text, sizeof(text)))
		strbuf_puts(name, text);
	else
		strbuf_printf(name, "<type %#lx>", type->key - descriptor_of(heap)->tables_start);
}

static enum field_kind field_kind(const struct tnd_field *field)
{
	static const enum field_kind kinds[][9] = {
		[TND_REF] = { [8] = FIELD_REF },
		[TND_BOOL] = { [1] = FIELD_BOOL },
		[TND_SIGNED] = { [1] = FIELD_S8,
				 [2] = FIELD_S16,
				 [4] = FIELD_S32,
				 [8] = FIELD_S64 },
		[TND_UNSIGNED] = { [1] = FIELD_U8,
				   [2] = FIELD_U16,
				   [4] = FIELD_U32,
				   [8] = FIELD_U64 },
		[TND_FLOAT] = { [4] = FIELD_FLOAT, [8] = FIELD_DOUBLE },
		[TND_RAW] = { [1] = FIELD_U8,
			      [2] = FIELD_U16,
			      [4] = FIELD_U32,
			      [8] = FIELD_POINTER },
		[TND_LENGTH] = { [4] = FIELD_U32 },
	};

	if (field->kind >= ARRAY_SIZE(kinds) || field->size >= ARRAY_SIZE(kinds[0]))
		return FIELD_UNKNOWN;
	return kinds[field->kind][field->size];
}

/* An element that is one nameless field is a number or a reference; any other is a struct. */
static void detail_element(struct heap *heap, struct type *type, const struct tnd_table *table)
{
	struct cursor fields = fields_of(heap, table);
	struct tnd_field field;
	char name[1];

	if (table->field_count == 1 && cursor_read(&fields, &field, sizeof(field)) &&
	    target_read_string(heap->target, field.name, name, sizeof(name))) {
		type->element.kind = field_kind(&field);
		return;
	}
	type->element.kind = FIELD_STRUCT;
	type->element.type = heap_type(heap, table->element);
}

static void detail_fields(struct heap *heap, struct type *type, const struct tnd_table *table)
{
	const struct tnd_table *parent = type->parent ? type->parent->private : NULL;
	struct cursor fields = fields_of(heap, table);
	struct tnd_field field;

	for (u32 i = 0; cursor_read(&fields, &field, sizeof(field)); i++) {
		char name[MAX_NAME];

		if ((parent && i < parent->field_count) || field.kind == TND_TAIL)
			continue;
		if (!target_read_string(heap->target, field.name, name, sizeof(name)))
			snprintf(name, sizeof(name), "<field %u>", i);
		type_add_field(heap, type, name, field.offset, field_kind(&field), NULL);
	}
}

void tenure_detail_type(struct heap *heap, struct type *type)
{
	const struct tnd_table *table = type->private;
	struct tnd_table array;

	if (type->flags & TYPE_HAS_TAIL && read_tail(heap, table, &array))
		detail_element(heap, type, &array);
	if (table->parent)
		type->parent = heap_type(heap, table->parent);
	if (table->kind == TND_STRING)
		type->element.kind = FIELD_CHAR;
	else if (table->kind == TND_ARRAY)
		detail_element(heap, type, table);
	else
		detail_fields(heap, type, table);
}
