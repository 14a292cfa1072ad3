/*
 * Finding the runtime. Its exported symbols are often not in a dump, and a single-file app has no
 * library to look for. So the table of globals is found by scanning a module's static data for the
 * slot that points to the GC's own table, which is easy to recognize. A contract descriptor, if
 * there is one, overrides both tables and works without them.
 */
#include "plugins/runtimes/coreclr/layout/members.h"
#include "plugins/runtimes/coreclr/vm/table.h"

#define LIBRARY_NAME "libcoreclr.so"

/* A runtime's static data takes a few hundred KiB, part of which follows the file's mappings. */
#define MIN_DATA_SIZE (64 * KiB)
#define MAX_DATA_SIZE (8 * MiB)
#define DATA_NEAR_END (512 * KiB)

#define MAX_CANDIDATES	  4
#define NR_SEARCHED_SLOTS 128
#define SLOT_RANGE_MAP	  0

#define HOW_TO_DUMP                                                                       \
	"take one with 'dotnet-dump collect' or 'createdump --full', or on a crash with " \
	"DOTNET_DbgMiniDumpType=4"

/* A single-file app of any version describes its runtime in a record that begins with this. */
#define BUNDLE_MARK "DotNetRuntimeInfo"

u64 clr_global(const struct clr *clr, u32 index)
{
	struct reader r = clr_reader(clr);

	return clr->globals ? read_u64(&r, clr->globals + index * sizeof(u64)) : 0;
}

int clr_no_heap(const struct clr *clr, struct error *err)
{
	if (clr->target->cut_bytes)
		return error_set(
			err, -ENODATA,
			"the dump is cut short, and has lost the descriptions of types without which no .NET heap can be read; copy it again, or take it with more room on the disk");
	return error_set(err, -ENODATA, "this dump of .NET %s holds no heap; " HOW_TO_DUMP,
			 clr->heap->runtime.version);
}

void clr_misplaced(const struct clr *clr, const char *what)
{
	heap_lacks(
		clr->heap, LACKS_ROOTS,
		"%s are not where they were expected, so roots may be missing; the dump is damaged, or this build of .NET %s has another layout",
		what, clr->heap->runtime.version);
}

/* The word at @address if the dump has it, or 0. */
static u64 dumped_word(const struct clr *clr, u64 address)
{
	struct cursor bytes = target_dumped(clr->target, address, sizeof(u64));

	return cursor_u64(&bytes);
}

static bool in_range(struct range range, u64 address)
{
	return address >= range.start && address < range.end;
}

/* The address of the first word in @data that @test accepts, or 0. */
static u64 find_word(struct clr *clr, struct range data,
		     bool (*test)(struct clr *clr, struct range data, u64 word))
{
	struct range rest = { ALIGN(data.start, sizeof(u64)), data.end };
	struct cursor piece;

	while ((piece = target_next_dumped(clr->target, &rest)).len)
		while (cursor_left(&piece) >= sizeof(u64))
			if (test(clr, data, cursor_u64(&piece)))
				return rest.start - cursor_left(&piece) - sizeof(u64);
	return 0;
}

static bool is_collector_slot(struct clr *clr, struct range data, u64 word)
{
	if (!in_range(data, word))
		return false;
	word = dumped_word(clr, word);
	return in_range(data, word) && clr_is_collector(clr, word);
}

static bool is_bundle_mark(struct clr *clr, struct range data, u64 word)
{
	return word == load64(BUNDLE_MARK);
}

/* The writable part of the ELF image whose header is dumped at @start; empty if there is none. */
static struct range image_data(const struct clr *clr, u64 start)
{
	struct elf_image image;

	if (!elf_image_at(clr->target, start, &image))
		return (struct range){};
	image.bias += start;
	return elf_image_data(&image);
}

static u64 search_image(struct clr *clr, u64 start)
{
	struct range data = image_data(clr, start);
	u64 slot;

	if (data.end - data.start < MIN_DATA_SIZE || data.end - data.start > MAX_DATA_SIZE)
		return 0;
	slot = find_word(clr, data, is_collector_slot);
	if (slot) {
		clr->data = data;
		clr->library = module_at(clr->target, start);
	}
	return slot;
}

/* The address of the slot of g_dacTable that leads to the collector, or 0. */
static u64 find_collector_slot(struct clr *clr)
{
	struct target *target = clr->target;
	u64 slot = 0;

	clr->library = module_by_name(target, LIBRARY_NAME);
	if (clr->library) {
		clr->data = image_data(clr, clr->library->start);
		if (!clr->data.end || clr->data.end - clr->data.start > MAX_DATA_SIZE)
			clr->data = (struct range){ clr->library->end - DATA_NEAR_END,
						    clr->library->end + DATA_NEAR_END };
		return find_word(clr, clr->data, is_collector_slot);
	}
	for (size_t i = 0; !slot && i < target->modules.len; i++)
		if (!target->modules.items[i]->first_offset)
			slot = search_image(clr, target->modules.items[i]->start);
	for (size_t i = 0; !slot && !target->modules.len && i < target->segments.len; i++)
		if (!(target->segments.items[i].flags & SEGMENT_WRITE))
			slot = search_image(clr, target->segments.items[i].start);
	return slot;
}

