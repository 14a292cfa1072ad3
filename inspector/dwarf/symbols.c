#include "inspector/dwarf/symbols.h"

#include <dlfcn.h>
#include <gelf.h>

/* The demangler recurses, and takes stack in proportion to a name's length. */
#define MAX_MANGLED_NAME 1024
#define MAX_UNSIZED_CODE 256

struct symbol_table {
	Elf *elf;
	Elf_Data *data;
	size_t names; /* the section that has them */
};

static struct symbol_table table_in(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return (struct symbol_table){};
	return (struct symbol_table){ elf, elf_getdata(section, NULL), header.sh_link };
}

/* The fullest table that there is. */
static struct symbol_table best_table(struct debug_file *file)
{
	Elf *elf = debug_file_binary(file);

	if (!elf_section_named(elf, ".symtab") &&
	    elf_section_named(debug_file_separate(file), ".symtab"))
		elf = debug_file_separate(file);
	if (!elf)
		debug_file_want(file);
	return table_in(elf,
			elf_section_named(elf, ".symtab") ?: elf_section_named(elf, ".dynsym"));
}

/* The name of symbol @index, which is "" if it has none; NULL past the end of the table. */
static const char *table_get(const struct symbol_table *table, u32 index, GElf_Sym *symbol)
{
	if (!table->data || index > INT32_MAX || !gelf_getsym(table->data, index, symbol))
		return NULL;
	return elf_strptr(table->elf, table->names, symbol->st_name) ?: "";
}

/* Prefer the best-known name of an address: "read" to "__read" and "__GI___libc_read". */
static u32 rank(const GElf_Sym *symbol, const char *name)
{
	return (symbol->st_size != 0) << 20 | (*name != '_') << 19 |
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 18 | (0xff - strnlen(name, 0xff));
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->rank, b->rank) ?: strcmp(b->name, a->name);
}

static void add_symbol(struct debug_file *file, const GElf_Sym *raw, const char *name)
{
	int type = GELF_ST_TYPE(raw->st_info);
	bool code = type == STT_FUNC || type == STT_GNU_IFUNC;

	if (*name && raw->st_shndx != SHN_UNDEF && raw->st_shndx != SHN_ABS &&
	    (code || (type == STT_OBJECT && raw->st_size)))
		vec_push(&file->symbols,
			 (struct symbol){ raw->st_value + file->image.bias, raw->st_size, name,
					  rank(raw, name), code });
}

static void add_dumped_symbol(void *context, const Elf64_Sym *raw, const char *name)
{
	struct debug_file *file = context;

	add_symbol(file, raw, arena_strdup(&file->target->arena, name));
}

static void load_symbols(struct debug_file *file)
{
	struct symbol_table table = best_table(file);
	const char *name;
	GElf_Sym raw;

	for (u32 i = 0; (name = table_get(&table, i, &raw)); i++)
		add_symbol(file, &raw, name);
	if (!table.data && file->module)
		module_for_each_export(file->target, file->module, add_dumped_symbol, file);
	vec_sort(&file->symbols, compare_symbols);
}

const struct symbol *symbol_at(struct target *target, u64 address)
{
	struct debug_file *file = debug_file_at(target, address);
	struct symbol *symbol;
	size_t i;

	if (!file)
		return NULL;
	if (debug_file_needs(file, PART_SYMBOLS))
		load_symbols(file);
	i = vec_upper_bound(&file->symbols, start, address);
	if (!i)
		return NULL;
	symbol = &file->symbols.items[i - 1];
	/* Code with no size is taken to end at the next function, if that is near. */
	if (!symbol->size && i < file->symbols.len && symbol[1].code &&
	    symbol[1].start - symbol->start < MAX_UNSIZED_CODE)
		symbol->size = symbol[1].start - symbol->start;
	if (address - symbol->start >= MAX(symbol->size, 1))
		return NULL;
	if (!symbol->demangled)
		symbol->name = symbol_demangle(target, symbol->name);
	symbol->demangled = true;
	return symbol;
}

