/*
 * The names of types whose method tables are lost, and of their fields. A module's map of its
 * definitions is made when it is loaded, so it often outlasts the tables that it points to.
 */
#include "plugins/runtimes/coreclr/program/program.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define MAX_ROWS (1u << 23)
/*
 * A shape with no objects of its own, such as a struct or a parent, has this plus its index as key.
 */
#define SHAPE_KEY BIT(60)

void salvage_list_definitions(struct clr *clr)
{
	u64 rows_left = MAX_ROWS;

	clr_list_modules(clr);
	vec_for_each(each, &clr->modules) {
		struct clr_module *module = *each;
		const struct metadata *md = clr_try_metadata(clr, module);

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

static void tell_of_guesses(struct clr *clr)
{
	if (clr->salvage->matcher.nr_inferred && !(clr->heap->lacks & LACKS_NAMES))
		heap_lacks(
			clr->heap, LACKS_ANY | LACKS_NAMES,
			"the truncated dump lacks the names of some types and static fields; they are inferred from the classes in the .dll files that fit the objects best");
}

/* The first call after the walk matches all types. */
static struct matcher *matcher_of(struct clr *clr)
{
	struct clr_salvage *salvage = clr->salvage;

	if (salvage->matcher.shapes.clr || !clr->heap->stages.done[STAGE_WALKED])
		return &salvage->matcher;
	match_all(&salvage->matcher, clr);
	tell_of_guesses(clr);
	if (salvage->nr_missing_files && salvage->nr_lost_objects)
		target_warn(
			clr->target,
			"%s of the program's .dll files were not found; put them under --sysroot to get the names of more types",
			format_count(salvage->nr_missing_files).text);
	return &salvage->matcher;
}

/* The shape that has the layout of @type, or NULL. */
static struct shape *shape_of_type(struct clr *clr, const struct type *type)
{
	const struct matcher *m = matcher_of(clr);
	const struct seen_type *seen = seen_type(m, type);

	if (type->key - SHAPE_KEY < m->shapes.list.len)
		return m->shapes.list.items[type->key - SHAPE_KEY];
	return seen && seen->has_layout ? seen->shape : NULL;
}

static struct type *type_of_shape(struct heap *heap, const struct shape *shape)
{
	return heap_type(heap, SHAPE_KEY + shape->index);
}

bool salvage_describe_shape(struct heap *heap, struct type *type)
{
	const struct shapes *shapes = &clr_of(heap)->salvage->matcher.shapes;
	u64 index = type->key - SHAPE_KEY;

	if (index >= shapes->list.len)
		return false;
	type->base_size = shape_base_size(shapes->list.items[index]);
	return true;
}

void salvage_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	struct clr *clr = clr_of(heap);
	struct shape *shape = shape_of_type(clr, type);
	const struct seen_type *seen = seen_type(matcher_of(clr), type);
	struct table table;

	if (type->key == clr->free_table || table_read(clr, type->key, &table))
		clr_type_name(clr, type->key, name);
	else if (shape || type->flags & TYPE_STRING)
		strbuf_puts(name, shape ? shape->name : "System.String");
	else if (seen && seen->hint)
		strbuf_printf(name, "(lost type, perhaps %s)", seen->hint->name);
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
	struct shape *shape = shape_of_type(clr, type);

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
	struct shape *shape = shape_of_type(clr_of(heap), type);
	const struct assembly *assembly = shape ? shape->assembly : NULL;

	return assembly ? assembly->is_programs : clr_type_is_programs(heap, type);
}

static u32 add_static_root(struct heap *heap, const struct static_slot *slot)
{
	struct strbuf name = {};
	u32 root;

	if (!slot->name)
		return heap_add_root(heap, &(struct root){ "a static field whose name is lost",
							   ROOT_RUNTIME, ROOT_NAME_HAS_KIND });
	metadata_add_field_name(&name, slot->name);
	root = heap_add_static(heap,
			       &(struct edge){ EDGE_STATIC, type_of_shape(heap, slot->declarer),
					       .name = strbuf_text(&name) },
			       0);
	strbuf_free(&name);
	return root;
}

void salvage_hold_statics(struct heap *heap, const struct u64_vec *claimed)
{
	struct matcher *m = matcher_of(clr_of(heap));

	vec_for_each(slot, &m->statics) {
		size_t after =
			upper_bound(claimed->items, claimed->len, sizeof(u64), 0, slot->address);

		if (!slot->seen || (after && claimed->items[after - 1] == slot->address))
			continue;
		m->nr_inferred += slot->name != NULL;
		heap_add_hold(heap, add_static_root(heap, slot), slot->target, slot->address, 0);
	}
	tell_of_guesses(clr_of(heap));
}
