#include "plugins/live/outline.h"

#include "inspector/heap/heap.h"
#include "inspector/load/load.h"
#include "plugins/live/copy.h"

static void add_regions(struct outline *outline, const struct heap *heap)
{
	vec_for_each(region, &heap->objects.regions) {
		u64 start = ALIGN_DOWN(region->start, host_page_size());
		u64 end = ALIGN(region->end, host_page_size());

		if (outline->ranges.len && start <= vec_last(&outline->ranges).end)
			vec_last(&outline->ranges).end = end;
		else if (start < end)
			vec_push(&outline->ranges, (struct range){ start, end });
	}
}

void outline_take(struct outline *outline, struct copy *copy, struct target *sketch)
{
	struct error ignored;
	struct heap *heap;
	int ret = copy_lay_out(copy, sketch, true, &ignored);

	if (!ret)
		ret = heap_open(sketch, &heap, &ignored);
	outline->ranges.len = 0;
	outline->state = ret == -ENOENT ? NO_HEAP : HEAP_UNREADABLE;
	if (!ret) {
		outline->flag = (struct motion_flag){ heap->runtime.motion_address,
						      heap->runtime.motion_mask };
		if (!heap_regions(heap, &ignored)) {
			outline->state = HEAP_KNOWN;
			add_regions(outline, heap);
		}
		heap_close(heap);
	}
	target_destroy(sketch);
}
