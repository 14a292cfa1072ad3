/* Loaded modules: their list, their images and their metadata. */
#include <limits.h>

#include "plugins/runtimes/coreclr/vm/clr.h"

#define MAX_MODULES (1u << 20)

/* The list of assemblies is a count and then a chain of blocks. */
#define LIST_FIRST_BLOCK 8
#define BLOCK_CAPACITY	 8
#define BLOCK_ENTRIES	 16

/* Within a PEAssembly. */
#define ASSEMBLY_FILE_IMAGE  8
#define ASSEMBLY_FILE_READER 24

#define IMAGE_IS_MAPPED 1u

/* A PEImage begins with its path. */
struct raw_string {
	u32 size, capacity; /* in bytes, with the terminator */
	u32 flags, unused;
	u64 data;
};

#define STRING_FORM  7u
#define STRING_UTF16 4u

static const char *read_module_path(struct clr *clr, u64 image)
{
	struct raw_string string;
	struct strbuf text = {};
	u8 bytes[2 * PATH_MAX];

	if (!target_read(clr->target, image, &string, sizeof(string)) ||
	    string.size <= sizeof(u16) || string.size > sizeof(bytes) ||
	    !target_read(clr->target, string.data, bytes, string.size))
		return NULL;
	if ((string.flags & STRING_FORM) == STRING_UTF16)
		strbuf_add_encoded(&text, bytes, string.size - sizeof(u16), TEXT_UTF16LE);
	else
		strbuf_add(&text, bytes, string.size - 1);
	return strbuf_keep(&text, &clr->arena);
}

static void read_module(struct clr *clr, struct clr_module *module)
{
	const struct clr_layout *layout = clr->layout;
	struct reader r = clr_reader(clr);
	u64 file = read_u64(&r, module->address + layout->module.assembly_file);
	u64 image = read_u64(&r, file + ASSEMBLY_FILE_IMAGE);
	u64 loaded = read_u64(&r, image + layout->image.loaded);

	module->base = read_u64(&r, loaded + layout->image.base);
	module->flat = !(read_u32(&r, loaded + layout->image.flags) & IMAGE_IS_MAPPED);
	module->path = read_module_path(clr, image);
	module->reader = read_u64(&r, file + ASSEMBLY_FILE_READER);
}

struct clr_module *clr_module(struct clr *clr, u64 address)
{
	void **known = hashmap_pointer_slot(&clr->module_index, address & ~UINT64_C(1));

	if (!*known) {
		struct clr_module *module = arena_alloc(&clr->arena, sizeof(*module));

		module->address = address;
		*known = module;
		read_module(clr, module);
	}
	return *known;
}

void clr_free_modules(struct clr *clr)
{
	hashmap_free(&clr->module_index);
	vec_free(&clr->modules);
}

/* An entry is empty once its assembly is unloaded, and has no module while it is being loaded. */
u64 clr_entry_module(struct reader *r, const struct clr *clr, u64 entry)
{
	if (entry && clr->layout->domain.indirect)
		entry = read_u64(r, entry);
	return entry ? read_u64(r, entry + clr->layout->domain.module) : 0;
}

static void add_assembly(struct reader *r, struct clr *clr, u64 entry)
{
	u64 module = clr_entry_module(r, clr, entry);

	if (module) {
		struct clr_module *found = clr_module(clr, module);

		vec_push(&clr->modules, found);
	}
}

bool clr_list_modules(struct clr *clr)
{
	struct reader r = clr_reader(clr);
	u64 list, block;
	u32 left;

	if (clr->modules_listed)
		return clr->modules_whole;
	list = clr->assemblies
		       ?: read_u64(&r, clr->layout->global.domain) + clr->layout->domain.assemblies;
	left = read_u32(&r, list);
	for (block = list + LIST_FIRST_BLOCK; left && left < MAX_MODULES;) {
		u32 capacity = read_u32(&r, block + BLOCK_CAPACITY);

		if (!capacity)
			break;
		for (u32 i = 0; i < capacity && left; i++, left--)
			add_assembly(&r, clr,
				     read_u64(&r, block + BLOCK_ENTRIES + i * sizeof(u64)));
		block = read_u64(&r, block);
	}
	clr->modules_listed = true;
	clr->modules_whole = !r.failed && !left && clr->modules.len;
	return clr->modules_whole;
}

