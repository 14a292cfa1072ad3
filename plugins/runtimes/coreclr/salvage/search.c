/*
 * Searching the writable memory for three things: System.String's method table, the list of
 * assemblies, and the GC's record of each region. The first two determine the layout.
 */
#include "inspector/base/progress.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

/* Method tables lie near the end of a core, so the search for one starts there, and gives up. */
#define MAX_STRING_SEARCH (512 * MiB)
#define MAX_LOADER_HEAP	  (64 * MiB)
#define MAX_REGIONS	  (1u << 22)

#define STRING_HEAD_MASK (~UINT64_C(0x7fff0000))
#define STRING_HEAD	 ((u64)CLR_STRING_SIZE << 32 | TABLE_HAS_ITEMS | sizeof(u16))

/* The list of assemblies begins with its count and its first block. */
enum {
	LIST_COUNT,
	LIST_CAPACITY = 2,
	LIST_FIRST_ENTRY,
	LIST_WORDS
};
#define FIRST_CAPACITY 5

#define SEGMENT_LOH 0x008u
#define SEGMENT_POH 0x200u
/* The objects begin this far into a region at most. */
#define MAX_PADDING 64
/* Allocation may have moved on from a region that has no more room than this. */
#define FULL_ROOM (96 * KiB)

/* What follows a region's struct raw_segment, after one to three words that differ. */
struct raw_region {
	u64 planned_end, saved[2], survived;
	u8 generation;
	u32 statistics[4];
	u64 free_objects[4];
	u64 previous_free, free_list; /* set while the region is not in use */
};

static bool is_searched(const struct segment *segment)
{
	return segment->data && (segment->flags & SEGMENT_WRITE) && !(segment->start % sizeof(u64));
}

static u64 find_string_table(struct clr *clr)
{
	u64 budget = MAX_STRING_SEARCH;
	struct table table;

	for (size_t i = clr->target->segments.len; i--;) {
		const struct segment *segment = &clr->target->segments.items[i];
		u64 size = segment->end - segment->start;

		if (!is_searched(segment) || size > MIN(budget, MAX_LOADER_HEAP))
			continue;
		budget -= size;
		for (u64 at = 0; at + sizeof(u64) <= size; at += sizeof(u64))
			if ((load64(segment->data + at) & STRING_HEAD_MASK) == STRING_HEAD &&
			    table_read(clr, segment->start + at, &table))
				return table.address;
	}
	return 0;
}

/* The list begins with the core library, whose map of types must lead back to System.String. */
static bool layout_fits(struct clr *clr, u64 first_entry)
{
	struct reader r = clr_reader(clr);
	u64 module = clr_entry_module(&r, clr, first_entry);
	struct table string;

	return module && table_read(clr, clr->string_table, &string) &&
	       module == string.raw.module &&
	       clr_resolve_token(clr, module, MD_TOKEN(MD_TYPE_DEF, table_row(clr, &string))) ==
		       clr->string_table;
}

static void try_assembly_list(struct clr *clr, u64 address, struct cursor bytes)
{
	u64 words[LIST_WORDS];

	if (!cursor_read(&bytes, words, sizeof(words)) || !(u32)words[LIST_COUNT])
		return;
	for (u32 i = 0; i < clr_nr_layouts && !clr->assemblies; i++) {
		clr_use_layout(clr, &clr_layouts[i]);
		if (layout_fits(clr, words[LIST_FIRST_ENTRY]))
			clr->assemblies = address;
	}
}

static bool is_segment(const struct clr *clr, const struct raw_segment *s)
{
	u64 page = clr->target->page_size;

	return s->start >= page && s->start % page <= MAX_PADDING && s->start <= s->allocated &&
	       s->allocated <= s->committed && s->committed <= s->reserved &&
	       !((s->committed | s->reserved) % page) &&
	       !((s->start | s->allocated) % sizeof(u64)) &&
	       s->used >= ALIGN_DOWN(s->start, page) && s->used <= s->committed &&
	       s->flags <= UINT16_MAX && s->start < s->committed &&
	       target_segment(clr->target, s->start);
}

/* A region's generation, or -1 if it is free. @rest follows its struct raw_segment. */
static int read_generation(struct clr *clr, const struct raw_segment *segment, struct cursor rest)
{
	struct raw_region region;
	struct cursor ahead;
	u64 owner;

	cursor_u64(&rest);
	ahead = rest;
	owner = cursor_u64(&ahead);
	/* A server collector adds the owning heap, and a target for decommitting that .NET 8 always has. */
	if (owner < segment->start || owner > segment->reserved)
		cursor_take(&rest, sizeof(u64[2]));
	else if (clr->layout->major == 8 &&
		 (clr->salvage->has_version || owner == segment->reserved))
		cursor_u64(&rest);
	if (!cursor_read(&rest, &region, sizeof(region)) || region.free_list ||
	    region.generation > GEN2)
		return -1;
	return region.generation;
}

static void try_segment(struct clr *clr, u64 address, struct cursor bytes)
{
	struct raw_segment segment;
	struct found_region found;
	bool is_region;
	int space;

	if (!cursor_read(&bytes, &segment, sizeof(segment)) || !is_segment(clr, &segment) ||
	    clr->salvage->regions.len == MAX_REGIONS)
		return;
	/* A segment begins with its record, and regions have theirs in a table. */
	is_region = !(segment.flags & SEGMENT_FROZEN) &&
		    (address % clr->target->page_size ||
		     segment.start - address > clr->target->page_size);
	space = is_region ? read_generation(clr, &segment, bytes) : GEN2;
	if (space < 0)
		return;
	if (segment.flags & (SEGMENT_FROZEN | SEGMENT_LOH | SEGMENT_POH))
		space = segment.flags & SEGMENT_FROZEN ? FROZEN
			: segment.flags & SEGMENT_LOH  ? LOH
						       : POH;
	found = (struct found_region){ segment.start,	  segment.allocated, segment.committed,
				       segment.allocated, segment.allocated, space,
				       address,		  segment.next };
	/* The end of the current allocation region was in a variable that is lost. */
	if (is_region ? space == GEN0 &&
				(!segment.next || segment.reserved - segment.allocated > FULL_ROOM)
		      : space == GEN2 && !segment.next)
		found.used = found.limit;
	clr->regions |= is_region;
	vec_push(&clr->salvage->regions, found);
}

