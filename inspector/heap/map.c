#include "inspector/heap/map.h"

#include <sys/mman.h>

#include "inspector/base/bigmem.h"

#define MAX_POSITIONS BIT(40)

/* Where two extents share a hint, the one that covers more of it is the better guess. */
static void fill_hints(struct heap_map *map)
{
	u32 *covered = xcalloc(NR_HINTS, sizeof(*covered));

	vec_for_each(extent, &map->extents) {
		u64 first = extent->start >> HINT_SHIFT, last = extent->start + extent->size - 1;

		for (u64 hint = first;
		     extent->size && hint <= last >> HINT_SHIFT && hint - first < NR_HINTS;
		     hint++) {
			u64 from = MAX(hint << HINT_SHIFT, extent->start);
			u32 bytes = MIN(from | (BIT(HINT_SHIFT) - 1), last) - from + 1;

			if (bytes > covered[hint % NR_HINTS]) {
				covered[hint % NR_HINTS] = bytes;
				map->by_hint[hint % NR_HINTS] = extent - map->extents.items;
			}
		}
	}
	free(covered);
}

/* Extents of two runtimes may overlap. The later one is then dropped. */
static void drop_overlaps(struct heap *heap)
{
	struct heap_map *map = heap->map;
	size_t kept = 0;
	u64 end = 0;

	vec_for_each(extent, &map->extents) {
		if (extent->start < end) {
			heap_lacks(heap, LACKS_OBJECTS, "two heaps overlap at %#" PRIx64,
				   extent->start);
			continue;
		}
		end = extent->start + extent->size;
		map->extents.items[kept++] = *extent;
	}
	map->extents.len = kept;
}

int map_index(struct heap *heap, struct error *err)
{
	struct heap_map *map = heap->map;

	vec_sort(&map->extents, compare_u64);
	drop_overlaps(heap);
	if (!map->extents.len)
		vec_push(&map->extents,
			 (struct extent){ .shift = GRANULE_SHIFT, .runtime = &heap->runtime });
	vec_for_each(extent, &map->extents) {
		extent->pos = map->nr_positions;
		map->nr_positions += ALIGN((extent->size >> extent->shift) + 1, BIT(CHUNK_SHIFT));
		if (map->nr_positions > MAX_POSITIONS)
			return error_set(err, -E2BIG,
					 "the heap spans more than the limit of 8 TiB");
	}
	map->words = big_alloc(map->nr_positions / 32, sizeof(*map->words), err);
	if (!map->words)
		return -ENOMEM;
	map->by_hint = xcalloc(NR_HINTS, sizeof(*map->by_hint));
	map->by_chunk = xcalloc(map->nr_positions >> CHUNK_SHIFT, sizeof(*map->by_chunk));
	fill_hints(map);
	for (u64 chunk = 0, i = 0; chunk < map->nr_positions >> CHUNK_SHIFT; chunk++) {
		if (i + 1 < map->extents.len &&
		    map->extents.items[i + 1].pos == chunk << CHUNK_SHIFT)
			i++;
		map->by_chunk[chunk] = i;
	}
	return 0;
}

/* Copy what @old has for each position of @extent to where that now lies. */
static void move_extent(struct heap_map *map, const struct heap_map *old,
			const struct extent *extent, const u32 *old_ranks)
{
	u64 from = extent->pos / 32, to = map_pos(map, extent->start) / 32;
	u64 count = DIV_ROUND_UP(extent->size >> extent->shift, 32);

	memcpy(&map->words[to], &old->words[from], count * sizeof(*map->words));
	if (extent->listing && old_ranks)
		memcpy(&extent->listing->ranks[to], &old_ranks[from], count * sizeof(*old_ranks));
}

int map_extend(struct heap *heap, const struct extent *extents, size_t count, struct error *err)
{
	struct heap_map *old = heap->map, *map = heap->map = xcalloc(1, sizeof(*map));
	struct object_list *listing = NULL; /* only one runtime of a dump has records */
	u32 *old_ranks = NULL, *ranks = NULL;
	int ret;

	vec_for_each(extent, &old->extents) {
		listing = listing ?: (struct object_list *)extent->listing;
		if (extent->size)
			vec_push(&map->extents, *extent);
	}
	for (size_t i = 0; i < count; i++)
		vec_push(&map->extents, extents[i]);
	ret = map_index(heap, err);
	if (!ret && listing && !(ranks = big_alloc(map->nr_positions / 32, sizeof(*ranks), err)))
		ret = -ENOMEM;
	if (ret) {
		map_free(map);
		heap->map = old;
		return ret;
	}
	if (listing) {
		old_ranks = listing->ranks;
		listing->ranks = ranks;
	}
	vec_for_each(extent, &old->extents)
		if (extent->size)
			move_extent(map, old, extent, old_ranks);
	vec_for_each(large, &old->large)
		vec_push(&map->large,
			 (struct large_object){ large->address, map_pos(map, large->address) });
	map->nr_debris = old->nr_debris;
	map->on_disk = old->on_disk;
	big_free(old_ranks);
	map_free(old);
	return 0;
}

void map_free(struct heap_map *map)
{
	vec_free(&map->extents);
	vec_free(&map->large);
	free(map->by_hint);
	free(map->by_chunk);
	big_free(map->words);
	free(map);
}

const struct extent *map_search(const struct heap_map *map, u64 address)
{
	size_t i = vec_upper_bound(&map->extents, start, address);
	const struct extent *extent = &map->extents.items[i ? i - 1 : 0];

	return address - extent->start < extent->size ? extent : NULL;
}

u64 checked_size(const struct type *type, const u8 *data, u64 room)
{
	const struct runtime *runtime = type->runtime;
	u64 size = type->base_size;

	if (ALIGN(size, runtime->encoding.alignment) > room)
		return 0;
	size += (u64)load32(data + type->length_offset) * type->elem_size;
	if (type->flags & TYPE_CUSTOM_SIZE) {
		u64 custom = runtime->ops->object_size(runtime->heap, type, data, room);

		size = custom >= size && custom <= room ? custom : 0;
	}
	return ALIGN(size, runtime->encoding.alignment);
}

u32 ranked_number(struct ranked_word *set, u64 nr_words)
{
	u32 count = 0;

	for (u64 i = 0; i < nr_words; i++) {
		set[i].before = count;
		count += __builtin_popcount(set[i].bits);
	}
	return count;
}

void map_clear_marks(struct heap_map *map)
{
	for (u64 i = 0; i < map->nr_positions / 32; i++)
		map->words[i].marks = 0;
}

void map_expect_scattered_reads(const struct heap *heap, bool scattered)
{
	const struct mapped_file *file = &heap->target->file;

	if (heap->map->on_disk)
		madvise((void *)file->data, file->size, scattered ? MADV_RANDOM : MADV_NORMAL);
}