static bool has_dumped_headers(struct clr *clr, struct clr_module *module)
{
	if (!module->has_image && module->base)
		module->has_image =
			pe_parse(&module->image,
				 target_dumped(clr->target, module->base, clr->target->page_size));
	return module->has_image;
}

struct clr_module *clr_composite(struct clr *clr, u64 base, struct pe_range functions)
{
	/* The keys of Modules are even. */
	void **known = hashmap_pointer_slot(&clr->module_index, (base & INT64_MAX) | 1);

	if (!*known) {
		struct clr_module *composite = arena_alloc(&clr->arena, sizeof(*composite));

		composite->base = base;
		composite->functions = functions;
		*known = composite;
		if (!has_dumped_headers(clr, composite))
			clr_find_file(clr, composite, false);
	}
	return *known;
}

static struct cursor dumped_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max)
{
	const struct pe_section *section;

	if (!module->flat)
		return target_dumped(clr->target, module->base + rva, max);
	section = has_dumped_headers(clr, module) ? pe_section_at(&module->image, rva) : NULL;
	if (!section)
		return cursor_make(NULL, 0);
	return target_dumped(clr->target, module->base + section->offset + (rva - section->rva),
			     max);
}

static struct cursor image_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max,
				bool warn)
{
	struct cursor dumped = dumped_view(clr, module, rva, max), bytes;
	const struct pe_section *section;

	if (dumped.len == max || !clr_find_file(clr, module, warn && dumped.failed))
		return dumped;
	section = pe_section_at(&module->image, rva);
	if (!section || section->writable)
		return dumped;
	bytes = pe_file_view(&module->image, module->file, rva);
	return cursor_sub(&bytes, MIN(bytes.len, max));
}

struct cursor clr_image_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max)
{
	return image_view(clr, module, rva, max, true);
}

struct cursor clr_try_image_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max)
{
	return image_view(clr, module, rva, max, false);
}

static bool parse_metadata(struct clr *clr, struct clr_module *module,
			   struct cursor (*view)(struct clr *, struct clr_module *, u32, u64))
{
	struct pe_range header = module->image.cli_header, range;
	struct cursor bytes;

	if (!pe_metadata_range(view(clr, module, header.rva, header.size), &range))
		return false;
	bytes = view(clr, module, range.rva, range.size);
	return bytes.len == range.size && metadata_parse(&module->metadata, bytes);
}

const struct metadata *clr_dumped_metadata(struct clr *clr, struct clr_module *module)
{
	if (module->has_metadata)
		return &module->metadata;
	if (module->base)
		module->has_metadata =
			has_dumped_headers(clr, module) && parse_metadata(clr, module, dumped_view);
	else if (!module->metadata_checked)
		module->has_metadata = clr_read_emitted(clr, module);
	return module->has_metadata ? &module->metadata : NULL;
}

const struct metadata *clr_metadata(struct clr *clr, struct clr_module *module)
{
	if (!module->metadata_checked && !clr_dumped_metadata(clr, module) &&
	    clr_find_file(clr, module, true))
		module->has_metadata = parse_metadata(clr, module, clr_image_view);
	module->metadata_checked = true;
	return module->has_metadata ? &module->metadata : NULL;
}

const struct metadata *clr_try_metadata(struct clr *clr, struct clr_module *module)
{
	if (!clr_dumped_metadata(clr, module) && !clr_find_file(clr, module, false))
		return NULL;
	return clr_metadata(clr, module);
}

const char *clr_module_name(struct clr *clr, struct clr_module *module)
{
	const struct metadata *md;

	if (module->name)
		return module->name;
	if (module->path)
		module->name = basename(module->path);
	else if ((md = clr_dumped_metadata(clr, module)))
		module->name = metadata_string(md, MD_MODULE, 1, MODULE_NAME);
	if (!module->name)
		module->name = module->base ? "(in memory)" : "(emitted)";
	return module->name;
}
