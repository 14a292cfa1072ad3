/* The fields of a type, from DWARF. */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/variables.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_CANONICAL_DEPTH 16
#define MAX_CANONICAL_SIZE  (4 * KiB)
#define MAX_CLASS_SIZE	    (1u << 28)

/* A delegate's fields get the names that they have in CoreCLR, by which views and leak shapes know them. */
static const struct {
	const char *own, *common;
} delegate_fields[] = {
	{ "m_firstParameter", "_target" },
	{ "m_helperObject", "_invocationList" },
	{ "m_extraFunctionPointerOrData", "_invocationCount" },
	{ "m_functionPointer", "_methodPtr" },
	{ "_firstParameter", "_target" },
	{ "_extraFunctionPointerOrData", "_extraData" },
	{ "_functionPointer", "_methodPtr" },
};

static const struct {
	const char *name;
	enum field_kind kind;
} base_types[] = {
	{ "bool", FIELD_BOOL },
	{ "char16_t", FIELD_CHAR },
	{ "sbyte", FIELD_S8 },
	{ "byte", FIELD_U8 },
	{ "short", FIELD_S16 },
	{ "ushort", FIELD_U16 },
	{ "int", FIELD_S32 },
	{ "uint", FIELD_U32 },
	{ "long", FIELD_S64 },
	{ "ulong", FIELD_U64 },
	{ "nint", FIELD_POINTER },
	{ "nuint", FIELD_POINTER },
	{ "float", FIELD_FLOAT },
	{ "double", FIELD_DOUBLE },
	{ "System.IntPtr", FIELD_POINTER },
	{ "System.UIntPtr", FIELD_POINTER },
};

struct type *aot_class_type(struct aot *aot, const struct aot_class *class)
{
	struct heap *heap = aot->clr.heap;

	return (class->table ? heap_type(heap, class->table) : NULL) ?: heap_type(heap, class->key);
}

static bool class_die(struct aot *aot, const struct aot_class *class, Dwarf_Die *die)
{
	Dwarf *dwarf = aot_dwarf(aot)->dwarf;

	return dwarf && class && class->die && dwarf_offdie(dwarf, class->die, die);
}

/* It has no instances of its own, so its size only has to hold its fields. */
bool aot_describe_class(struct heap *heap, struct type *type)
{
	struct aot *aot = aot_of(heap);
	const struct aot_class *class = aot_class_of(aot, type->key);
	Dwarf_Die die;
	u64 size = class_die(aot, class, &die) ? die_number(&die, DW_AT_byte_size) : 0;

	type->base_size = MAX(size + CLR_HEADER_SIZE + CLR_FIRST_FIELD, CLR_MIN_OBJECT);
	return class && size < MAX_CLASS_SIZE;
}

static enum field_kind base_kind(Dwarf_Die *type)
{
	const char *name = dwarf_diename(type) ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(base_types); i++)
		if (!strcmp(name, base_types[i].name))
			return base_types[i].kind;
	return FIELD_UNKNOWN;
}

static struct type *type_of_die(struct aot *aot, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name ? aot_class_type(aot, aot_class_named(aot, name)) : NULL;
}

struct field aot_member(struct aot *aot, Dwarf_Die *member, struct strbuf *name)
{
	Dwarf_Die type, number;

	name->len = 0;
	metadata_add_field_name(name, dwarf_diename(member) ?: "");
	switch (die_type(member, &type) ? dwarf_tag(&type) : 0) {
	case DW_TAG_reference_type:
		return (struct field){ .kind = FIELD_REF };
	case DW_TAG_pointer_type:
		return (struct field){ .kind = FIELD_POINTER };
	case DW_TAG_base_type:
		return (struct field){ .kind = base_kind(&type) };
	case DW_TAG_enumeration_type:
		return (struct field){ .kind = die_type(&type, &number) ? base_kind(&number)
									: FIELD_UNKNOWN,
				       .type = type_of_die(aot, &type) };
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
		return (struct field){ .kind = FIELD_STRUCT, .type = type_of_die(aot, &type) };
	default:
		return (struct field){};
	}
}

/* The mangled name of the instantiation whose code @table shares. */
static bool add_canonical(struct aot *aot, const struct aot_table *table, u32 depth,
			  struct strbuf *out)
{
	const struct aot_class *class = aot_class_of(aot, table->definition ?: table->address);
	struct aot_table argument;

	if (!class || depth > MAX_CANONICAL_DEPTH || out->len > MAX_CANONICAL_SIZE)
		return false;
	strbuf_puts(out, class->mangled);
	for (u32 i = 0; i < table->nr_arguments; i++) {
		strbuf_puts(out, i ? "__" : "<");
		if (!aot_table_read(aot, aot_table_argument(aot, table, i), &argument))
			return false;
		if (!aot_table_is_value(&argument))
			strbuf_puts(out, "System___Canon");
		else if (!add_canonical(aot, &argument, depth + 1, out))
			return false;
	}
	strbuf_puts(out, table->nr_arguments ? ">" : "");
	return true;
}

static struct aot_class *shared_form(struct aot *aot, const struct aot_table *table)
{
	struct aot_class *class = NULL;
	struct strbuf name = {};

	if (table->nr_arguments && add_canonical(aot, table, 0, &name))
		class = aot_class_named(aot, strbuf_text(&name));
	strbuf_free(&name);
	return class;
}