static const char *find_relocation(Elf *elf, Elf_Scn *section, u64 offset)
{
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		if (relocation.r_offset == offset) {
			struct symbol_table table =
				table_in(elf, elf_section_named(elf, ".dynsym"));
			GElf_Sym symbol;

			return table_get(&table, GELF_R_SYM(relocation.r_info), &symbol);
		}
	}
	return NULL;
}

const char *symbol_imported_at(struct target *target, u64 slot)
{
	struct debug_file *file = debug_file_at(target, slot);
	Elf *elf = file ? debug_file_binary(file) : NULL;
	const char *name;

	if (!elf)
		return NULL;
	slot -= file->image.bias;
	name = find_relocation(elf, elf_section_named(elf, ".rela.plt"), slot)
		       ?: find_relocation(elf, elf_section_named(elf, ".rela.dyn"), slot);
	return name && *name ? symbol_demangle(target, name) : NULL;
}

const char *symbol_thread_local(struct debug_file *file, u64 offset)
{
	struct symbol_table table = best_table(file);
	const char *name;
	GElf_Sym raw;

	for (u32 i = 0; (name = table_get(&table, i, &raw)); i++) {
		if (GELF_ST_TYPE(raw.st_info) == STT_TLS && offset - raw.st_value < raw.st_size)
			return symbol_demangle(file->target, name);
	}
	return NULL;
}

static u64 static_tls_offset_in(struct debug_file *file, Elf *elf, const char *name)
{
	struct symbol_table table = table_in(elf, elf_section_named(elf, ".dynsym"));
	const struct tls_layout *tls = &file->target->arch->tls;
	Elf_Scn *section = elf_section_named(elf, name);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		u32 type = GELF_R_TYPE(relocation.r_info), index = GELF_R_SYM(relocation.r_info);
		u64 slot = file->image.bias + relocation.r_offset;
		GElf_Sym symbol;
		s64 offset;

		/* A descriptor's second word is the offset, or else a pointer. */
		if (type == tls->descriptor_relocation)
			slot += sizeof(u64);
		else if (type != tls->offset_relocation)
			continue;
		if (table_get(&table, index, &symbol) && (!index || symbol.st_shndx != SHN_UNDEF) &&
		    target_read(file->target, slot, &offset, sizeof(offset)) &&
		    offset >= tls->min_offset && offset <= tls->max_offset)
			return offset - symbol.st_value - relocation.r_addend;
	}
	return 0;
}

u64 symbol_static_tls_offset(struct debug_file *file)
{
	Elf *elf = debug_file_binary(file);

	return static_tls_offset_in(file, elf, ".rela.dyn")
		       ?: static_tls_offset_in(file, elf, ".rela.plt");
}

/* The C++ library is loaded only for a C++ name, and heapscope works without it. */
static char *demangle_cxx(const char *name)
{
	char *(*demangle)(const char *name, char *buffer, size_t *size, int *status) = NULL;
	void *library;
	int status;

	if (!starts_with(name, "_Z") || strlen(name) > MAX_MANGLED_NAME)
		return NULL;
	library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE);
	if (!library)
		return NULL;
	demangle = dlsym(library, "__cxa_demangle");
	dlclose(library);
	return demangle ? demangle(name, NULL, NULL, &status) : NULL;
}

static void cut_parameters(char *name)
{
	char *end = strrchr(name, ')');
	size_t depth = 0;

	/* In "f(int)::counter" and "(anonymous namespace)::x" the name goes on. */
	if (!end || strchr(end, ':'))
		return;
	for (; end > name; end--) {
		depth += (*end == ')') - (*end == '(');
		if (!depth) {
			*end = '\0';
			return;
		}
	}
}

/* Such as the "[abi:cxx11]" after any name whose type has a std::string. */
static void cut_abi_tags(char *name)
{
	for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

const char *symbol_demangle(struct target *target, const char *name)
{
	/* Such as "free@GLIBC_2.2.5", "parse.constprop.0" and "main.cold". */
	int len = strcspn(name + !!*name, ".@") + !!*name;
	char *plain = arena_printf(&target->arena, "%.*s", len, name);
	char *demangled = demangle_cxx(plain);

	if (!demangled)
		return plain;
	cut_abi_tags(demangled);
	cut_parameters(demangled);
	plain = arena_strdup(&target->arena, demangled);
	free(demangled);
	return plain;
}
