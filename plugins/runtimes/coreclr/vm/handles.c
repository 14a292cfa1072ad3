/* GC handles: a map of buckets, in each a table for every processor, in each a chain of segments. */
#include "plugins/runtimes/coreclr/vm/roots.h"

#define MAP_NEXT	8
#define BUCKETS_PER_MAP 10
#define MAX_TABLES	4096

#define SEGMENT_SIZE	    (64 * KiB)
#define SEGMENT_KINDS	    1560 /* a byte for each block */
#define SEGMENT_DATA_BLOCKS 1680 /* likewise: the block that holds its second values */
#define SEGMENT_HANDLES	    4096
/* From the link to the next segment. */
#define SEGMENT_OWNER	  8
#define SEGMENT_NR_BLOCKS 18

#define BLOCKS_PER_SEGMENT 120
#define HANDLES_PER_BLOCK  64
#define NO_BLOCK	   0xff

enum handle_kind {
	WEAK_SHORT,
	WEAK_LONG,
	STRONG,
	PINNED,
	VARIABLE,
	COUNTED,
	DEPENDENT,
	ASYNC_PINNED,
	SIZED,
	WEAK_COM,
	WEAK_INTERIOR,
	CROSS_REFERENCE,
	/* Ours: the strong or pinned ones of the arrays that statics and literals are kept in. */
	RUNTIME_ARRAY,
	/* Ours: the counted ones whose wrappers are known to have references, or to have none. */
	COM_REFERENCED,
	COM_RELEASED,
	NR_KINDS,
};

/* A kind is conservative if only the code that owns such a handle knows whether it is strong. */
static const struct {
	const char *name;
	u32 hold_flags, root_flags;
} kinds[NR_KINDS] = {
	[WEAK_SHORT] = { "weak handles", HOLD_WEAK },
	[WEAK_LONG] = { "long weak handles", HOLD_WEAK },
	[STRONG] = { "strong handles" },
	[PINNED] = { "pinned handles", HOLD_PINNED },
	[VARIABLE] = { "variable handles", 0, ROOT_CONSERVATIVE },
	[COUNTED] = { "reference-counted handles (conservative)", 0,
		      ROOT_CONSERVATIVE | ROOT_NAME_HAS_DOUBT },
	[DEPENDENT] = { "keys of dependent handles", HOLD_WEAK },
	[ASYNC_PINNED] = { "async pinned handles", HOLD_PINNED },
	[SIZED] = { "sized reference handles" },
	[WEAK_COM] = { "weak COM handles", HOLD_WEAK },
	[WEAK_INTERIOR] = { "weak interior handles", HOLD_WEAK, ROOT_INTERNAL },
	[CROSS_REFERENCE] = { "cross-reference handles", 0, ROOT_CONSERVATIVE },
	[RUNTIME_ARRAY] = { "the runtime's arrays of statics", 0, ROOT_INTERNAL },
	[COM_REFERENCED] = { "reference-counted handles" },
	[COM_RELEASED] = { "released reference-counted handles", HOLD_WEAK },
};

struct scan {
	struct clr *clr;
	struct reader r;
	struct hashmap seen; /* maps and segments */
	u32 roots[NR_KINDS];
};

static bool is_runtime_array(struct clr *clr, u64 address)
{
	struct heap *heap = clr->heap;
	const struct region *region = heap_region_at(heap, address);
	struct reader r = clr_reader(clr);
	struct table table;

	if (clr->aot)
		return clr->aot->holds_statics(clr, address);
	return region && (heap->objects.spaces.items[region->space].flags & SPACE_PINNED) &&
	       table_read(clr, read_u64(&r, address) & CLR_TABLE_MASK, &table) &&
	       table_is_array(&table) && table.raw.element == clr_object_table(clr);
}

static enum handle_kind counted_kind(struct scan *s, u64 slot, u64 target)
{
	enum tristate referenced =
		s->clr->aot ? UNKNOWN : clr_wrapper_is_referenced(s->clr, slot, target);

	if (referenced == UNKNOWN)
		return COUNTED;
	return referenced == YES ? COM_REFERENCED : COM_RELEASED;
}

static void add_handle(struct scan *s, enum handle_kind kind, u64 slot, u64 target, u64 second)
{
	struct heap *heap = s->clr->heap;

	if (kind == DEPENDENT && second)
		heap_add_edge(heap, target, second, 0, (struct edge){ EDGE_DEPENDENT });
	if ((kind == STRONG || kind == PINNED) && is_runtime_array(s->clr, target))
		kind = RUNTIME_ARRAY;
	if (kind == COUNTED)
		kind = counted_kind(s, slot, target);
	heap_add_hold(heap, s->roots[kind], target, slot, kinds[kind].hold_flags);
}

static u64 block_address(u64 segment, u32 block)
{
	return segment + SEGMENT_HANDLES + block * sizeof(u64[HANDLES_PER_BLOCK]);
}

