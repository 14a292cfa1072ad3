/*
 * An index of the debug file. Its symbols tie method tables and statics to mangled names, and one unit
 * of its DWARF has a class of each such name. Both are large, so each is read on first need.
 */
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

#include "inspector/dwarf/scopes.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MANAGED_UNIT "il.cpp"
#define BOXED	     "Boxed_"

struct aot_class *aot_class_named(struct aot *aot, const char *mangled)
{
	struct aot_debug *debug = aot_symbols(aot);
	struct strmap_entry *entry = strmap_add(&debug->by_name, mangled);

	if (!entry->pointer) {
		struct aot_class class = { entry->key, debug->classes.len * sizeof(u64) + 1 };

		entry->pointer = arena_copy(&aot->clr.arena, &class, sizeof(class));
		vec_push(&debug->classes, entry->pointer);
	}
	return entry->pointer;
}

struct aot_class *aot_class_of(struct aot *aot, u64 key)
{
	struct aot_debug *debug = aot_symbols(aot);

	if (!aot_is_class_key(key))
		return hashmap_pointer(&debug->by_table, key);
	key /= sizeof(u64);
	return key < debug->classes.len ? debug->classes.items[key] : NULL;
}

/* The symbol is that of a C++ table of virtual functions. A struct's is that of its box. */
static void add_table(struct aot *aot, const char *name, u64 address)
{
	struct aot_class *class;
	struct aot_table table;

	name += strspn(name, "0123456789");
	if (!aot_table_read(aot, address, &table) || table.element >= AOT_ARRAY)
		return;
	if (aot_table_is_value(&table) && starts_with(name, BOXED))
		name += strlen(BOXED);
	class = aot_class_named(aot, name);
	class->table = address;
	*hashmap_pointer_slot(&aot->debug->by_table, address) = class;
}

static const char *after(const char *name, const char *prefix)
{
	return starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

static void add_symbol(struct aot *aot, const char *name, u64 address)
{
	const char *rest;

	if ((rest = after(name, "_ZTV"))) {
		add_table(aot, rest, address);
	} else if ((rest = after(name, "__GCSTATICS")) && !ends_with(rest, "__PreInitData")) {
		struct aot_class *class = aot_class_named(aot, rest);

		class->statics_cell = address;
		*hashmap_pointer_slot(&aot->debug->by_cell, address) = class;
	} else if ((rest = after(name, "__TypeThreadStaticIndex"))) {
		aot_class_named(aot, rest)->thread_index = address;
	}
}

static void read_symbols(struct aot *aot, Elf *elf)
{
	Elf_Scn *section = elf_section_named(elf, ".symtab");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return;
	for (int i = 0; i < INT32_MAX && gelf_getsym(data, i, &symbol); i++) {
		u64 address = symbol.st_value + aot->file->image.bias;
		bool is_data = address >= aot->clr.data.start && address < aot->clr.data.end;
		bool is_code = address >= aot->code.start && address < aot->code.end;
		const char *name =
			is_data || is_code ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;

		if (name && is_data)
			add_symbol(aot, name, address);
		else if (name && ends_with(name, AOT_STARTUP))
			aot->debug->entry_assembly = name;
	}
}

struct aot_debug *aot_symbols(struct aot *aot)
{
	if (!aot->debug) {
		aot->debug = xcalloc(1, sizeof(*aot->debug));
		read_symbols(aot, debug_file_separate(aot->file) ?: debug_file_binary(aot->file));
	}
	return aot->debug;
}

static void add_class(struct aot *aot, Dwarf_Die *die, bool is_enumeration)
{
	const char *name = dwarf_hasattr(die, DW_AT_declaration) ? NULL : dwarf_diename(die);
	Dwarf_Off offset = dwarf_dieoffset(die);
	struct aot_class *class;

	if (!name || starts_with(name, "__Array<"))
		return;
	class = aot_class_named(aot, name);
	if (is_enumeration) {
		class->enumeration = offset;
		return;
	}
	class->die = class->die ?: offset;
	vec_push(&aot->debug->class_dies, (struct aot_class_die){ offset, class });
}

/* The offset of what @die defines, or 0. */
static Dwarf_Off declaration_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die found;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &attribute), &found)
		       ? dwarf_dieoffset(&found)
		       : 0;
}

static void index_unit(struct aot *aot, struct aot_debug *debug)
{
	die_for_each_child(die, &debug->unit) {
		int tag = dwarf_tag(&die);
		Dwarf_Addr start;

		if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
		    tag == DW_TAG_enumeration_type)
			add_class(aot, &die, tag == DW_TAG_enumeration_type);
		else if (tag == DW_TAG_variable)
			*hashmap_slot(&debug->variables, declaration_of(&die)) =
				dwarf_dieoffset(&die);
		else if (tag == DW_TAG_subprogram && !dwarf_lowpc(&die, &start))
			vec_push(&debug->functions,
				 (struct aot_function){ start + aot->file->image.bias,
							declaration_of(&die) });
	}
	vec_sort(&debug->functions, compare_u64);
}

static bool find_unit(Dwarf *dwarf, Dwarf_Die *unit)
{
	Dwarf_CU *cu = NULL;

	while (dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, unit, NULL))
		if (unit->addr && !strcmp(dwarf_diename(unit) ?: "", MANAGED_UNIT))
			return true;
	return false;
}

const char *aot_debug_name(struct aot *aot)
{
	Elf *binary = debug_file_binary(aot->file);
	GElf_Word checksum;
	const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;

	return link ?: arena_printf(&aot->clr.arena, "%s.dbg", aot->clr.library->name);
}

static void ask_for_file(struct aot *aot)
{
	const struct elf_image *image = &aot->file->image;
	struct strbuf id = {};

	strbuf_puts(&id, image->build_id_size ? " with build id " : "");
	strbuf_add_hex(&id, image->build_id, image->build_id_size);
	target_warn(
		aot->clr.target,
		"%s%s is needed for the names of fields and statics, for lines, and to judge leaks and locks; 'dotnet publish' writes it beside the program; put a copy under --sysroot",
		aot_debug_name(aot), strbuf_text(&id));
	strbuf_free(&id);
}

struct aot_debug *aot_dwarf(struct aot *aot)
{
	struct aot_debug *debug = aot_symbols(aot);
	Dwarf *dwarf;

	if (debug->dwarf_read)
		return debug;
	debug->dwarf_read = true;
	dwarf = debug_file_dwarf(aot->file);
	if (find_unit(dwarf, &debug->unit)) {
		debug->dwarf = dwarf;
		index_unit(aot, debug);
	} else {
		ask_for_file(aot);
	}
	return debug;
}

void aot_free_debug(struct aot *aot)
{
	struct aot_debug *debug = aot->debug;

	if (!debug)
		return;
	vec_free(&debug->classes);
	strmap_free(&debug->by_name);
	hashmap_free(&debug->by_table);
	hashmap_free(&debug->by_cell);
	vec_free(&debug->class_dies);
	vec_free(&debug->functions);
	hashmap_free(&debug->variables);
	free(debug);
}
