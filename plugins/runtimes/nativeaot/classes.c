/* Types as the programmer knows them: the constants of enums, and statics. Nothing can be unloaded. */
#include "plugins/runtimes/coreclr/vm/classes.h"

#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_CONSTANTS (1u << 16)

/* With NULL for @name it only finds the assembly. */
static const char *demangle_key(struct aot *aot, u64 key, struct strbuf *name)
{
	const struct aot_class *class = aot_class_of(aot, key);
	struct strbuf unused = {};
	const char *assembly = class ? aot_demangle(aot, class->mangled, name ?: &unused) : NULL;

	strbuf_free(&unused);
	return assembly;
}

void aot_name_key(struct heap *heap, u64 key, struct strbuf *name)
{
	if (aot_is_class_key(key) && aot_class_of(aot_of(heap), key))
		demangle_key(aot_of(heap), key, name);
	else
		aot_table_name(aot_of(heap), key, name);
}

const char *aot_assembly_of(struct aot *aot, u64 key)
{
	const struct aot_definition *definition;
	struct aot_table table;

	if (aot_is_class_key(key))
		return demangle_key(aot, key, NULL);
	if (!aot_table_read(aot, key, &table) || table.element == AOT_STATICS ||
	    table.element >= AOT_ARRAY)
		return NULL;
	definition = aot_table_definition(aot, &table);
	return definition ? definition->assembly : demangle_key(aot, table.definition ?: key, NULL);
}

/* DWARF does not say which enums are flags, so a value that is no constant is shown as a number. */
static bool list_constants(struct heap *heap, struct type *type, struct enum_constants *constants)
{
	Dwarf *dwarf = aot_dwarf(aot_of(heap))->dwarf;
	const struct aot_class *class = aot_class_of(aot_of(heap), type->key);
	Dwarf_Die die;
	u64 size;

	if (!class || !class->enumeration || !dwarf_offdie(dwarf, class->enumeration, &die))
		return false;
	size = die_number(&die, DW_AT_byte_size);
	if (!size || size > sizeof(u64))
		return false;
	constants->mask = UINT64_MAX >> (64 - 8 * size);
	die_for_each_child(constant, &die) {
		const char *name = dwarf_diename(&constant);
		u64 value = die_number(&constant, DW_AT_const_value);

		if (name && constants->list.len < MAX_CONSTANTS)
			vec_push(&constants->list,
				 (struct enum_constant){ name, value & constants->mask });
	}
	return true;
}

static bool class_of(struct heap *heap, const struct object *object, u64 *key)
{
	return !strcmp(type_name(heap, object->type), "System.RuntimeType") &&
	       object_get_number(heap, object, "_pUnderlyingEEType", (s64 *)key) && *key &&
	       !aot_is_class_key(*key);
}

/* Shared forms of generic types are left out. A class with neither a table nor statics is only a part of others. */
static bool list_classes(struct heap *heap, struct u64_vec *keys)
{
	struct aot *aot = aot_of(heap);
	const struct aot_debug *debug = aot_dwarf(aot);

	for (size_t i = 0; i < debug->classes.len; i++) {
		struct aot_class *class = debug->classes.items[i];

		if (!class->die || strstr(class->mangled, "System___Canon"))
			continue;
		if (!class->table)
			aot_list_statics(aot, class);
		if (class->table || class->nr_statics)
			vec_push(keys, class->table ?: class->key);
	}
	return debug->dwarf;
}

static void list_statics(struct heap *heap, u64 key, struct static_fields *fields)
{
	struct aot *aot = aot_of(heap);
	struct aot_class *class = aot_class_of(aot, key);
	struct type holder = { .runtime = &heap->runtime };
	struct reader r = clr_reader(&aot->clr);

	if (!class)
		return;
	aot_list_statics(aot, class);
	for (const struct aot_static *each = class->statics;
	     class->nr_statics && each < class->statics + class->nr_statics; each++) {
		struct static_field field = { each->name, each->kind, each->type,
					      .per_thread = each->storage >= STORED_PER_THREAD };
		u64 base = each->storage == STORED_IN_BLOCK ? read_u64(&r, class->statics_cell) : 0;
		u32 size = field_size(&holder, each->kind);

		field.known = !field.per_thread && size && !(base % sizeof(u64)) &&
			      target_read(heap->target, base + each->where, &field.bits, size);
		field.bits = extend_number(field.kind, field.bits);
		vec_push(fields, field);
	}
}

static void find_origin(struct heap *heap, u64 key, struct class_origin *origin)
{
	origin->file = aot_assembly_of(aot_of(heap), key);
}

static void describe_loader(struct heap *heap, const struct object *object, struct loader *loader)
{
	loader->permanent = true;
	loader->name = "Default";
}

const struct class_ops aot_class_ops = {
	.list_constants = list_constants,
	.class_of = class_of,
	.name_class = aot_name_key,
	.list_classes = list_classes,
	.list_statics = list_statics,
	.find_origin = find_origin,
	.loader_type = LOAD_CONTEXT,
	.describe_loader = describe_loader,
};
