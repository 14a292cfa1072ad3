/*
 * The second producer of objects, beside the walk: a dump that lists them as records. Their
 * addresses get the same extents and start bits, and an object's rank among those bits finds its record.
 */
#include "inspector/base/bigmem.h"
#include "inspector/heap/scan.h"

#define CELL_SHIFT 16
/* Addresses may be this many times as sparse as the smallest records would be, plus some slack. */
#define MAX_POSITIONS_PER_RECORD 4096
#define SPARE_POSITIONS		 BIT(30)

static u64 runs_end(const struct heap *heap, const struct ref_run *runs, u32 count)
{
	return count ? runs[count - 1].offset +
			       (u64)runs[count - 1].count * ref_size(heap->encoding.refs)
		     : 0;
}

static bool record_fits(const struct heap *heap, const struct type *type, u64 offset)
{
	struct cursor record = cursor_make(heap->target->file.data, heap->target->file.size);
	u64 size = runs_end(heap, type->refs, type->nr_refs);

	if (offset >> (64 - RECORD_TYPE_BITS))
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

int heap_add_record(struct heap *heap, u64 address, struct type *type, u64 offset,
		    struct error *err)
{
	struct heap_map *map = heap->map;

	if (!address || address >> 63 || (type->flags & TYPE_CUSTOM_SIZE) ||
	    !record_fits(heap, type, offset)) {
		heap_lacks(heap, LACKS_OBJECTS, "some of the dump's records are damaged");
		return 0;
	}
	if (map->nr_given_records == map->max_given_records) {
		u64 room = map->max_given_records + map->max_given_records / 2 + 4096;
		struct record *grown;

		if (map->nr_given_records > MAX_OBJECTS)
			return error_set(err, -E2BIG,
					 "the heap has more than the limit of %s objects",
					 format_count(MAX_OBJECTS).text);
		grown = big_grow(map->given_records, room, sizeof(*grown), err);
		if (!grown)
			return -ENOMEM;
		map->given_records = grown;
		map->max_given_records = room;
	}
	map->given_records[map->nr_given_records++] =
		(struct record){ address, offset << RECORD_TYPE_BITS | type->id };
	return 0;
}

/* Cover the addresses with extents made of the cells that are in use. */
static int cover_records(struct heap_map *map, struct error *err)
{
	u64 low_bits = BIT(GRANULE_SHIFT), last = UINT64_MAX, positions;
	struct u64_vec cells = {};
	struct hashmap seen = {};

	for (u64 i = 0; i < map->nr_given_records; i++) {
		u64 cell = map->given_records[i].address >> CELL_SHIFT;

		low_bits |= map->given_records[i].address;
		if (cell != last && !(*hashmap_slot(&seen, cell))++)
			vec_push(&cells, cell << CELL_SHIFT);
		last = cell;
	}
	map->shift = __builtin_ctzll(low_bits);
	vec_sort(&cells, compare_u64);
	vec_for_each(cell, &cells) {
		struct extent *extent = map->extents.len ? &vec_last(&map->extents) : NULL;

		if (extent && *cell - extent->start - extent->size <= BIT(CELL_SHIFT))
			extent->size = *cell + BIT(CELL_SHIFT) - extent->start;
		else
			vec_push(&map->extents, (struct extent){ *cell, BIT(CELL_SHIFT) });
	}
	positions = cells.len << CELL_SHIFT >> map->shift;
	vec_free(&cells);
	hashmap_free(&seen);
	if (positions > map->nr_given_records * MAX_POSITIONS_PER_RECORD + SPARE_POSITIONS)
		return error_set(err, -E2BIG,
				 "the objects' addresses are too scattered to be a heap's");
	return map_index(map, err);
}

static u64 rank_records(struct heap_map *map)
{
	u64 count = 0;

	for (u64 i = 0; i < map->nr_given_records; i++) {
		u64 pos = map_pos(map, map->given_records[i].address);

		map->words[pos / 32].starts |= pos_bit(pos);
	}
	for (u64 i = 0; i < map->nr_positions / 32; i++) {
		map->record_rank[i] = count;
		count += __builtin_popcount(map->words[i].starts);
	}
	return count;
}

int map_from_records(struct heap *heap, struct error *err)
{
	struct heap_map *map = heap->map;
	int ret = cover_records(map, err);
	bool repeats;

	if (ret)
		return ret;
	map->record_rank = big_alloc(map->nr_positions / 32, sizeof(*map->record_rank), err);
	map->places = big_alloc(map->nr_given_records, sizeof(*map->places), err);
	if (!map->record_rank || !map->places)
		return -ENOMEM;
	repeats = rank_records(map) != map->nr_given_records;
	if (repeats)
		target_warn(heap->target,
			    "the dump lists some objects twice; each is counted once");
#pragma omp parallel for if (!repeats)
	for (u64 i = 0; i < map->nr_given_records; i++) {
		u64 pos = map_pos(map, map->given_records[i].address);

		map->places[map->record_rank[pos / 32] +
			    bits_before(map->words[pos / 32].starts, pos)] =
			map->given_records[i].place;
	}
	big_free(map->given_records);
	map->given_records = NULL;
	heap_recount(heap);
	return 0;
}
