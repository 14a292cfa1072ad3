/* From a runtime's regions to the extents of the dump that hold them. */
#include <sys/mman.h>

#include "inspector/base/cgroup.h"
#include "inspector/load/internal.h"

/* Regions this close share an extent, which keeps the tables of extents in the cache. */
#define MAX_BRIDGED_BYTES MiB
#define LEAST_HUGE_BYTES  (64 * MiB)

/* With @may_bridge, the last extent is that of the region before. */
static void add_extent(struct runtime *runtime, u64 start, struct cursor bytes, bool may_bridge)
{
	struct heap *heap = runtime->heap;
	struct heap_map *map = heap->map;

	if (may_bridge) {
		struct extent *last = &vec_last(&map->extents);
		u64 end = last->start + last->size;

		if (start - end <= MAX_BRIDGED_BYTES &&
		    (uintptr_t)bytes.data - (uintptr_t)last->data == start - last->start &&
		    target_dumped(heap->target, end, start - end).len == start - end) {
			last->size = start + bytes.len - last->start;
			return;
		}
	}
	vec_push(&map->extents, (struct extent){ start, bytes.len, .shift = GRANULE_SHIFT,
						 .runtime = runtime, .data = bytes.data });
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
			first = MIN(first, ALIGN_DOWN(offset, host_page_size()));
			end = MAX(end, offset + extent->size);
		}
	}
	if (first + LEAST_HUGE_BYTES < end && heap->objects.region_bytes < memory_headroom() / 2)
		madvise((void *)(file->data + first), end - first, MADV_HUGEPAGE);
}

int cover_regions(struct runtime *runtime, struct error *err)
{
	struct heap *heap = runtime->heap;
	bool may_bridge = false;

	vec_for_each(region, &heap->objects.regions) {
		if (region_runtime(heap, region) != runtime) {
			may_bridge = false;
			continue;
		}
		for (u64 at = region->start, end = region_reach(heap, region); at < end;) {
			struct cursor bytes = target_view(heap->target, at, end - at);

			bytes.len = ALIGN_DOWN(bytes.len, 8);
			if (bytes.len && at % 8 == 0) {
				add_extent(runtime, at, bytes, may_bridge);
				may_bridge = true;
				at += bytes.len;
			} else {
				at = next_candidate(heap->target, at);
			}
		}
	}
	ask_for_huge_pages(heap);
	return 0;
}
