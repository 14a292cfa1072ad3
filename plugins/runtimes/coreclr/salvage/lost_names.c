/*
 * The names of types whose method tables are lost, and of their fields. A module's map of its
 * definitions is made when it is loaded, so it often outlasts the tables that it points to.
 */
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define TYPE_HAS_EXPLICIT_LAYOUT 0x10u
#define FIELD_IS_STATIC		 0x10u
#define FIELD_DEF_FLAGS		 0
#define MAX_ROWS		 (1u << 23)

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

void salvage_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	struct clr *clr = clr_of(heap);
	struct table table;

	if (type->key == clr->free_table || table_read(clr, type->key, &table))
		clr_type_name(clr, type->key, name);
	else
		strbuf_printf(name, "(lost %s %#" PRIx64 ")",
			      type->elem_size ? "array type" : "type", type->key);
}

static bool is_reference(struct cursor signature)
{
	u8 code;

	cursor_u8(&signature); /* says that it is a field's */
	while ((code = cursor_u8(&signature)) == ELEMENT_CMOD_REQD || code == ELEMENT_CMOD_OPT)
		signature_token(&signature);
	if (code == ELEMENT_GENERICINST)
		code = cursor_u8(&signature);
	return code == ELEMENT_CLASS || code == ELEMENT_STRING || code == ELEMENT_OBJECT ||
	       code == ELEMENT_SZARRAY || code == ELEMENT_ARRAY;
}

static bool derives_from_object(const struct metadata *md, u32 row)
{
	struct strbuf name = {};
	bool derives = metadata_type_name(md, metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_EXTENDS),
					  &name) &&
		       !strcmp(strbuf_text(&name), "System.Object");

	strbuf_free(&name);
	return derives;
}

/* The rows of the instance fields of TypeDef @row that hold references. */
static void list_references(const struct metadata *md, u32 row, struct u32_vec *fields)
{
	u32 end = md->tables[MD_FIELD].count + 1;

	if (row < md->tables[MD_TYPE_DEF].count)
		end = MIN(end, metadata_cell(md, MD_TYPE_DEF, row + 1, TYPE_DEF_FIELDS));
	for (u32 field = metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_FIELDS); field < end; field++)
		if (!(metadata_cell(md, MD_FIELD, field, FIELD_DEF_FLAGS) & FIELD_IS_STATIC) &&
		    is_reference(metadata_blob(md, MD_FIELD, field, FIELD_DEF_SIGNATURE)))
			vec_push(fields, field);
}

/*
 * The runtime puts a class's references first, in the order of their declarations. That settles
 * their offsets if it inherits no fields and is not generic.
 */
static void add_references(struct clr *clr, struct type *type, const struct table *table)
{
	struct clr_module *module = clr_table_module(clr, type->key);
	const struct metadata *md = module ? clr_metadata(clr, module) : NULL;
	u32 row = table_row(clr, table), rest;
	struct u32_vec fields = {};
	struct strbuf name = {};

	if (!md || type->elem_size || (table_low_flags(table) & TABLE_GENERIC) ||
	    (metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_FLAGS) & TYPE_HAS_EXPLICIT_LAYOUT) ||
	    !derives_from_object(md, row))
		return;
	list_references(md, row, &fields);
	for (u32 i = 0; i < fields.len; i++)
		if (CLR_FIRST_FIELD + (i + 1) * sizeof(u64) > type->base_size - CLR_HEADER_SIZE ||
		    salvage_is_number(clr, type->key, CLR_FIRST_FIELD + i * sizeof(u64)))
			fields.len = 0;
	for (u32 i = 0; i < fields.len; i++) {
		name.len = 0;
		clr_field_name(clr, module, fields.items[i], &name);
		type_add_field(clr->heap, type, strbuf_text(&name),
			       CLR_FIRST_FIELD + i * sizeof(u64), FIELD_REF, NULL);
	}
	/* Two instances must not pass for equal by their references alone. */
	rest = CLR_FIRST_FIELD + fields.len * sizeof(u64);
	if (fields.len && rest < type->base_size - CLR_HEADER_SIZE)
		type_add_field(clr->heap, type, "(lost fields)", rest, FIELD_UNKNOWN, NULL);
	strbuf_free(&name);
	vec_free(&fields);
}

void salvage_detail_type(struct heap *heap, struct type *type)
{
	struct clr *clr = clr_of(heap);
	struct table table;

	clr_detail_type(heap, type);
	if (type->elem_size == sizeof(u64) && type->nr_elem_refs && !type->element.kind)
		type->element.kind = FIELD_REF;
	if (!type->fields.len && table_read(clr, type->key, &table))
		add_references(clr, type, &table);
}
