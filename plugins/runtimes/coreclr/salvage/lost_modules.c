/*
 * Assemblies whose Modules are missing from a truncated dump are known only by their files, which
 * cannot be verified. They are added to the list of modules, so that their types and code can be
 * read.
 */
#include "inspector/heap/type_names.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define MAX_FILES 4096
/* Stands for the address of an image. Nothing is mapped there, so every read goes to the file. */
#define NO_BASE BIT(62)

/* The host's list of trusted assemblies is made first, so it lies early in a core. */
#define LIST_MARK	"/System.Runtime.dll"
#define MAX_LIST_SEARCH (64 * MiB)
#define MAX_LIST_SIZE	MiB

struct finder {
	struct clr *clr;
	struct strmap seen; /* names of files */
	u32 missing;
};

static bool take_assembly(void *context, struct cursor file)
{
	struct clr_module *module = context;
	struct pe_range range;
	struct cursor bytes;

	if (!pe_parse(&module->image, file) ||
	    !pe_metadata_range(pe_file_view(&module->image, file, module->image.cli_header.rva),
			       &range))
		return false;
	bytes = pe_file_view(&module->image, file, range.rva);
	module->file = file;
	return metadata_parse(&module->metadata, cursor_sub(&bytes, range.size));
}

static bool is_entry_assembly(struct clr *clr, const struct clr_module *module)
{
	return !name_is_library(clr->heap, basename(module->path)) &&
	       pe_entry_point(
		       pe_file_view(&module->image, module->file, module->image.cli_header.rva));
}

static void add_file(struct finder *f, const char *path)
{
	struct clr_module module = { .base = NO_BASE, .has_image = true, .has_metadata = true };
	struct clr *clr = f->clr;
	struct clr_module **list;

	if (!ends_with(path, ".dll") || f->seen.entries.len >= MAX_FILES ||
	    strmap_add(&f->seen, basename(path))->value++)
		return;
	if (!target_find_file(clr->target, path, take_assembly, &module)) {
		f->missing++;
		return;
	}
	module.path = arena_strdup(&clr->arena, path);
	vec_push(&clr->modules, arena_copy(&clr->arena, &module, sizeof(module)));
	/* The entry assembly is looked for among the first that were loaded. */
	list = clr->modules.items;
	if (!clr->assemblies && clr->modules.len > 2 && is_entry_assembly(clr, &module)) {
		struct clr_module *entry = vec_last(&clr->modules);

		vec_last(&clr->modules) = list[1];
		list[1] = entry;
	}
}

/* The text around @mark in @bytes, if it is a list of paths that the core library is in. */
static char *copy_list(struct cursor bytes, const u8 *mark)
{
	const u8 *start = memrchr(bytes.data, 0, mark - bytes.data);
	const u8 *end = memchr(mark, 0, bytes.data + bytes.len - mark);

	if (!start || !end || end - start > (ptrdiff_t)MAX_LIST_SIZE ||
	    !strstr((const char *)start + 1, ".dll:") ||
	    !strstr((const char *)start + 1, CORELIB_NAME))
		return NULL;
	return xstrdup((const char *)start + 1);
}

static char *find_trusted_list(const struct target *target)
{
	u64 budget = MAX_LIST_SEARCH;

	vec_for_each(segment, &target->segments) {
		u64 size = segment->data ? MIN(segment->end - segment->start, budget) : 0;
		const u8 *at = segment->data, *end = size ? at + size : at;

		budget -= size;
		while (at < end && (at = memmem(at, end - at, LIST_MARK, strlen(LIST_MARK)))) {
			char *list = copy_list(cursor_make(segment->data, size), at);

			if (list)
				return list;
			at = memchr(at, 0, end - at) ?: end;
		}
	}
	return NULL;
}

/*
 * gcore writes the list of mapped files last. If it is missing, use the host's trusted assemblies.
 */
static void add_trusted_files(struct finder *f)
{
	char *list = find_trusted_list(f->clr->target), *rest = list;

	while (rest)
		add_file(f, strsep(&rest, ":"));
	free(list);
}

void salvage_add_lost_modules(struct clr *clr)
{
	struct finder f = { clr };
	size_t kept = 0;

	/* A Module that is lost has neither an image nor metadata. */
	vec_for_each(each, &clr->modules) {
		if (!(*each)->base && clr_is_lost_data(clr, (*each)->address))
			continue;
		strmap_add(&f.seen, clr_module_name(clr, *each))->value = 1;
		clr->modules.items[kept++] = *each;
	}
	clr->modules.len = kept;
	vec_for_each(file, &clr->target->modules)
		add_file(&f, (*file)->path);
	if (!clr->target->modules.len)
		add_trusted_files(&f);
	clr->salvage->nr_missing_files = f.missing;
	clr->modules_whole = clr->modules.len && !f.missing;
	strmap_free(&f.seen);
}
