/*
 * The producer for a dump that lists its objects as records. Their addresses get extents and start
 * bits like any others, and an object's rank among those bits finds its record.
 */
#include "inspector/base/bigmem.h"
#include "inspector/load/internal.h"

#define CELL_SHIFT 16
/* Addresses may be this many times as sparse as the smallest records would be, plus some slack. */
#define MAX_POSITIONS_PER_RECORD 4096
#define SPARE_POSITIONS		 BIT(30)

struct record {
	union {
		u64 address;
		u64 pos; /* after set_starts() */
	};
	u64 place; /* as in struct object_list */
};

struct records {
	struct record *given; /* until they are in @listing */
	u64 count;	      /* with those that were never set, whose address is 0 */
	struct object_list listing;
};

static u64 refs_end(const struct type *type)
{
	const struct ref_run *last = type->nr_refs ? &type->refs[type->nr_refs - 1] : NULL;

	return last ? last->offset + (u64)last->count * ref_size(type->runtime->encoding.refs) : 0;
}

static bool record_fits(const struct heap *heap, const struct type *type, u64 offset)
{
	struct cursor record = cursor_make(heap->target->file.data, heap->target->file.size);
	u64 size = refs_end(type);

	if (offset >> (64 - LISTED_TYPE_BITS))
		return false;
	if (type->elem_size) {
		u64 end;

		cursor_seek(&record, offset + type->length_offset);
		end = element_offset(type, __builtin_bswap32(cursor_u32(&record)));
		size = MAX(size, end);
	}
	cursor_seek(&record, offset + size);
	return !record.failed;
}

int heap_expect_records(struct runtime *runtime, u64 count, struct error *err)
{
	struct records *records;

	if (count > MAX_OBJECTS)
		return error_set(err, -E2BIG, "the heap has more than the limit of %s objects",
				 format_count(MAX_OBJECTS).text);
	if (!count)
		return 0;
	records = runtime->produced = arena_alloc(&runtime->heap->arena, sizeof(*records));
	records->given = big_alloc(count, sizeof(*records->given), err);
	records->count = records->given ? count : 0;
	return records->given ? 0 : -ENOMEM;
}

void heap_set_record(struct heap *heap, u64 index, u64 address, struct type *type, u64 offset)
{
	struct records *records = type->runtime->produced;

	if (!address || address >> 63 || (type->flags & TYPE_CUSTOM_SIZE) ||
	    !record_fits(heap, type, offset))
		heap_lacks(heap, LACKS_OBJECTS, "some of the dump's records are damaged");
	else
		records->given[index] =
			(struct record){ { address }, offset << LISTED_TYPE_BITS | type->id };
}

static u32 first_space(const struct runtime *runtime)
{
	u32 space = 0;

	while (runtime->heap->objects.spaces.items[space].runtime != runtime)
		space++;
	return space;
}

/* List the cells that are in use, by address. Returns the log2 of the addresses' alignment. */
static u32 find_cells(const struct records *records, struct u64_vec *cells)
{
	u64 low_bits = BIT(GRANULE_SHIFT);
	struct hashmap all = {};

#pragma omp parallel reduction(| : low_bits)
	{
		struct hashmap seen = {};
		u64 last = UINT64_MAX;

#pragma omp for
		for (u64 i = 0; i < records->count; i++) {
			u64 address = records->given[i].address, cell = address >> CELL_SHIFT;

			low_bits |= address;
			if (cell == last || !address)
				continue;
			last = cell;
			if ((*hashmap_slot(&seen, cell))++)
				continue;
#pragma omp critical(record_cells)
			if (!(*hashmap_slot(&all, cell))++)
				vec_push(cells, cell << CELL_SHIFT);
		}
		hashmap_free(&seen);
	}
	hashmap_free(&all);
	vec_sort(cells, compare_u64);
	return __builtin_ctzll(low_bits);
}

