#include "inspector/dwarf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <zlib.h>

#include "inspector/base/hashmap.h"
#include "inspector/base/text.h"

#define DEBUG_FOLDER   "/usr/lib/debug"
#define MAX_VDSO_BYTES (64 * KiB)

struct debug_files {
	struct hashmap by_module; /* to a struct debug_file, or to 0 for a file that is not ELF */
	VEC(struct debug_file *) all;
	struct debug_file *vdso;
	u64 vdso_start, vdso_size;
};

/* What a separate file must be. */
struct wanted {
	const u8 *build_id;
	size_t build_id_size; /* if 0, the checksum decides */
	u32 checksum;
	struct elf_file *found;
	struct target *target;
};

static void elf_file_close(struct elf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	free(file->copy);
	mapped_file_close(&file->mapped);
	*file = (struct elf_file){};
}

static void debug_files_destroy(void *data)
{
	struct debug_files *files = data;

	vec_for_each(entry, &files->all) {
		struct debug_file *file = *entry;

		vec_free(&file->symbols);
		vec_free(&file->units);
		vec_free(&file->globals);
		vec_free(&file->thread_locals);
		dwarf_cfi_end(file->eh_frame);
		elf_file_close(&file->dumped_eh_frame);
		elf_file_close(&file->binary);
		elf_file_close(&file->separate);
		elf_file_close(&file->shared);
	}
	vec_free(&files->all);
	hashmap_free(&files->by_module);
}

static struct debug_file *debug_file_create(struct target *target, const char *name,
					    const struct elf_image *image)
{
	struct debug_file *file = arena_alloc(&target->arena, sizeof(*file));

	*file = (struct debug_file){ .target = target, .name = name, .image = *image };
	vec_push(&target->debug_files->all, file);
	return file;
}

/* The vDSO is no file, but all of it is in memory. */
static void find_vdso(struct target *target, struct debug_files *files)
{
	const struct segment *segment;
	struct elf_image image;
	struct cursor bytes;
	u64 start = target_auxv(target, AT_SYSINFO_EHDR);

	segment = target_segment(target, start);
	if (!segment)
		return;
	bytes = target_dumped(target, start, MIN(segment->end - start, MAX_VDSO_BYTES));
	if (bytes.failed || !elf_image_parse(&image, bytes, target->page_size))
		return;
	image.bias += start;
	files->vdso = debug_file_create(target, "[vdso]", &image);
	files->vdso->binary.copy = memcpy(xcalloc(1, bytes.len), bytes.data, bytes.len);
	files->vdso->binary.elf = elf_memory(files->vdso->binary.copy, bytes.len);
	files->vdso_start = start;
	files->vdso_size = bytes.len;
}

static struct debug_files *debug_files_get(struct target *target)
{
	if (!target->debug_files) {
		elf_version(EV_CURRENT);
		target->debug_files = arena_alloc(&target->arena, sizeof(*target->debug_files));
		target_on_destroy(target, debug_files_destroy, target->debug_files);
		find_vdso(target, target->debug_files);
	}
	return target->debug_files;
}

struct debug_file *debug_file_of(struct target *target, struct module *module)
{
	struct hashmap *known = &debug_files_get(target)->by_module;
	void **found = hashmap_find_pointer(known, pointer_key(module));
	struct debug_file *file = NULL;
	struct elf_image image;

	if (found)
		return *found;
	if (module && module_elf_image(target, module, &image)) {
		file = debug_file_create(target, module->name, &image);
		file->module = module;
	}
	*hashmap_pointer_slot(known, pointer_key(module)) = file;
	return file;
}

static bool loads(const struct debug_file *file, u64 address)
{
	for (u32 i = 0; file && i < file->image.nr_headers; i++) {
		const Elf64_Phdr *load = &file->image.headers[i];

		if (load->p_type == PT_LOAD &&
		    address - file->image.bias - load->p_vaddr < load->p_memsz)
			return true;
	}
	return false;
}

struct debug_file *debug_file_at(struct target *target, u64 address)
{
	struct debug_files *files = debug_files_get(target);
	size_t i = vec_upper_bound(&target->mappings, start, address);
	const struct mapping *mapping = i ? &target->mappings.items[i - 1] : NULL;
	struct debug_file *file;

	if (address - files->vdso_start < files->vdso_size)
		return files->vdso;
	if (!mapping)
		return NULL;
	/* Zero-filled data lies beyond the last mapping of its file. */
	file = debug_file_of(target, mapping->module);
	return address < mapping->end || loads(file, address) ? file : NULL;
}

Elf_Scn *elf_section_named(Elf *elf, const char *name)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;

		if (found && !strcmp(found, name) && header.sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}

Elf *debug_file_binary(struct debug_file *file)
{
	if (debug_file_needs(file, PART_BINARY) && file->module) {
		const struct mapped_file *mapped = module_try_file(file->target, file->module);

		/* Not elf_memory(): libelf writes to the headers of a section that it unpacks. */
		if (mapped)
			file->binary.elf = elf_begin(mapped->fd, ELF_C_READ_MMAP, NULL);
	}
	return file->binary.elf;
}

void debug_file_want(struct debug_file *file)
{
	if (file->module)
		module_file(file->target, file->module);
}

static bool is_wanted(const struct wanted *wanted, const struct elf_file *file)
{
	const void *id;

	if (!wanted->build_id_size)
		return crc32_z(0, file->mapped.data, file->mapped.size) == wanted->checksum;
	return dwelf_elf_gnu_build_id(file->elf, &id) == (ssize_t)wanted->build_id_size &&
	       !memcmp(id, wanted->build_id, wanted->build_id_size);
}

