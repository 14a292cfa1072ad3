#include "inspector/heap/map.h"

#include <sys/mman.h>

#include "inspector/base/bigmem.h"
#include "inspector/base/cgroup.h"

/* Regions this close share an extent, which keeps the tables of extents in the cache. */
#define MAX_BRIDGED_BYTES MiB
#define LEAST_HUGE_BYTES  (64 * MiB)
#define MAX_POSITIONS	  BIT(40)

static void add_extent(struct heap *heap, u64 start, struct cursor bytes)
{
	struct heap_map *map = heap->map;

	if (map->extents.len) {
		struct extent *last = &vec_last(&map->extents);
		u64 end = last->start + last->size;

		if (start - end <= MAX_BRIDGED_BYTES &&
		    (uintptr_t)bytes.data - (uintptr_t)last->data == start - last->start &&
		    target_dumped(heap->target, end, start - end).len == start - end) {
			last->size = start + bytes.len - last->start;
			return;
		}
	}
	vec_push(&map->extents, (struct extent){ start, bytes.len, bytes.data });
}

/* The next address above @address at which bytes may be had. */
static u64 next_candidate(const struct target *target, u64 address)
{
	size_t segment = vec_upper_bound(&target->segments, start, address);
	size_t mapping = vec_upper_bound(&target->mappings, start, address);
	u64 next = UINT64_MAX;

	if (segment < target->segments.len)
		next = target->segments.items[segment].start;
	if (mapping < target->mappings.len)
		next = MIN(next, target->mappings.items[mapping].start);
	return next;
}

/*
 * What is not yet cached is then read in huge pages, which takes half the time and spares the later
 * passes most of their TLB misses. Where the heap does not fit in memory it would only read more.
 */
static void ask_for_huge_pages(const struct heap *heap)
{
	const struct mapped_file *file = &heap->target->file;
	u64 first = file->size, end = 0;

	vec_for_each(extent, &heap->map->extents) {
		u64 offset = (uintptr_t)extent->data - (uintptr_t)file->data;

		if (offset < file->size && extent->size >= MiB) {
			first = MIN(first, ALIGN_DOWN(offset, PAGE_BYTES));
			end = MAX(end, offset + extent->size);
		}
	}
	if (first + LEAST_HUGE_BYTES < end && heap->region_bytes < memory_headroom() / 2)
		madvise((void *)(file->data + first), end - first, MADV_HUGEPAGE);
}

int map_from_regions(struct heap *heap, struct error *err)
{
	heap->map->shift = GRANULE_SHIFT;
	vec_for_each(region, &heap->regions) {
		for (u64 at = region->start; at < region->end;) {
			struct cursor bytes = target_view(heap->target, at, region->end - at);

			bytes.len = ALIGN_DOWN(bytes.len, 8);
			if (bytes.len && at % 8 == 0) {
				add_extent(heap, at, bytes);
				at += bytes.len;
			} else {
				at = next_candidate(heap->target, at);
			}
		}
	}
	ask_for_huge_pages(heap);
	return map_index(heap->map, err);
}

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

int map_index(struct heap_map *map, struct error *err)
{
	if (!map->extents.len)
		vec_push(&map->extents, (struct extent){});
	vec_for_each(extent, &map->extents) {
		extent->pos = map->nr_positions;
		map->nr_positions += ALIGN((extent->size >> map->shift) + 1, BIT(CHUNK_SHIFT));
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

void map_free(struct heap_map *map)
{
	vec_free(&map->extents);
	vec_free(&map->large);
	vec_free(&map->given_holds);
	vec_free(&map->given_edges);
	hashmap_free(&map->hidden);
	free(map->by_hint);
	free(map->by_chunk);
	big_free(map->words);
	big_free(map->given_records);
	big_free(map->record_rank);
	big_free(map->places);
	free(map);
}

const struct extent *map_search(const struct heap_map *map, u64 address)
{
	size_t i = vec_upper_bound(&map->extents, start, address);
	const struct extent *extent = &map->extents.items[i ? i - 1 : 0];

	return address - extent->start < extent->size ? extent : NULL;
}