/* Both structures are recognized by their third word. */
#define THIRD_WORD sizeof(u64[2])

static bool is_first_capacity(const struct clr *clr, u64 word)
{
	return (u32)word == FIRST_CAPACITY && !clr->assemblies;
}

static bool is_end_of_reservation(const struct clr *clr, u64 word)
{
	return word && !(word % (4 * KiB));
}

static __always_inline void search(struct clr *clr, bool (*tells)(const struct clr *, u64),
				   void (*try)(struct clr *, u64, struct cursor))
{
	bool had_list = clr->assemblies;

	vec_for_each(segment, &clr->target->segments) {
		u64 size = is_searched(segment) ? segment->end - segment->start : 0;

		if (interrupted() || (clr->assemblies && !had_list))
			break;
		for (u64 at = 0; at + sizeof(u64) <= size; at += sizeof(u64))
			if (unlikely(tells(clr, load64(segment->data + at))))
				try(clr, segment->start + at - THIRD_WORD,
				    target_dumped(clr->target, segment->start + at - THIRD_WORD,
						  KiB));
	}
}

/* Allocation is in the first young region with room. Those after it still have their true ends. */
static void close_later_regions(struct clr_salvage *salvage)
{
	struct hashmap by_record = {};

	vec_for_each(region, &salvage->regions)
		if (region->space == GEN0)
			*hashmap_pointer_slot(&by_record, region->record & CLR_TABLE_MASK) = region;
	vec_for_each(region, &salvage->regions) {
		struct found_region *later = region;

		if (region->space != GEN0 || region->used == region->end)
			continue;
		while (later->next) {
			u64 next = later->next & CLR_TABLE_MASK;

			/* Each link is followed once, also in a damaged list. */
			later->next = 0;
			later = hashmap_pointer(&by_record, next);
			if (!later)
				break;
			later->used = later->end;
		}
	}
	hashmap_free(&by_record);
}

/* Of records that overlap, the first is kept. */
static void sort_regions(struct clr_salvage *salvage)
{
	size_t kept = 0;

	vec_sort(&salvage->regions, compare_u64);
	vec_for_each(region, &salvage->regions)
		if (!kept || region->start >= salvage->regions.items[kept - 1].used)
			salvage->regions.items[kept++] = *region;
	salvage->regions.len = kept;
}

const struct found_region *salvage_region_at(const struct clr *clr, u64 address)
{
	const struct clr_salvage *salvage = clr->salvage;
	size_t i = vec_upper_bound(&salvage->regions, start, address);

	return i && address < salvage->regions.items[i - 1].limit ? &salvage->regions.items[i - 1]
								  : NULL;
}

/* Every .NET heap has an LOH and a POH, and another program will not have both by chance. */
static bool has_special_heaps(const struct clr_salvage *salvage)
{
	u32 spaces = 0;

	vec_for_each(region, &salvage->regions)
		spaces |= 1u << region->space;
	return (spaces & BIT(LOH)) && (spaces & BIT(POH));
}

/* If System.String's method table is lost, so are all others, and the layout does not matter. */
static bool find_version(struct clr *clr)
{
	const struct clr_layout *layout;
	const char *version;
	u64 major;

	clr_use_layout(clr, clr_layouts);
	clr->string_table = find_string_table(clr);
	if (clr->string_table)
		search(clr, is_first_capacity, try_assembly_list);
	if (!clr->assemblies)
		clr->layout = NULL;
	version = clr_stated_version(clr, "");
	major = version ? strtoul(version, NULL, 10) : clr->layout ? clr->layout->major : 0;
	for (layout = clr_layouts; layout < clr_layouts + clr_nr_layouts; layout++)
		if (layout->major == major || (!major && !clr->string_table))
			break;
	if (layout == clr_layouts + clr_nr_layouts ||
	    (clr->layout && clr->layout->major != layout->major))
		return false;
	clr_use_layout(clr, layout);
	clr->salvage->has_version = major;
	clr->heap->runtime.version =
		version
			?: major ? arena_strdup(&clr->heap->arena, format_plain(major).text)
				 : "unknown";
	return true;
}

bool clr_salvage(struct clr *clr)
{
	struct runtime *runtime = &clr->heap->runtime;

	clr->salvage = arena_alloc(&clr->arena, sizeof(*clr->salvage));
	if (!find_version(clr))
		return false;
	search(clr, is_end_of_reservation, try_segment);
	close_later_regions(clr->salvage);
	sort_regions(clr->salvage);
	if (!has_special_heaps(clr->salvage) || interrupted())
		return false;
	runtime->collector = clr->regions ? "regions" : "segments";
	salvage_list_definitions(clr);
	salvage_add_lost_modules(clr);
	return true;
}

void clr_salvage_free(struct clr *clr)
{
	hashmap_free(&clr->lost_tables);
	if (!clr->salvage)
		return;
	vec_free(&clr->salvage->regions);
	hashmap_free(&clr->salvage->lost_types);
	match_free(&clr->salvage->matcher);
}