/*
 * These tables are recognized by their contents, first among the descriptor's globals and then
 * among the slots. __Canon precedes String.
 */
static void find_known_tables(struct clr *clr)
{
	const struct clr_layout *layout = clr->layout;
	const u64 described[] = { layout->global.canon_table, layout->global.string_table,
				  layout->global.free_table };
	u64 previous = 0;

	clr->string_table = clr->free_table = clr->canon_table = 0;
	for (u32 i = 0; i < ARRAY_SIZE(described) + NR_SEARCHED_SLOTS &&
			!(clr->free_table && clr->string_table && clr->canon_table);
	     i++) {
		u64 global = i < ARRAY_SIZE(described) ? described[i]
						       : clr_global(clr, i - ARRAY_SIZE(described));
		u64 table = dumped_word(clr, global), head = dumped_word(clr, table);

		if (head == TABLE_FREE_HEAD) {
			clr->free_table = table;
		} else if (head >> 32 == CLR_STRING_SIZE && (head & TABLE_HAS_ITEMS) &&
			   (u16)head == sizeof(u16)) {
			clr->string_table = table;
			clr->canon_table = previous;
		}
		previous = table;
	}
}

/*
 * System.String's row must resolve to its table. A dump without a heap may lack the data to check.
 */
static bool types_fit(struct clr *clr)
{
	struct reader r = clr_reader(clr);
	struct table string;
	u64 found;

	find_known_tables(clr);
	if (!clr->free_table || !clr->string_table)
		return false;
	if (!table_read(clr, clr->string_table, &string))
		return true;
	found = clr_resolve_token(clr, table_module(&r, clr, &string),
				  MD_TOKEN(MD_TYPE_DEF, table_row(clr, &string)));
	return !found || found == clr->string_table;
}

void clr_use_layout(struct clr *clr, const struct clr_layout *known)
{
	clr->own_layout = clr_layout_on(known, clr->target->arch);
	clr->layout = &clr->own_layout;
}

/* Make @known the dump's layout. @slot is that of the collector, or 0. */
static void adopt(struct clr *clr, const struct clr_layout *known, u64 slot)
{
	struct clr_layout *layout = &clr->own_layout;

	clr_use_layout(clr, known);
	clr->globals = slot ? slot - known->slot.collector * sizeof(u64) : 0;
	layout->global.thread_store = clr_global(clr, known->slot.thread_store);
	layout->global.finalizer_thread = clr_global(clr, known->slot.finalizer_thread);
	layout->global.suspending_thread = clr_global(clr, known->slot.suspending_thread);
	layout->global.domain = clr_global(clr, known->slot.domain);
	layout->global.range_map = clr_global(clr, SLOT_RANGE_MAP);
	layout->handles = clr_handle_layout((u8)(dumped_word(clr, clr->gc_globals) >> 8));
}

static bool layout_fits(struct clr *clr)
{
	if (!clr_list_threads(clr) || !types_fit(clr))
		clr->layout = NULL;
	return clr->layout;
}

/* Of the known layouts that fit, take one whose list of threads is whole. */
static void choose_known_layout(struct clr *clr, u64 slot)
{
	const struct clr_layout *best = NULL;

	for (u32 i = 0; i < clr_nr_layouts; i++) {
		adopt(clr, &clr_layouts[i], slot);
		if (!layout_fits(clr))
			continue;
		if (clr->threads_whole)
			return;
		best = &clr_layouts[i];
	}
	if (!best)
		return;
	adopt(clr, best, slot);
	layout_fits(clr);
}

/* Leaves clr->layout NULL unless the described layout fits the dump. */
static void try_descriptor(struct clr *clr, u64 slot, struct description *description)
{
	/* It is initialized data, which comes before the table of globals. */
	struct range data = { clr->data.start, slot ?: clr->data.end };
	const struct clr_layout *known;
	struct clr_descriptor descriptor;

	if (!clr_descriptor_find(&descriptor, clr->target, data, clr->library))
		return;
	known = clr_layout_for_contracts(&descriptor, description);
	if (known) {
		adopt(clr, known, slot);
		if (!clr_layout_describe(&clr->own_layout, &descriptor, &clr->arena, description) ||
		    !(slot || clr->layout->gc.described))
			clr->layout = NULL;
		else
			layout_fits(clr);
	}
	clr_descriptor_free(&descriptor);
}

/* Fill @slots with @first and the later words that equal it, and return how many there are. */
static u32 list_candidates(struct clr *clr, u64 first, u64 *slots)
{
	struct range rest = { first + sizeof(u64), first ? clr->data.end : 0 };
	u64 value = dumped_word(clr, first);
	struct cursor piece;
	u32 count = 0;

	slots[count++] = first;
	while ((piece = target_next_dumped(clr->target, &rest)).len)
		for (size_t at = 0; at + sizeof(u64) <= piece.len; at += sizeof(u64))
			if (load64(piece.data + at) == value && count < MAX_CANDIDATES)
				slots[count++] = rest.start - piece.len + at;
	return count;
}

