/* Taking down the spaces and regions that the runtimes list. */
#include "inspector/load/internal.h"

#define MAX_REGIONS  (1u << 24)
#define ADDRESS_BITS 56
#define NO_SPACE     UINT32_MAX

u32 runtime_add_space(struct runtime *runtime, const char *name, int generation, u32 flags)
{
	struct heap *heap = runtime->heap;
	struct space space = { arena_strdup(&heap->arena, name), generation, flags, runtime };

	if (heap->objects.spaces.len == MAX_SPACES) {
		heap_lacks(heap, LACKS_OBJECTS,
			   "the heap has more than the limit of %d spaces, so '%s' is left out",
			   MAX_SPACES, name);
		return NO_SPACE;
	}
	vec_push(&heap->objects.spaces, space);
	return heap->objects.spaces.len - 1;
}

void heap_add_region(struct heap *heap, u32 space, u64 start, u64 end, u64 limit, u32 flags)
{
	if (space == NO_SPACE)
		return;
	if (start > end || start % 8 || end >> ADDRESS_BITS || space >= heap->objects.spaces.len ||
	    heap->objects.regions.len == MAX_REGIONS) {
		heap_lacks(heap, LACKS_OBJECTS,
			   "the runtime's record of the region at %#" PRIx64 " is damaged", start);
		return;
	}
	if (limit < end || limit >> ADDRESS_BITS)
		limit = end;
	if (start < limit)
		vec_push(&heap->objects.regions,
			 (struct region){ start, end, limit, space, flags });
}

void heap_add_gap(struct heap *heap, u64 start, u64 end)
{
	if (start < end && start % 8 == 0 && end % 8 == 0)
		vec_push(&heap->objects.gaps, (struct range){ start, end });
}

static void drop_overlaps(struct heap *heap)
{
	struct region *last = NULL;
	size_t kept = 0;

	vec_for_each(region, &heap->objects.regions) {
		if (last && region->start < last->end) {
			if (region->start < region->end)
				heap_lacks(heap, LACKS_OBJECTS,
					   "the heap's regions overlap at %#" PRIx64,
					   region->start);
			continue;
		}
		if (last)
			last->limit = MIN(last->limit, region->start);
		heap->objects.region_bytes += region->end - region->start;
		last = &heap->objects.regions.items[kept++];
		*last = *region;
	}
	heap->objects.regions.len = kept;
}

static int compare_regions(const void *a, const void *b)
{
	const struct region *x = a, *y = b;

	return x->start != y->start ? COMPARE(x->start, y->start) : COMPARE(x->end, y->end);
}

static int list_regions(struct heap *heap, struct error *err)
{
	for_each_runtime(runtime, heap) {
		int ret = runtime->ops->list_regions(heap, err);

		if (ret)
			return ret == -EINTR ? -ECANCELED : ret;
	}
	vec_sort(&heap->objects.regions, compare_regions);
	vec_sort(&heap->objects.gaps, compare_u64);
	drop_overlaps(heap);
	return 0;
}

int heap_regions(struct heap *heap, struct error *err)
{
	return heap_run_once(heap, STAGE_REGIONS, list_regions, err);
}
