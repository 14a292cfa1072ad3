/*
 * Kernel and gcore cores leave out the contents of an assembly's file, often even its first page,
 * and the runtime keeps no checksum. So a file is used only if it matches what the process derived
 * from the file that it loaded: the headers, if they were dumped; the size of each metadata table
 * and the offset of each heap; and the hash of each type's name, for code that was not precompiled.
 * A composite image has no metadata, and is matched by its function table instead.
 */
#include "plugins/runtimes/coreclr/vm/table.h"

#define READER_ROW_COUNTS 48
/* The reader's other members move between builds, and are looked for among this many words. */
#define READER_WORDS 192

/* An entry in a Module's hash of type names, which comes right before that of instantiations. */
struct raw_name {
	u64 type; /* a method table, or a row above a set bit */
	u64 outer, next;
	u32 hash;
};

#define NAME_IS_ROW	 1u
#define NAME_IS_EXPORTED BIT(31)
#define NAME_HASH_SEED	 5381

/* If the dump has only part of a function table, at least this much must match. */
#define LEAST_COMPARED_BYTES 1024u

enum verdict {
	NO_EVIDENCE,
	AGREES,
	DIFFERS,
};

static enum verdict compare_headers(struct clr *clr, const struct clr_module *module,
				    const struct pe_image *image, struct cursor file)
{
	struct cursor dumped = target_dumped(clr->target, module->base, image->headers_size);

	if (!file.data || dumped.failed || dumped.len < image->headers_size)
		return NO_EVIDENCE;
	return memcmp(dumped.data, file.data, dumped.len) ? DIFFERS : AGREES;
}

static bool mentions(const u64 *words, u64 start, const struct metadata *md, struct cursor heap)
{
	for (u32 i = 0; heap.len && i < READER_WORDS; i++)
		if (words[i] == start + (heap.data - md->bytes.data))
			return true;
	return !heap.len;
}

static enum verdict compare_reader(struct clr *clr, const struct clr_module *module,
				   const struct metadata *md)
{
	u64 words[READER_WORDS];
	const u8 *counts = (const u8 *)words + READER_ROW_COUNTS;

	/* A profiler or a debugger has it replaced by a writable one, which is laid out otherwise. */
	if (!target_read(clr->target, module->reader, words, sizeof(words)) ||
	    load32(counts + MD_MODULE * sizeof(u32)) != 1)
		return NO_EVIDENCE;
	for (u32 i = 0; i < MD_NR_TABLES; i++)
		if (load32(counts + i * sizeof(u32)) != md->tables[i].count)
			return DIFFERS;
	for (u32 i = 1; i < READER_WORDS; i++)
		if ((u32)words[i] == md->bytes.len &&
		    mentions(words, words[i - 1], md, md->strings) &&
		    mentions(words, words[i - 1], md, md->blobs) &&
		    mentions(words, words[i - 1], md, md->guids))
			return AGREES;
	return DIFFERS;
}

static u32 hash_name(u32 hash, const char *text)
{
	for (; text && *text; text++)
		hash = hash * 33 ^ (u32)(s8)*text;
	return hash;
}

static bool name_agrees(struct clr *clr, const struct clr_module *module, const struct metadata *md,
			u64 entry)
{
	struct reader r = clr_reader(clr);
	struct raw_name name;
	struct table table;
	u32 row = 0, hash;

	if (!target_read(clr->target, entry, &name, sizeof(name)))
		return true;
	if (name.type & NAME_IS_ROW)
		row = name.type & NAME_IS_EXPORTED ? 0 : name.type >> 1;
	else if (table_read(clr, name.type, &table) &&
		 table_module(&r, clr, &table) == module->address)
		row = table_row(clr, &table);
	if (!row)
		return true;
	hash = hash_name(NAME_HASH_SEED, metadata_string(md, MD_TYPE_DEF, row, TYPE_DEF_NAMESPACE));
	hash = hash_name(hash, metadata_string(md, MD_TYPE_DEF, row, TYPE_DEF_NAME));
	/* Some versions go on with the hash of the enclosing type. */
	return name.hash == hash ||
	       name.hash ==
		       (hash * 33 ^ read_u32(&r, name.outer + offsetof(struct raw_name, hash)));
}

static enum verdict compare_names(struct clr *clr, const struct clr_module *module,
				  const struct metadata *md)
{
	struct reader r = clr_reader(clr);
	u64 hash =
		read_u64(&r, module->address + clr->layout->module.instantiations - sizeof(hash));
	struct u64_vec entries = {};
	bool agrees = true;

	clr_hash_entries(clr, hash, offsetof(struct raw_name, next), &entries);
	vec_for_each(entry, &entries)
		agrees &= name_agrees(clr, module, md, *entry);
	vec_free(&entries);
	return agrees ? AGREES : DIFFERS;
}