static int cover_records(struct runtime *runtime, struct error *err)
{
	struct records *records = runtime->produced;
	struct heap_map *map = runtime->heap->map;
	struct extent extent = { .size = BIT(CELL_SHIFT), .runtime = runtime };
	struct u64_vec cells = {};
	u64 positions;

	if (!records)
		return 0;
	extent.shift = find_cells(records, &cells);
	extent.space = first_space(runtime);
	extent.listing = &records->listing;
	vec_for_each(cell, &cells) {
		struct extent *last = cell == cells.items ? NULL : &vec_last(&map->extents);

		extent.start = *cell;
		if (last && *cell - last->start - last->size <= BIT(CELL_SHIFT))
			last->size = *cell + BIT(CELL_SHIFT) - last->start;
		else
			vec_push(&map->extents, extent);
	}
	positions = cells.len << CELL_SHIFT >> extent.shift;
	vec_free(&cells);
	if (positions > records->count * MAX_POSITIONS_PER_RECORD + SPARE_POSITIONS)
		return error_set(err, -E2BIG,
				 "the objects' addresses are too scattered for a valid heap");
	return 0;
}

/*
 * NO_POS if the record was never set, or its extent was dropped for another runtime's. *@last is
 * the extent of the record before, or NULL.
 */
static __always_inline u64 record_pos(const struct heap_map *map, const struct records *records,
				      u64 address, const struct extent **last)
{
	const struct extent *extent = *last;

	if (unlikely(!extent || address - extent->start >= extent->size))
		extent = *last = map_extent(map, address);
	if (unlikely(!address || !extent || extent->listing != &records->listing))
		return NO_POS;
	return extent->pos + ((address - extent->start) >> extent->shift);
}

/* Returns how many records have a position. Neighbours share a word, and one atomic operation. */
static u64 set_starts(struct heap_map *map, const struct records *records)
{
	u64 count = 0;

#pragma omp parallel reduction(+ : count)
	{
		const struct extent *extent = NULL;
		u64 word = 0;
		u32 bits = 0;

#pragma omp for nowait
		for (u64 i = 0; i < records->count; i++) {
			u64 pos = record_pos(map, records, records->given[i].address, &extent);

			records->given[i].pos = pos;
			if (pos == NO_POS)
				continue;
			if (pos / 32 != word && bits) {
				__atomic_fetch_or(&map->words[word].starts, bits, __ATOMIC_RELAXED);
				bits = 0;
			}
			word = pos / 32;
			bits |= pos_bit(pos);
			count++;
		}
		if (bits)
			__atomic_fetch_or(&map->words[word].starts, bits, __ATOMIC_RELAXED);
	}
	return count;
}

/* Returns how many start bits there are. */
static u64 rank_records(const struct heap_map *map, struct records *records)
{
	u64 count = 0;

	vec_for_each(extent, &map->extents) {
		u64 end = DIV_ROUND_UP(extent->pos + (extent->size >> extent->shift), 32);

		for (u64 i = extent->pos / 32; extent->listing == &records->listing && i < end;
		     i++) {
			records->listing.ranks[i] = count;
			count += __builtin_popcount(map->words[i].starts);
		}
	}
	return count;
}

static void release_records(struct runtime *runtime)
{
	struct records *records = runtime->produced;

	big_free(records->given);
	big_free(records->listing.ranks);
	big_free(records->listing.places);
}

static int list_records(struct runtime *runtime, struct error *err)
{
	struct records *records = runtime->produced;
	struct heap *heap = runtime->heap;
	struct object_list *listing;
	bool repeats;
	u64 placed;

	if (!records)
		return 0;
	listing = &records->listing;
	if (!records->given)
		return error_set(err, -ECANCELED,
				 "reading the heap was interrupted; open it again");
	listing->file = heap->target->file.data;
	listing->ranks = big_alloc(heap->map->nr_positions / 32, sizeof(*listing->ranks), err);
	listing->places = big_alloc(records->count, sizeof(*listing->places), err);
	if (!listing->ranks || !listing->places)
		return -ENOMEM;
	placed = set_starts(heap->map, records);
	repeats = rank_records(heap->map, records) != placed;
	if (repeats)
		target_warn(heap->target,
			    "the dump lists some objects twice; each is counted once");
#pragma omp parallel for if (!repeats)
	for (u64 i = 0; i < records->count; i++) {
		u64 pos = records->given[i].pos;

		if (pos != NO_POS)
			*listed_place(heap->map, listing, pos) = records->given[i].place;
	}
	big_free(records->given);
	records->given = NULL;
	heap_add_counts(heap, BIT(first_space(runtime)));
	return 0;
}

const struct producer_ops record_producer = {
	.cover = cover_records,
	.find_objects = list_records,
	.release = release_records,
};
