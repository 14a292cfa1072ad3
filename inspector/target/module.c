#include "inspector/target/module.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspector/base/strmap.h"
#include "inspector/base/text.h"

/* How much of a file without a build id is compared with the dump. */
#define MAX_COMPARED_BYTES (256 * KiB)

#define KEEP_HEADERS "set bit 4 (0x10) of /proc/PID/coredump_filter for the next dump"

struct module *module_create(struct target *target, const char *path)
{
	struct module *module = arena_alloc(&target->arena, sizeof(*module));
	char *copy = arena_strdup(&target->arena, path);

	module->deleted = ends_with(copy, DELETED_MARK);
	if (module->deleted)
		copy[strlen(copy) - strlen(DELETED_MARK)] = '\0';
	module->path = copy;
	module->name = strrchr(copy, '/') ? strrchr(copy, '/') + 1 : copy;
	return module;
}

void module_close(struct module *module)
{
	mapped_file_close(&module->file);
	free((char *)module->problem);
}

/*
 * Whether @mapping belongs to the same load as @module. A mapping of offset 0 starts a new load,
 * except that a small file maps its first page several times in a row.
 */
static bool continues(const struct module *module, const struct mapping *mapping, u64 page_size)
{
	return module && (mapping->offset || (mapping->start - module->start <= 2 * page_size &&
					      mapping->start == module->end));
}

void modules_group(struct target *target)
{
	struct strmap latest = {};

	vec_for_each(mapping, &target->mappings) {
		struct module *module = mapping->module;
		void **known = &strmap_add(&latest, module->path)->pointer;

		if (continues(*known, mapping, target->page_size)) {
			mapping->module = *known;
		} else {
			module->start = mapping->start;
			module->first_offset = mapping->offset;
			*known = module;
			vec_push(&target->modules, module);
		}
		mapping->module->end = mapping->end;
	}
	strmap_free(&latest);
}

struct module *module_by_name(const struct target *target, const char *name)
{
	vec_for_each(module, &target->modules)
		if (!strcmp((*module)->name, name))
			return *module;
	return NULL;
}

struct module *module_at(const struct target *target, u64 address)
{
	const struct mapping *mapping = target_mapping(target, address);

	return mapping ? mapping->module : NULL;
}

/* Where the image that begins with @segment ends, or 0 if none does. */
static u64 image_end(const struct target *target, const struct segment *segment)
{
	struct elf_image image;
	u64 end = 0;

	if ((segment->flags & SEGMENT_WRITE) || !elf_image_at(target, segment->start, &image))
		return 0;
	for (u32 i = 0; i < image.nr_headers; i++)
		if (image.headers[i].p_type == PT_LOAD)
			end = MAX(end, image.headers[i].p_vaddr + image.headers[i].p_memsz);
	return segment->start + image.bias + end;
}

struct module *module_by_name_or_export(struct target *target, const char *name, const char *symbol)
{
	if (target->modules.len)
		return module_by_name(target, name);
	vec_for_each(segment, &target->segments) {
		struct module image = { name, name, .start = segment->start,
					.end = image_end(target, segment),
					.identity = IDENTITY_UNUSABLE };

		if (image.end <= image.start || !module_export(target, &image, symbol))
			continue;
		module_reject(&image, "the dump does not list its files");
		vec_push(&target->modules, arena_copy(&target->arena, &image, sizeof(image)));
		return vec_last(&target->modules);
	}
	return NULL;
}

struct module *module_main(const struct target *target)
{
	u64 headers = target_auxv(target, AT_PHDR);

	return headers ? module_at(target, headers) : NULL;
}

bool module_lacks_header(const struct target *target, const struct module *module)
{
	return !module->first_offset && target_dumped(target, module->start, 1).failed;
}

static bool dumped_image(const struct target *target, const struct module *module,
			 struct elf_image *image)
{
	return !module->first_offset &&
	       elf_image_parse(image,
			       target_dumped(target, module->start, module->end - module->start),
			       target->page_size);
}

/* Compare the read-only pages that the dump has, from the header on, with @file. */
static enum module_identity compare_pages(const struct target *target, const struct module *module,
					  const struct mapped_file *file)
{
	const struct mapping *first = target_mapping(target, module->start);
	const struct segment *segment = target_segment(target, module->start);
	struct cursor dumped;

	if (!first || !segment || (segment->flags & SEGMENT_WRITE))
		return IDENTITY_UNKNOWN;
	dumped = target_dumped(target, first->start,
			       MIN(first->end - first->start, MAX_COMPARED_BYTES));
	if (dumped.failed)
		return IDENTITY_UNKNOWN;
	if (first->offset >= file->size || memcmp(dumped.data, file->data + first->offset,
						  MIN(dumped.len, file->size - first->offset)) != 0)
		return IDENTITY_UNUSABLE;
	return IDENTITY_MATCHES;
}

/* The loader adds the bias to some entries, and fills in DT_DEBUG. */
static bool entry_agrees(const Elf64_Dyn *dumped, const Elf64_Dyn *stored, u64 bias)
{
	return dumped->d_tag == stored->d_tag &&
	       (stored->d_tag == DT_DEBUG || dumped->d_un.d_val == stored->d_un.d_val ||
		dumped->d_un.d_val == stored->d_un.d_val + bias);
}