/*
 * The table has the bounds of every function. It lies in a writable section, so a core has all of it,
 * and createdump keeps the pages that the stacks need.
 */
static enum verdict compare_functions(struct clr *clr, const struct clr_module *module,
				      const struct pe_image *image, struct cursor file)
{
	struct pe_range table = module->functions;
	struct cursor stored = pe_file_view(image, file, table.rva), piece;
	u64 start = module->base + table.rva, compared = 0;
	struct range rest = { start, start + table.size };

	if (stored.failed || stored.len < table.size)
		return DIFFERS;
	while (!(piece = target_next_dumped(clr->target, &rest)).failed) {
		if (memcmp(piece.data, stored.data + (rest.start - piece.len - start), piece.len) !=
		    0)
			return DIFFERS;
		compared += piece.len;
	}
	return compared >= MIN(table.size, LEAST_COMPARED_BYTES) ? AGREES : NO_EVIDENCE;
}

static enum verdict judge(struct clr *clr, const struct clr_module *module, struct pe_image *image,
			  struct cursor file)
{
	struct pe_range range;
	enum verdict verdict;
	struct cursor bytes;
	struct metadata md;

	if (!pe_parse(image, file))
		return DIFFERS;
	/* The time stamp there is a hash of the whole file. */
	verdict = compare_headers(clr, module, image, file);
	if (module->functions.size)
		return verdict != NO_EVIDENCE ? verdict
					      : compare_functions(clr, module, image, file);
	if (!pe_metadata_range(pe_file_view(image, file, image->cli_header.rva), &range))
		return DIFFERS;
	bytes = pe_file_view(image, file, range.rva);
	if (!metadata_parse(&md, cursor_sub(&bytes, range.size)))
		return DIFFERS;
	if (verdict != NO_EVIDENCE)
		return verdict;
	verdict = compare_reader(clr, module, &md);
	return verdict == AGREES ? compare_names(clr, module, &md) : verdict;
}

/* An image is mapped in pieces, and the target may list some pieces as separate modules. */
static void accept_pieces(struct clr *clr, const struct clr_module *module, const char *path)
{
	vec_for_each(piece, &clr->target->modules)
		if ((*piece)->start - module->base < module->image.image_size &&
		    !strcmp((*piece)->path, path) && module_candidate(clr->target, *piece))
			module_accept(*piece);
}

static void close_unmapped(void *file)
{
	module_close(file);
}

/* The file that holds the image, which in a single-file app begins at some *@offset. */
static struct module *holding_file(struct clr *clr, struct clr_module *module, u64 *offset)
{
	const struct mapping *mapping = target_mapping(clr->target, module->base);

	*offset = mapping ? mapping->offset + (module->base - mapping->start) : 0;
	if (mapping)
		return mapping->module;
	if (!module->unmapped && module->base && module->path) {
		module->unmapped = module_create(clr->target, module->path);
		target_on_destroy(clr->target, close_unmapped, module->unmapped);
	}
	return module->unmapped;
}

static void check_file(struct clr *clr, struct clr_module *module, struct module *holder,
		       u64 offset)
{
	const struct mapped_file *candidate = module_candidate(clr->target, holder);
	enum verdict verdict;
	struct pe_image image;
	struct cursor file;

	if (!candidate)
		return;
	file = cursor_make(candidate->data, candidate->size);
	cursor_seek(&file, offset);
	file = cursor_sub(&file, cursor_left(&file));
	verdict = judge(clr, module, &image, file);
	if (verdict == DIFFERS) {
		module_reject(holder, "the file that was found is another build");
	} else if (verdict == AGREES || holder->exact_path) {
		module->file = file;
		module->image = image;
		module->has_image = true;
		module_accept(holder);
		accept_pieces(clr, module, holder->path);
	} else {
		module_reject(holder,
			      "the dump has nothing to check the file that was found against");
	}
}

bool clr_find_file(struct clr *clr, struct clr_module *module, bool warn)
{
	struct module *holder;
	u64 offset;

	if (module->file.data)
		return true;
	holder = holding_file(clr, module, &offset);
	if (holder && !module->file_checked)
		check_file(clr, module, holder, offset);
	module->file_checked = true;
	if (module->file.data || !warn)
		return module->file.data;
	if (holder)
		module_file(clr->target, holder);
	else
		target_warn(clr->target,
			    "the dump lacks the metadata of an assembly that has no file");
	return false;
}
