#include "plugins/live/outline.h"

#include "inspector/heap/heap.h"
#include "inspector/load/load.h"
#include "plugins/live/copy.h"

static void add_pages(struct range_vec *ranges, u64 start, u64 end)
{
	ranges_add(ranges, ALIGN_DOWN(start, host_page_size()), ALIGN(end, host_page_size()));
}

static void add_heap(struct outline *outline, const struct heap *heap)
{
	vec_for_each(region, &heap->objects.regions) {
		add_pages(&outline->used, region->start, region->end);
		add_pages(&outline->owned, region->start, region->limit);
	}
	for_each_runtime(runtime, heap)
		vec_for_each(range, &runtime->reserved)
			add_pages(&outline->owned, range->start, range->end);
	ranges_merge(&outline->used);
	ranges_merge(&outline->owned);
}

void outline_take(struct outline *outline, struct copy *copy, struct target *sketch)
{
	struct error ignored;
	struct heap *heap;

	if (!copy_lay_out(copy, sketch, true, &ignored) && !heap_open(sketch, &heap, &ignored)) {
		outline->flag = (struct motion_flag){ heap->runtime.motion_address,
						      heap->runtime.motion_mask };
		if (!heap_regions(heap, &ignored))
			add_heap(outline, heap);
		heap_close(heap);
	}
	target_destroy(sketch);
}

void outline_free(struct outline *outline)
{
	vec_free(&outline->used);
	vec_free(&outline->owned);
}