/*
 * The loader writes to the page of the dynamic section, so even a core without ELF headers has it.
 * Its place and its entries tell where the code ends, and how large the symbol tables are.
 */
static enum module_identity compare_dynamic(const struct target *target,
					    const struct module *module,
					    const struct mapped_file *file)
{
	struct cursor stored = cursor_make(file->data, file->size), dumped;
	const Elf64_Phdr *dynamic;
	struct elf_image image;
	Elf64_Dyn ours, theirs;
	u64 bias;

	if (!elf_image_parse(&image, stored, target->page_size))
		return IDENTITY_UNKNOWN;
	dynamic = elf_image_header(&image, PT_DYNAMIC);
	if (!dynamic)
		return IDENTITY_UNKNOWN;
	bias = image.bias + module->start;
	dumped = target_dumped(target, bias + dynamic->p_vaddr, dynamic->p_filesz);
	cursor_seek(&stored, dynamic->p_offset);
	while (cursor_read(&stored, &ours, sizeof(ours)) &&
	       cursor_read(&dumped, &theirs, sizeof(theirs))) {
		if (!entry_agrees(&theirs, &ours, bias))
			return IDENTITY_UNUSABLE;
		if (ours.d_tag == DT_NULL)
			return IDENTITY_SAME_LAYOUT;
	}
	return IDENTITY_UNKNOWN;
}

static enum module_identity identify(const struct target *target, const struct module *module,
				     const struct mapped_file *file)
{
	struct elf_image wanted, found;

	if (module_lacks_header(target, module))
		return compare_dynamic(target, module, file);
	if (!dumped_image(target, module, &wanted) || !wanted.build_id_size)
		return compare_pages(target, module, file);
	if (elf_image_parse(&found, cursor_make(file->data, file->size), target->page_size) &&
	    found.build_id_size == wanted.build_id_size &&
	    !memcmp(found.build_id, wanted.build_id, wanted.build_id_size))
		return IDENTITY_MATCHES;
	return IDENTITY_UNUSABLE;
}

static void set_problem(struct module *module, const char *text)
{
	free((char *)module->problem);
	module->problem = xstrdup(text);
}

/* Keep the file at @dir/@path if it is better than what is known. The first problem met is kept. */
static void try_path(const struct target *target, struct module *module, const char *dir,
		     const char *path)
{
	enum module_identity identity = IDENTITY_UNUSABLE;
	struct mapped_file file = {};
	struct error err;
	char *full;
	int ret;

	if (module->identity == IDENTITY_MATCHES)
		return;
	full = xasprintf("%s%s%s", dir, *dir && *path != '/' ? "/" : "", path);
	ret = mapped_file_open(&file, full, &err);
	if (!ret) {
		identity = path == module->exact_path ? IDENTITY_MATCHES
						      : identify(target, module, &file);
		error_format(&err,
			     identity == IDENTITY_UNKNOWN
				     ? "the dump has nothing to check '%s' against"
				     : "'%s' is another build",
			     full);
	}
	if (!module->problem ||
	    (ret != -ENOENT && identity != IDENTITY_MATCHES && !module->file.data))
		set_problem(module, err.text);
	if (identity < module->identity) {
		mapped_file_close(&module->file);
		module->file = file;
		module->identity = identity;
	} else {
		mapped_file_close(&file);
	}
	free(full);
}

/* It is copied out, since libelf wants a descriptor. */
static void try_embedded(struct module *module)
{
	struct mapped_file file;
	int fd;

	if (!module->embedded.len || module->identity == IDENTITY_MATCHES)
		return;
	fd = memfd_create("module", MFD_CLOEXEC);
	if (fd < 0)
		return;
	if (write(fd, module->embedded.data, module->embedded.len) !=
	    (ssize_t)module->embedded.len) {
		close(fd);
	} else if (!mapped_file_adopt(&file, fd, module->path, NULL)) {
		mapped_file_close(&module->file);
		module->file = file;
		module->identity = IDENTITY_MATCHES;
	}
}

static void find_file(struct target *target, struct module *module)
{
	module->identity = IDENTITY_UNUSABLE;
	if (module->exact_path)
		try_path(target, module, "", module->exact_path);
	/* A file that the user brings may have more debugging information. */
	if (!target->spec.sysroot)
		try_embedded(module);
	try_path(target, module, target->root ? target->root : "", module->path);
	/* People also copy just the files that they were asked for into one folder. */
	if (target->spec.sysroot)
		try_path(target, module, target->spec.sysroot, module->name);
	try_embedded(module);
	if (module->identity == IDENTITY_SAME_LAYOUT) {
		module->identity = IDENTITY_MATCHES;
		target_warn(
			target,
			"the dump lacks ELF headers, so files were matched by their layout and not by build id; " KEEP_HEADERS);
	}
}

static void close_taken(void *file)
{
	mapped_file_close(file);
}