static void __printf(2, 3) try_file(const struct wanted *wanted, const char *fmt, ...)
{
	struct elf_file file = {};
	va_list ap;
	char *path;

	if (wanted->found->elf)
		return;
	va_start(ap, fmt);
	path = xvasprintf(fmt, ap);
	va_end(ap);
	if (!mapped_file_open(&file.mapped, path, NULL))
		file.elf = elf_begin(file.mapped.fd, ELF_C_READ_MMAP, NULL);
	if (file.elf && is_wanted(wanted, &file)) {
		*wanted->found = file;
	} else {
		if (file.elf)
			target_warn(wanted->target, "the debug file '%s' is from another build",
				    path);
		elf_file_close(&file);
	}
	free(path);
}

/* The host's debug files are safe to use with any sysroot, since the build id is checked. */
static void try_build_id(const struct wanted *wanted)
{
	const struct target *target = wanted->target;
	struct strbuf name = {};

	if (!wanted->build_id_size)
		return;
	for (size_t i = 0; i < wanted->build_id_size; i++)
		strbuf_printf(&name, i == 1 ? "/%02x" : "%02x", wanted->build_id[i]);
	if (target->root)
		try_file(wanted, "%s" DEBUG_FOLDER "/.build-id/%s.debug", target->root,
			 strbuf_text(&name));
	if (target->spec.sysroot)
		try_file(wanted, "%s/.build-id/%s.debug", target->spec.sysroot, strbuf_text(&name));
	try_file(wanted, DEBUG_FOLDER "/.build-id/%s.debug", strbuf_text(&name));
	strbuf_free(&name);
}

/* Look for the file called @link where gdb does, and in the sysroot's own folder. */
static void try_link(const struct wanted *wanted, const struct module *module, const char *link)
{
	const struct target *target = wanted->target;
	const char *root = target->root ? target->root : "";
	int len = module->name - module->path;

	try_file(wanted, "%s%.*s%s", root, *link == '/' ? 0 : len, module->path, link);
	try_file(wanted, "%s%.*s.debug/%s", root, len, module->path, link);
	try_file(wanted, "%s" DEBUG_FOLDER "%.*s%s", root, len, module->path, link);
	if (target->spec.sysroot)
		try_file(wanted, "%s/%s", target->spec.sysroot, basename(link));
}

static void find_separate(struct debug_file *file)
{
	static const char *const endings[] = { "debug", "dbg" };
	struct wanted wanted = { file->image.build_id, file->image.build_id_size,
				 .found = &file->separate, .target = file->target };
	Elf *binary = debug_file_binary(file);
	const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &wanted.checksum) : NULL;

	if (elf_section_named(binary, ".debug_info"))
		return;
	try_build_id(&wanted);
	if (!file->module || (!link && !wanted.build_id_size))
		return;
	if (link) {
		try_link(&wanted, file->module, link);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		char *guess = xasprintf("%s.%s", file->name, endings[i]);

		try_link(&wanted, file->module, guess);
		free(guess);
	}
}

Elf *debug_file_separate(struct debug_file *file)
{
	if (debug_file_needs(file, PART_SEPARATE))
		find_separate(file);
	return file->separate.elf;
}

/* False if @dwarf refers to a shared file that is missing: libdw would go and open any path. */
static bool attach_shared(struct debug_file *file, Dwarf *dwarf)
{
	struct wanted wanted = { .found = &file->shared, .target = file->target };
	const char *link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);

	if (size <= 0)
		return true;
	wanted.build_id = id;
	wanted.build_id_size = size;
	try_build_id(&wanted);
	if (file->module)
		try_link(&wanted, file->module, link);
	if (file->shared.elf && !elf_section_named(file->shared.elf, ".gnu_debugaltlink"))
		file->shared.dwarf = dwarf_begin_elf(file->shared.elf, DWARF_C_READ, NULL);
	if (!file->shared.dwarf) {
		target_warn(
			file->target,
			"the debug information of %s also needs '%s'; put a copy under --sysroot",
			file->name, link);
		return false;
	}
	dwarf_setalt(dwarf, file->shared.dwarf);
	return true;
}

static Elf_Scn *packed_section(Elf *elf, const char *name)
{
	Elf_Scn *section = elf_section_named(elf, name);
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
		return NULL;
	return elf_rawdata(section, NULL) ? section : NULL;
}

/*
 * libdw would unpack one section after another, which is most of the time that a small dump takes.
 * Once a section's header and raw data are loaded, libelf touches nothing that another shares.
 * What fails here, libdw tries again.
 */
static void unpack_in_parallel(Elf *elf)
{
	static const char *const names[] = { ".debug_info", ".debug_line",   ".debug_loclists",
					     ".debug_loc",  ".debug_abbrev", ".debug_str" };
	Elf_Scn *sections[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sections[i] = packed_section(elf, names[i]);
#pragma omp parallel for schedule(dynamic) if (sections[0])
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (sections[i])
			elf_compress(sections[i], 0, 0);
}

Dwarf *debug_file_dwarf(struct debug_file *file)
{
	struct elf_file *owner;

	if (!debug_file_needs(file, PART_DWARF))
		return file->dwarf;
	owner = debug_file_separate(file) ? &file->separate : &file->binary;
	unpack_in_parallel(owner->elf);
	if (owner->elf)
		owner->dwarf = dwarf_begin_elf(owner->elf, DWARF_C_READ, NULL);
	if (owner->dwarf && attach_shared(file, owner->dwarf))
		file->dwarf = owner->dwarf;
	return file->dwarf;
}
