/*
 * The names of types whose method tables are lost, and of their fields. A module's map of its
 * definitions is made when it is loaded, so it often outlasts the tables that it points to.
 */
#include "plugins/runtimes/coreclr/program/program.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define MAX_ROWS (1u << 23)
/* Plus its index, the key of a shape that has no objects of its own, such as a struct or a parent. */
#define SHAPE_KEY BIT(60)

void salvage_list_definitions(struct clr *clr)
{
	u64 rows_left = MAX_ROWS;

	clr_list_modules(clr);
	vec_for_each(each, &clr->modules) {
		struct clr_module *module = *each;
		const struct metadata *md = NULL;

		if (clr_dumped_metadata(clr, module) || clr_find_file(clr, module, false))
			md = clr_metadata(clr, module);
		for (u32 row = 1; md && row <= md->tables[MD_TYPE_DEF].count && rows_left;
		     row++, rows_left--) {
			u64 table =
				clr_resolve_token(clr, module->address, MD_TOKEN(MD_TYPE_DEF, row));
			struct lost_table lost = { module->address, row };

			if (clr_is_lost_data(clr, table))
				*hashmap_pointer_slot(&clr->lost_tables, table) =
					arena_copy(&clr->arena, &lost, sizeof(lost));
		}
	}
}

/* The shape that stands for @key, or NULL. The first call comes after the walk, and matches all types. */
static struct shape *shape_of_key(struct clr *clr, u64 key)
{
	struct clr_salvage *salvage = clr->salvage;

	if (!salvage->shapes.clr && clr->heap->stages.done[STAGE_WALKED]) {
		shapes_init(&salvage->shapes, clr);
		if (match_shapes(&salvage->shapes, &salvage->matched) || !clr->assemblies)
			heap_lacks(
				clr->heap, LACKS_ANY | LACKS_NAMES,
				"the cut took the names of the program's types; any that are shown are of the classes in its .dll files that fit the objects best");
	}
	if (key - SHAPE_KEY < salvage->shapes.list.len)
		return salvage->shapes.list.items[key - SHAPE_KEY];
	return hashmap_pointer(&salvage->matched, key);
}

static struct type *type_of_shape(struct heap *heap, const struct shape *shape)
{
	return heap_type(heap, SHAPE_KEY + shape->index);
}

bool salvage_describe_shape(struct heap *heap, struct type *type)
{
	const struct shapes *shapes = &clr_of(heap)->salvage->shapes;
	u64 index = type->key - SHAPE_KEY;

	if (index >= shapes->list.len)
		return false;
	type->base_size = shape_base_size(shapes->list.items[index]);
	return true;
}

void salvage_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	struct clr *clr = clr_of(heap);
	struct shape *shape = shape_of_key(clr, type->key);
	struct table table;

	if (type->key == clr->free_table || table_read(clr, type->key, &table))
		clr_type_name(clr, type->key, name);
	else if (shape || type->flags & TYPE_STRING)
		strbuf_puts(name, shape ? shape->name : "System.String");
	else
		strbuf_printf(name, "(lost type %#" PRIx64 ")%s", type->key,
			      type->elem_size ? "[]" : "");
}

static struct field field_of_shape(struct heap *heap, const struct shape *shape)
{
	if (shape->kind == SHAPE_STRUCT)
		return (struct field){ .kind = FIELD_STRUCT, .type = type_of_shape(heap, shape) };
	return (struct field){ .kind = shape_is_held(shape) ? FIELD_REF
							    : clr_field_kind(shape->code) };
}

static void detail_by_shape(struct heap *heap, struct type *type, const struct shape *shape)
{
	struct strbuf name = {};

	if (shape->kind == SHAPE_ARRAY)
		type->element = field_of_shape(heap, shape->arguments[0]);
	if (shape->kind == SHAPE_STRUCT)
		type->value_offset = CLR_FIRST_FIELD;
	type->parent = shape->parent ? type_of_shape(heap, shape->parent) : NULL;
	vec_for_each(own, &shape->fields) {
		struct field field = field_of_shape(heap, own->shape);

		name.len = 0;
		metadata_add_field_name(&name, own->name);
		type_add_field(heap, type, strbuf_text(&name), CLR_FIRST_FIELD + own->offset,
			       field.kind, field.type);
	}
	strbuf_free(&name);
}

/* Whether the runtime's own records of a type's fields or elements are left. */
static bool has_details(struct clr *clr, u64 key)
{
	struct reader r = clr_reader(clr);
	struct table table;
	struct field_list fields;

	if (!table_read(clr, key, &table))
		return false;
	if (table_is_array(&table))
		return table_read(clr, table.raw.element, &table) && table.raw.base_size;
	fields = table_fields(&r, clr, &table);
	if (fields.nr_instance)
		field_desc_read(&r, fields.address, fields.nr_instance - 1);
	return !r.failed;
}

void salvage_detail_type(struct heap *heap, struct type *type)
{
	struct clr *clr = clr_of(heap);
	struct shape *shape = shape_of_key(clr, type->key);

	if (shape && !has_details(clr, type->key))
		detail_by_shape(heap, type, shape);
	else
		clr_detail_type(heap, type);
	if (type->flags & TYPE_STRING)
		type->element.kind = FIELD_CHAR;
	else if (type->elem_size == sizeof(u64) && type->nr_elem_refs && !type->element.kind)
		type->element.kind = FIELD_REF;
}

bool salvage_type_is_programs(struct heap *heap, struct type *type)
{
	struct shape *shape = shape_of_key(clr_of(heap), type->key);
	const struct assembly *assembly = shape ? shape->assembly : NULL;

	return assembly ? assembly->is_programs : clr_type_is_programs(heap, type);
}