/*
 * Set clr->layout if one fits, and return whether it is the descriptor's. On arm64 the collector's
 * slot has a copy in the GOT, which comes before the table, so the last candidate is tried first.
 */
static bool choose_layout(struct clr *clr, u64 first, struct description *description)
{
	u64 slots[MAX_CANDIDATES];

	if (first)
		clr->gc_globals = dumped_word(clr, dumped_word(clr, first));
	for (u32 i = list_candidates(clr, first, slots); i-- && !clr->layout;) {
		try_descriptor(clr, slots[i], description);
		if (clr->layout || *description->unsupported)
			return clr->layout;
		if (first)
			choose_known_layout(clr, slots[i]);
	}
	return false;
}

/* Is the mark in the executable's data? If so, the runtime is part of it. */
static bool is_bundle(struct clr *clr)
{
	struct module *program = module_main(clr->target);
	struct range data = program ? image_data(clr, program->start) : (struct range){};

	data.end = MIN(data.end, data.start + MAX_DATA_SIZE);
	if (!find_word(clr, data, is_bundle_mark))
		return false;
	clr->library = program;
	clr->data = data;
	return true;
}

static int refuse(struct clr *clr, u64 slot, const struct description *description,
		  struct error *err)
{
	u32 oldest = clr_layouts[0].major, newest = clr_layouts[clr_nr_layouts - 1].major;
	const char *version = clr->heap->runtime.version;
	u64 major = version ? strtoul(version, NULL, 10) : 0;

	if (*description->unsupported)
		return error_set(
			err, -ENOTSUP,
			".NET %s is not supported: %s; use dotnet-dump on this one, or a newer heapscope",
			version ?: "of this version", description->unsupported);
	if (version && major > newest)
		return error_set(
			err, -ENOTSUP,
			".NET %s is not supported without its contract descriptor, which %s",
			version,
			description->source
				? "is damaged or does not fit the dump; use dotnet-dump on this one"
				: "is not in the dump; put its " LIBRARY_NAME " under --sysroot");
	if (version && major < oldest)
		return error_set(
			err, -ENOTSUP,
			".NET %s is not supported: heapscope reads .NET %u to %u; use "
			"dotnet-dump on this one, or run the program on a supported runtime",
			version, oldest, newest);
	if (clr->target->cut_bytes || (version && !slot))
		return clr_no_heap(clr, err);
	return error_set(
		err, -ENOTSUP,
		"the structures of this .NET runtime (version %s) are not those of .NET %u to "
		"%u: it is an unsupported build, it had not finished starting, or the dump is "
		"damaged or holds no heap; in the last case, " HOW_TO_DUMP,
		version ? version : "unknown", oldest, newest);
}

/* @described says whether the layout is the descriptor's, and @known whether it is this version's. */
static void tell_of_layout(struct clr *clr, const struct description *description, bool described,
			   bool known)
{
	struct heap *heap = clr->heap;
	const char *version = heap->runtime.version;

	heap_add_fact(heap, "layout", "Layout", described ? description->source : "built in");
	if (!described) {
		if (description->source)
			target_warn(
				clr->target,
				"the runtime's contract descriptor is damaged or does not fit the dump, so the built-in layout of .NET %u is used",
				clr->layout->major);
		return;
	}
	if (!known)
		target_warn(
			clr->target,
			".NET %s is unknown to this heapscope; it is read by its contract descriptor, and any gaps in that are filled with the layout of .NET %u",
			version, clr->layout->major);
	if (!known && description->unstated)
		heap_lacks(
			heap, LACKS_ANY,
			"the contract descriptor of .NET %s does not state %s, which cannot be checked against the dump",
			version, description->unstated);
	if (*description->no_stacks)
		heap_lacks(heap, LACKS_ROOTS, "the managed frames of .NET %s cannot be read: %s",
			   version, description->no_stacks);
}

int clr_locate(struct clr *clr, struct error *err)
{
	u64 slot = find_collector_slot(clr);
	struct description description = {};
	struct heap *heap = clr->heap;
	bool described, known;

	if (!slot && !clr->library && !module_by_name(clr->target, CORELIB_NAME) && !is_bundle(clr))
		return 0;
	described = choose_layout(clr, slot, &description);
	heap->runtime.version = clr_stated_version(clr, description.version);
	if (!clr->layout)
		return refuse(clr, slot, &description, err);
	if (!heap->runtime.version)
		heap->runtime.version = arena_printf(&heap->arena, "%u", clr->layout->major);
	known = strtoul(heap->runtime.version, NULL, 10) == clr->layout->major;
	if (!known && !described)
		return refuse(clr, slot, &description, err);
	clr->sync_table = dumped_word(clr, clr->layout->global.sync_table);
	tell_of_layout(clr, &description, described, known);
	return 1;
}