/* All instantiations that share code have the same fields, so a shared form can borrow from any. */
static void find_siblings(struct aot *aot, struct aot_debug *debug)
{
	debug->siblings_found = true;
	for (size_t i = 0, count = debug->classes.len; i < count; i++) {
		const struct aot_class *class = debug->classes.items[i];
		struct aot_class *shared = NULL;
		struct aot_table table;

		if (class->die && aot_table_read(aot, class->table, &table))
			shared = shared_form(aot, &table);
		if (shared && !shared->die)
			shared->die = class->die;
	}
}

/* DWARF lacks the types that are made at run time and deeply nested ones. Their shared forms serve. */
static const struct aot_class *described_class(struct aot *aot, const struct aot_table *table)
{
	struct aot_debug *debug = aot_dwarf(aot);
	const struct aot_class *class = aot_class_of(aot, table->address);

	if ((class && class->die) || !debug->dwarf)
		return class;
	class = shared_form(aot, table) ?: class;
	if (table->nr_arguments && class && !class->die && !debug->siblings_found)
		find_siblings(aot, debug);
	return class;
}

static const char *common_name(const struct aot_class *class, const char *name)
{
	if (strcmp(class->mangled, "S_P_CoreLib_System_Delegate") != 0)
		return name;
	for (size_t i = 0; i < ARRAY_SIZE(delegate_fields); i++)
		if (!strcmp(name, delegate_fields[i].own))
			return delegate_fields[i].common;
	return name;
}

/* The offsets in a class count its method table, and those in a struct do not. */
static void add_fields(struct aot *aot, struct type *type, const struct aot_class *class)
{
	struct strbuf name = {};
	Dwarf_Die die;

	if (!class_die(aot, class, &die))
		return;
	die_for_each_child(member, &die) {
		int tag = dwarf_tag(&member);
		struct field field;
		u64 offset;

		if (tag == DW_TAG_subprogram)
			break;
		if (tag != DW_TAG_member || !dwarf_hasattr(&member, DW_AT_data_member_location))
			continue;
		offset = die_number(&member, DW_AT_data_member_location) + type->value_offset;
		if (offset < CLR_FIRST_FIELD || offset >= type->base_size)
			continue;
		field = aot_member(aot, &member, &name);
		type_add_field(aot->clr.heap, type, common_name(class, strbuf_text(&name)), offset,
			       field.kind, field.type);
	}
	strbuf_free(&name);
}

static struct field element_of(struct aot *aot, u64 address)
{
	static const u8 kinds[] = { FIELD_BOOL,	 FIELD_CHAR,  FIELD_S8,	     FIELD_U8,
				    FIELD_S16,	 FIELD_U16,   FIELD_S32,     FIELD_U32,
				    FIELD_S64,	 FIELD_U64,   FIELD_POINTER, FIELD_POINTER,
				    FIELD_FLOAT, FIELD_DOUBLE };
	struct heap *heap = aot->clr.heap;
	const struct aot_class *class;
	struct aot_table table;
	struct type *type;

	if (!aot_table_read(aot, address, &table))
		return (struct field){};
	if (!aot_table_is_value(&table))
		return (struct field){ .kind = table.element >= AOT_BYREF ? FIELD_POINTER
									  : FIELD_REF };
	type = heap_type(heap, address);
	if (!type && (class = described_class(aot, &table)))
		type = aot_class_type(aot, class);
	if (table.element < AOT_BOOLEAN || table.element > AOT_DOUBLE)
		return (struct field){ .kind = FIELD_STRUCT, .type = type };
	return (struct field){ .kind = kinds[table.element - AOT_BOOLEAN],
			       .type = type && type_is(heap, type, "System.Enum") ? type : NULL };
}

/* Only a struct, an enum or a static class is known by its own key. A struct inherits nothing. */
static void detail_class(struct aot *aot, struct type *type)
{
	const struct aot_class *class = aot_class_of(aot, type->key);
	Dwarf_Die die, first;

	if (!class_die(aot, class, &die))
		return;
	if (dwarf_child(&die, &first) || dwarf_tag(&first) != DW_TAG_inheritance)
		type->value_offset = CLR_FIRST_FIELD;
	add_fields(aot, type, class);
}

void aot_detail_type(struct heap *heap, struct type *type)
{
	struct aot *aot = aot_of(heap);
	struct aot_table table;

	if (aot_is_class_key(type->key)) {
		detail_class(aot, type);
		return;
	}
	if (!aot_table_read(aot, type->key, &table) || table.element == AOT_STATICS)
		return;
	if (table.element >= AOT_ARRAY) {
		aot_read_maps(aot);
		type->parent = heap_type(heap, aot->array_table);
		type->element = element_of(aot, table.related);
		return;
	}
	type->parent = heap_type(heap, table.related);
	if (aot_table_is_value(&table))
		type->value_offset = CLR_FIRST_FIELD;
	if (type->flags & TYPE_STRING)
		type->element.kind = FIELD_CHAR;
	/* These two have only the header of every object or array. */
	if (table.related && table.element != AOT_SYSTEM_ARRAY)
		add_fields(aot, type, described_class(aot, &table));
}

u64 aot_field_word(struct aot *aot, u64 address, const char *name)
{
	struct reader r = clr_reader(&aot->clr);
	struct type *type = heap_type(aot->clr.heap, read_u64(&r, address) & CLR_TABLE_MASK);
	struct field field;

	return type && type_find_field(aot->clr.heap, type, name, &field)
		       ? read_u64(&r, address + field.offset)
		       : 0;
}
