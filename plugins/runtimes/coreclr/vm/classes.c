/* Types as the programmer knows them: the constants of enums, and System.Type. */
#include "inspector/heap/classes.h"
#include "plugins/runtimes/coreclr/vm/roots.h"

static void add_constant(struct heap *heap, const struct metadata *md, u32 field,
			 struct enum_constants *constants)
{
	struct cursor bytes = metadata_constant(md, MD_TOKEN(MD_FIELD, field));
	const char *name = metadata_string(md, MD_FIELD, field, FIELD_DEF_NAME);
	u64 value = 0;

	if (!name || bytes.failed || !bytes.len || bytes.len > sizeof(value))
		return;
	memcpy(&value, bytes.data, bytes.len);
	constants->mask = UINT64_MAX >> (64 - 8 * bytes.len);
	vec_push(&constants->list, (struct enum_constant){ name, value });
}

static bool is_enum(struct heap *heap, struct type *type)
{
	struct type *parent = type_detail(heap, type)->parent;

	return parent && !strcmp(type_name(heap, parent), "System.Enum");
}

static bool list_constants(struct heap *heap, struct type *type, struct enum_constants *constants)
{
	struct clr *clr = clr_of(heap);
	struct clr_module *module = clr_table_module(clr, type->key);
	const struct metadata *md;
	struct table table;
	u32 row, field;

	if (!module || !is_enum(heap, type) || !table_read(clr, type->key, &table))
		return false;
	md = clr_metadata(clr, module);
	if (!md)
		return false;
	row = table_row(clr, &table);
	for (field = metadata_cell(md, MD_TYPE_DEF, row, TYPE_DEF_FIELDS);
	     field && field <= md->tables[MD_FIELD].count && metadata_field_owner(md, field) == row;
	     field++)
		add_constant(heap, md, field, constants);
	constants->are_flags =
		metadata_has_attribute(md, MD_TOKEN(MD_TYPE_DEF, row), "FlagsAttribute");
	return true;
}

static bool class_of(struct heap *heap, const struct object *object, u64 *key)
{
	return !strcmp(type_name(heap, object->type), "System.RuntimeType") &&
	       object_get_number(heap, object, "m_handle", (s64 *)key) && *key;
}

static void name_class(struct heap *heap, u64 key, struct strbuf *name)
{
	clr_type_name(clr_of(heap), key, name);
}

const struct class_ops clr_class_ops = {
	.list_constants = list_constants,
	.class_of = class_of,
	.name_class = name_class,
};
