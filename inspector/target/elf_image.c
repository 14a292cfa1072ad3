/*
 * ELF programs as they lie in memory, of which a dump may have only some pages. libelf wants a
 * whole file, so the few structures needed here are read through cursors.
 */
#include "inspector/target/module.h"

#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_EXPORTS	    (1u << 20)
#define MAX_SYMBOL_NAME	    256

static void find_build_id(struct elf_image *image, struct cursor notes, u64 alignment)
{
	while (cursor_left(&notes)) {
		u32 name_size = cursor_u32(&notes), size = cursor_u32(&notes),
		    type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, name_size);
		const u8 *id;

		cursor_seek(&notes, ALIGN(notes.pos, alignment));
		id = cursor_take(&notes, size);
		if (id && name && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    !memcmp(name, "GNU", 4) && size <= MAX_BUILD_ID) {
			memcpy(image->build_id, id, size);
			image->build_id_size = size;
			return;
		}
		cursor_seek(&notes, ALIGN(notes.pos, alignment));
	}
}

bool elf_image_parse(struct elf_image *image, struct cursor bytes, u64 page_size)
{
	u64 lowest = UINT64_MAX;
	Elf64_Ehdr header;

	if (!cursor_read(&bytes, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > ARRAY_SIZE(image->headers) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return false;
	cursor_seek(&bytes, header.e_phoff);
	if (!cursor_read(&bytes, image->headers, header.e_phnum * sizeof(Elf64_Phdr)))
		return false;
	image->type = header.e_type;
	image->nr_headers = header.e_phnum;
	image->build_id_size = 0;
	for (u32 i = 0; i < image->nr_headers; i++) {
		const Elf64_Phdr *phdr = &image->headers[i];
		struct cursor notes = bytes;

		if (phdr->p_type == PT_LOAD)
			lowest = MIN(lowest, ALIGN_DOWN(phdr->p_vaddr, page_size));
		if (phdr->p_type == PT_NOTE) {
			cursor_seek(&notes, phdr->p_offset);
			find_build_id(image, cursor_sub(&notes, phdr->p_filesz),
				      phdr->p_align == 8 ? 8 : 4);
		}
	}
	image->bias = -lowest;
	return lowest != UINT64_MAX;
}

bool elf_image_at(const struct target *target, u64 address, struct elf_image *image)
{
	return elf_image_parse(image, target_dumped(target, address, target->page_size),
			       target->page_size);
}

const Elf64_Phdr *elf_image_header(const struct elf_image *image, u32 type)
{
	for (u32 i = 0; i < image->nr_headers; i++)
		if (image->headers[i].p_type == type)
			return &image->headers[i];
	return NULL;
}

struct range elf_image_data(const struct elf_image *image)
{
	struct range data = { UINT64_MAX, 0 };

	for (u32 i = 0; i < image->nr_headers; i++) {
		const Elf64_Phdr *load = &image->headers[i];
		u64 address = image->bias + load->p_vaddr;

		if (load->p_type == PT_LOAD && (load->p_flags & PF_W)) {
			data.start = MIN(data.start, address);
			data.end = MAX(data.end, address + load->p_memsz);
		}
	}
	return data.start < data.end ? data : (struct range){};
}

/* Reads a module by the addresses in its headers: from the target, or else from its file. */
struct image_reader {
	struct target *target;
	struct module *module;
	struct elf_image image;
	u64 symbols, strings, strings_size, gnu_hash;
};

static bool image_read(struct image_reader *r, u64 vaddr, void *out, size_t size)
{
	const struct mapped_file *file;

	if (target_read(r->target, r->image.bias + vaddr, out, size))
		return true;
	file = module_try_file(r->target, r->module);
	for (u32 i = 0; file && i < r->image.nr_headers; i++) {
		const Elf64_Phdr *load = &r->image.headers[i];
		struct cursor bytes = cursor_make(file->data, file->size);

		if (load->p_type != PT_LOAD || vaddr - load->p_vaddr >= load->p_filesz)
			continue;
		cursor_seek(&bytes, load->p_offset + (vaddr - load->p_vaddr));
		return cursor_read(&bytes, out, size);
	}
	return false;
}

static void read_dynamic(struct image_reader *r, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entry;

	for (u64 i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		u64 value;

		if (!image_read(r, dynamic->p_vaddr + i * sizeof(entry), &entry, sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			return;
		/* glibc relocates these pointers in memory; musl does not. */
		value = entry.d_un.d_ptr;
		if (value >= r->module->start)
			value -= r->image.bias;
		if (entry.d_tag == DT_SYMTAB)
			r->symbols = value;
		else if (entry.d_tag == DT_STRTAB)
			r->strings = value;
		else if (entry.d_tag == DT_GNU_HASH)
			r->gnu_hash = value;
		else if (entry.d_tag == DT_STRSZ)
			r->strings_size = entry.d_un.d_val;
	}
}

/* Whether symbol @index defines @name: 1, 0, or -1 past the end of the table. */
static int symbol_defines(struct image_reader *r, u32 index, const char *name, u64 *address)
{
	char text[MAX_SYMBOL_NAME];
	size_t size = strlen(name) + 1;
	Elf64_Sym symbol;

	if (size > sizeof(text) ||
	    !image_read(r, r->symbols + index * sizeof(symbol), &symbol, sizeof(symbol)))
		return 0;
	if (symbol.st_name >= r->strings_size)
		return -1;
	*address = r->image.bias + symbol.st_value;
	return symbol.st_shndx != SHN_UNDEF &&
	       image_read(r, r->strings + symbol.st_name, text, size) && !memcmp(text, name, size);
}

/* 1 if found, 0 if surely absent, -1 if the hash table is not in the dump. */
static int find_by_hash(struct image_reader *r, const char *name, u64 *address)
{
	struct {
		u32 nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
	} table;
	u32 hash = 5381, index, link = 0;
	u64 buckets;

	if (!r->gnu_hash || !image_read(r, r->gnu_hash, &table, sizeof(table)) || !table.nr_buckets)
		return -1;
	for (const char *p = name; *p; p++)
		hash = hash * 33 + (u8)*p;
	buckets = r->gnu_hash + sizeof(table) + table.nr_bloom_words * sizeof(u64);
	if (!image_read(r, buckets + hash % table.nr_buckets * sizeof(u32), &index, sizeof(index)))
		return -1;
	for (; index && !(link & 1) && index < MAX_EXPORTS; index++) {
		if (!image_read(r,
				buckets + ((u64)table.nr_buckets + index - table.first_symbol) *
						  sizeof(u32),
				&link, sizeof(link)))
			return -1;
		if ((link | 1) == (hash | 1) && symbol_defines(r, index, name, address) > 0)
			return 1;
	}
	return 0;
}

/* The table's length is not recorded, and a dump may have holes in it. */
static bool may_have_symbol(const struct image_reader *r, u32 index)
{
	u64 end = r->strings > r->symbols ? r->strings : r->module->end - r->image.bias;

	return index < MAX_EXPORTS && r->symbols + index * sizeof(Elf64_Sym) < end;
}

static int find_by_scan(struct image_reader *r, const char *name, u64 *address)
{
	int found = 0;

	for (u32 i = 1; !found && may_have_symbol(r, i); i++)
		found = symbol_defines(r, i, name, address);
	return found;
}

static bool find_tables(struct image_reader *r)
{
	if (!module_elf_image(r->target, r->module, &r->image))
		return false;
	for (u32 i = 0; i < r->image.nr_headers; i++)
		if (r->image.headers[i].p_type == PT_DYNAMIC)
			read_dynamic(r, &r->image.headers[i]);
	return r->symbols && r->strings;
}

u64 module_export(struct target *target, struct module *module, const char *name)
{
	struct image_reader r = { .target = target, .module = module };
	u64 address = 0;
	int found;

	if (!find_tables(&r))
		return 0;
	found = find_by_hash(&r, name, &address);
	if (found < 0)
		found = find_by_scan(&r, name, &address);
	return found > 0 ? address : 0;
}

void module_for_each_export(struct target *target, struct module *module, export_visitor *visit,
			    void *context)
{
	struct image_reader r = { .target = target, .module = module };
	char name[MAX_SYMBOL_NAME];
	Elf64_Sym symbol;

	if (!find_tables(&r))
		return;
	for (u32 i = 1; may_have_symbol(&r, i); i++) {
		if (!image_read(&r, r.symbols + i * sizeof(symbol), &symbol, sizeof(symbol)))
			continue;
		if (symbol.st_name >= r.strings_size)
			return;
		if (target_read_string(target, r.image.bias + r.strings + symbol.st_name, name,
				       sizeof(name)))
			visit(context, &symbol, name);
	}
}