static void scan_block(struct scan *s, u64 segment, u32 block)
{
	u64 targets[HANDLES_PER_BLOCK], seconds[HANDLES_PER_BLOCK] = {};
	u8 kind = read_u8(&s->r, segment + SEGMENT_KINDS + block);
	u64 first = block_address(segment, block);

	if (kind == NO_BLOCK || kind == s->clr->layout->handles.nr_kinds - 1)
		return;
	if (kind >= MIN(s->clr->layout->handles.nr_kinds, RUNTIME_ARRAY) ||
	    !target_read(s->r.target, first, targets, sizeof(targets))) {
		s->r.failed = true;
		return;
	}
	if (kind == DEPENDENT) {
		u8 data = read_u8(&s->r, segment + SEGMENT_DATA_BLOCKS + block);

		s->r.failed |= data >= BLOCKS_PER_SEGMENT ||
			       !target_read(s->r.target, block_address(segment, data), seconds,
					    sizeof(seconds));
	}
	for (u32 i = 0; i < HANDLES_PER_BLOCK; i++)
		if (targets[i])
			add_handle(s, kind, first + i * sizeof(u64), targets[i], seconds[i]);
}

static bool owns(const struct clr *clr, u64 table, u64 segment)
{
	struct reader r = clr_reader(clr);

	return segment && !(segment % SEGMENT_SIZE) &&
	       read_u64(&r, segment + clr->layout->handles.next_segment + SEGMENT_OWNER) == table;
}

bool clr_is_handle(struct clr *clr, u64 address)
{
	const struct handle_layout *layout = &clr->layout->handles;
	u64 segment = ALIGN_DOWN(address, SEGMENT_SIZE);
	struct reader r = clr_reader(clr);
	u64 table = read_u64(&r, segment + layout->next_segment + SEGMENT_OWNER);

	return address - segment >= SEGMENT_HANDLES &&
	       owns(clr, table, read_u64(&r, table + layout->first_segment));
}

/* False if @table is not a handle table. */
static bool scan_table(struct scan *s, u64 table)
{
	const struct clr_layout *layout = s->clr->layout;
	struct reader probe = clr_reader(s->clr);
	u64 segment = read_u64(&probe, table + layout->handles.first_segment);

	if (!owns(s->clr, table, segment) || hashmap_find(&s->seen, segment)) {
		s->r.failed |= clr_is_lost_data(s->clr, table) || clr_is_lost_data(s->clr, segment);
		return false;
	}
	do {
		u64 link = segment + layout->handles.next_segment;
		u32 blocks = read_u8(&s->r, link + SEGMENT_NR_BLOCKS);

		if (!owns(s->clr, table, segment) || blocks > BLOCKS_PER_SEGMENT ||
		    (*hashmap_slot(&s->seen, segment))++) {
			s->r.failed = true;
			break;
		}
		for (u32 block = 0; block < blocks; block++)
			scan_block(s, segment, block);
		segment = read_u64(&s->r, link);
	} while (segment);
	return true;
}

/* The number of tables is not stored, so stop at the first entry that is not a table. */
static void scan_bucket(struct scan *s, u64 bucket)
{
	u64 tables = read_u64(&s->r, bucket);
	struct reader probe = clr_reader(s->clr);
	u32 count = 0;

	while (count < (s->clr->server ? MAX_TABLES : 1) &&
	       scan_table(s, read_u64(&probe, tables + count * sizeof(u64))))
		count++;
	s->r.failed |= !count;
}

void clr_handle_roots(struct clr *clr)
{
	struct scan s = { clr, clr_reader(clr) };
	u64 map = clr_handle_map(&s.r, clr);

	for (u32 i = 0; i < NR_KINDS; i++) {
		struct root root = { kinds[i].name, i == RUNTIME_ARRAY ? ROOT_RUNTIME : ROOT_HANDLE,
				     kinds[i].root_flags | ROOT_NAME_HAS_KIND,
				     .form = i == RUNTIME_ARRAY ? FORM_FIXED : FORM_HANDLE,
				     .variable = kinds[i].name };

		s.roots[i] = heap_add_root(clr->heap, &root);
	}
	for (; map && map != UINT64_MAX && !(*hashmap_slot(&s.seen, map))++;
	     map = read_u64(&s.r, map + MAP_NEXT)) {
		u64 buckets = read_u64(&s.r, map);

		for (u32 i = 0; i < BUCKETS_PER_MAP; i++) {
			u64 bucket = read_u64(&s.r, buckets + i * sizeof(u64));

			if (bucket)
				scan_bucket(&s, bucket);
		}
	}
	if (s.r.failed || map || s.seen.len < 2)
		heap_lacks(clr->heap, LACKS_ROOTS | LACKS_REFERENCES,
			   "the tables of GC handles cannot all be read");
	hashmap_free(&s.seen);
}