static struct cursor offer_file(struct target *target, const char *dir, const char *path,
				file_taker *take, void *context)
{
	char *full = xasprintf("%s/%s", dir, path);
	struct mapped_file file = {};

	if (!mapped_file_open(&file, full, NULL) &&
	    take(context, cursor_make(file.data, file.size)))
		target_on_destroy(target, close_taken,
				  arena_copy(&target->arena, &file, sizeof(file)));
	else
		mapped_file_close(&file);
	free(full);
	return cursor_make(file.data, file.size);
}

bool target_find_file(struct target *target, const char *path, file_taker *take, void *context)
{
	struct cursor bytes;

	vec_for_each(companion, &target->companions)
		if (!strcmp(companion->path, path) && take(context, companion->bytes))
			return true;
	bytes = offer_file(target, target->root ?: "", path, take, context);
	if (bytes.failed && target->spec.sysroot)
		bytes = offer_file(target, target->spec.sysroot, basename(path), take, context);
	if (!bytes.failed)
		vec_push(&target->companions,
			 (struct companion){ arena_strdup(&target->arena, path), bytes });
	return !bytes.failed;
}

const struct mapped_file *module_candidate(struct target *target, struct module *module)
{
#pragma omp critical(module)
	if (module->identity == IDENTITY_UNCHECKED)
		find_file(target, module);
	return module->identity == IDENTITY_UNUSABLE ? NULL : &module->file;
}

void module_accept(struct module *module)
{
	if (module->identity == IDENTITY_UNKNOWN)
		module->identity = IDENTITY_MATCHES;
}

void module_reject(struct module *module, const char *why)
{
	module->identity = IDENTITY_UNUSABLE;
	set_problem(module, why);
}

const struct mapped_file *module_try_file(struct target *target, struct module *module)
{
	const struct mapped_file *file = module_candidate(target, module);

	return module->identity == IDENTITY_MATCHES ? file : NULL;
}

const struct mapped_file *module_file(struct target *target, struct module *module)
{
	const struct mapped_file *file = module_try_file(target, module);
	struct strbuf id = {};
	struct elf_image image;

	if (file)
		return file;
	if (dumped_image(target, module, &image) && image.build_id_size) {
		strbuf_puts(&id, " with build id ");
		strbuf_add_hex(&id, image.build_id, image.build_id_size);
	}
	target_warn(target, "%s%s is needed, but %s; %s", module->path, strbuf_text(&id),
		    module->problem,
		    module->identity == IDENTITY_UNKNOWN ? KEEP_HEADERS
							 : "put a copy under --sysroot");
	if (target->arch != arch_of_host() && module->identity != IDENTITY_UNKNOWN)
		target_warn(
			target,
			"the dump is from %s, so this machine's libraries do not match it; give --sysroot the unpacked image of the program, or a folder of the files that 'heapscope info --json' lists; a 'heapscope snapshot' includes them all",
			target->arch->name);
	strbuf_free(&id);
	return NULL;
}

bool module_elf_image(struct target *target, struct module *module, struct elf_image *image)
{
	if (!dumped_image(target, module, image)) {
		const struct mapped_file *file = NULL;

		/* Try the file only if the dump lacks the header, not if it has other bytes there. */
		if (module_lacks_header(target, module))
			file = module_try_file(target, module);
		if (!file ||
		    !elf_image_parse(image, cursor_make(file->data, file->size), target->page_size))
			return false;
	}
	image->bias += module->start;
	return true;
}

/*
 * How many bytes from @address on still equal the file. In an ELF file that leaves out whatever is
 * loaded writable, as relocated data is made read-only afterwards.
 */
static u64 unchanged_bytes(const struct target *target, const struct module *module,
			   const struct segment *segment, u64 address)
{
	struct elf_image image;

	if (segment && (segment->flags & SEGMENT_WRITE))
		return 0;
	if (!elf_image_parse(&image, cursor_make(module->file.data, module->file.size),
			     target->page_size))
		return UINT64_MAX;
	address -= module->start + image.bias;
	for (u32 i = 0; i < image.nr_headers; i++) {
		const Elf64_Phdr *load = &image.headers[i];

		if (load->p_type == PT_LOAD && !(load->p_flags & PF_W) &&
		    address - load->p_vaddr < load->p_filesz)
			return load->p_filesz - (address - load->p_vaddr);
	}
	return 0;
}

struct cursor module_view(struct target *target, u64 address, u64 max)
{
	const struct mapping *mapping = target_mapping(target, address);
	const struct segment *segment = target_segment(target, address);
	const struct mapped_file *file = mapping ? module_try_file(target, mapping->module) : NULL;
	u64 offset, unchanged;

	if (!file)
		return cursor_make(NULL, 0);
	offset = mapping->offset + (address - mapping->start);
	unchanged = unchanged_bytes(target, mapping->module, segment, address);
	if (offset >= file->size || !unchanged)
		return cursor_make(NULL, 0);
	max = MIN(MIN(max, unchanged), MIN(mapping->end - address, file->size - offset));
	return cursor_make(file->data + offset, max);
}
