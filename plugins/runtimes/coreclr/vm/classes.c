/* Types as the programmer knows them: the constants of enums, statics and load contexts. */
#include "plugins/runtimes/coreclr/vm/classes.h"

#include "plugins/runtimes/coreclr/vm/roots.h"

/* In a PEAssembly: its bound assembly, or else the binder of one that was emitted. */
#define FILE_BOUND   56
#define FILE_BINDER  64
#define BOUND_BINDER 32

/* Of AssemblyLoadContext._state. */
#define STATE_UNLOADING	    1
#define MAX_NAME_CHARACTERS 200

static void add_constant(const struct metadata *md, u32 field, struct enum_constants *constants)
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
		add_constant(md, field, constants);
	constants->are_flags =
		metadata_has_attribute(md, MD_TOKEN(MD_TYPE_DEF, row), "FlagsAttribute");
	return true;
}

static bool class_of(struct heap *heap, const struct object *object, u64 *key)
{
	return !strcmp(type_name(heap, object->type), "System.RuntimeType") &&
	       object_get_number(heap, object, "m_handle", (s64 *)key) && *key &&
	       !clr_is_lost_data(clr_of(heap), *key);
}

static void name_class(struct heap *heap, u64 key, struct strbuf *name)
{
	clr_type_name(clr_of(heap), key, name);
}

static bool list_classes(struct heap *heap, struct u64_vec *keys)
{
	const struct clr_loaded *loaded = clr_loaded(clr_of(heap));

	vec_for_each(table, &loaded->tables)
		vec_push(keys, *table);
	return loaded->whole;
}

/* Statics that have not been allocated are not known: their class has not been initialized. */
static void read_static(struct clr *clr, const struct table *table, const struct field_desc *desc,
			struct static_field *field)
{
	struct reader r = clr_reader(clr);
	bool is_number = field->kind != FIELD_REF;
	u64 base = is_number ? number_statics_base(&r, clr, table) : statics_base(&r, clr, table);
	u64 inner = is_number ? clr_field_struct(clr, table, desc->row) : 0;
	u32 size = field_size(&(struct type){ .runtime = &clr->heap->runtime }, field->kind);

	field->type = inner ? heap_type(clr->heap, inner) : NULL;
	field->known = base && size && !r.failed &&
		       target_read(clr->target, base + desc->offset, &field->bits, size);
	field->bits = extend_number(field->kind, field->bits);
}

static void list_statics(struct heap *heap, u64 key, struct static_fields *fields)
{
	struct clr *clr = clr_of(heap);
	struct reader r = clr_reader(clr);
	struct field_list all;
	struct table table;
	u64 list;

	if (!table_read(clr, key, &table) || (table.raw.flags & TABLE_HAS_VARIABLES))
		return;
	all = table_fields(&r, clr, &table);
	list = all.nr_static ? statics_field_list(&r, clr, &table, &all) : 0;
	for (u32 i = 0; list && i < all.nr_static; i++) {
		struct field_desc desc = field_desc_read(&r, list, i);
		enum field_kind kind = clr_field_kind(desc.element_type);
		struct static_field field = { NULL, kind == FIELD_STRUCT ? FIELD_REF : kind,
					      .per_thread = desc.per_thread };
		struct strbuf name = {};

		if (r.failed)
			break;
		clr_field_name(clr, clr_table_module(clr, key), desc.row, &name);
		field.name = heap_keep_name(heap, &name);
		if (!desc.per_thread && !desc.in_image)
			read_static(clr, &table, &desc, &field);
		vec_push(fields, field);
	}
}

/* A binder is the native part of an AssemblyLoadContext. */
static u64 binder_of(struct clr *clr, u64 module)
{
	struct reader r = clr_reader(clr);
	u64 file = read_u64(&r, module + clr->layout->module.assembly_file);
	u64 bound = read_u64(&r, file + FILE_BOUND);

	return bound ? read_u64(&r, bound + BOUND_BINDER) : read_u64(&r, file + FILE_BINDER);
}

/* The default context, which has the core library, gets the id 0. */
static u64 context_id(struct clr *clr, u64 binder)
{
	clr_list_modules(clr);
	return clr->modules.len && binder == binder_of(clr, clr->modules.items[0]->address)
		       ? 0
		       : binder;
}

static void find_origin(struct heap *heap, u64 key, struct class_origin *origin)
{
	struct clr *clr = clr_of(heap);
	struct clr_module *module = clr_table_module(clr, key);
	struct reader r = clr_reader(clr);
	struct table table;

	if (!module || !table_read(clr, key, &table))
		return;
	origin->loader = context_id(clr, binder_of(clr, table_loader_module(&r, clr, &table)));
	origin->keeper = table_allocator_object(&r, clr, &table);
	origin->file = clr_module_name(clr, module);
}

bool clr_context_is_unloading(struct heap *heap, const struct object *context)
{
	s64 state;

	return object_get_number(heap, context, "_state", &state) && state == STATE_UNLOADING;
}

/* The default context has no object until the program asks for it. */
static void describe_loader(struct heap *heap, const struct object *object, struct loader *loader)
{
	struct strbuf text = {};
	s64 binder, collectible;
	struct object name;

	if (!object) {
		loader->permanent = !loader->id;
		loader->name = loader->id ? NULL : "Default";
		return;
	}
	/* One whose constructor has not run yet has no binder. */
	object_get_number(heap, object, "_nativeAssemblyLoadContext", &binder);
	loader->id = binder ? context_id(clr_of(heap), binder) : object->address;
	loader->permanent =
		object_get_number(heap, object, "_isCollectible", &collectible) && !collectible;
	loader->closed = clr_context_is_unloading(heap, object);
	if (object_get_object(heap, object, "_name", &name) &&
	    object_add_text(heap, &name, MAX_NAME_CHARACTERS, &text))
		loader->name = heap_keep_name(heap, &text);
}

const struct class_ops clr_class_ops = {
	.list_constants = list_constants,
	.class_of = class_of,
	.name_class = name_class,
	.list_classes = list_classes,
	.list_statics = list_statics,
	.find_origin = find_origin,
	.loader_type = LOAD_CONTEXT,
	.describe_loader = describe_loader,
};
