#include "inspector/stats/footprint.h"

#include "inspector/stats/usage.h"

static void measure_pinned(const struct heap *heap, struct footprint *footprint)
{
	bool *seen = xcalloc(heap->objects.regions.len + 1, sizeof(*seen));
	struct hashmap counted = {};

	vec_for_each(hold, &heap->roots.holds) {
		const struct region *region;
		struct object object;

		if (!(hold->flags & HOLD_PINNED) || (*hashmap_slot(&counted, hold->pos))++)
			continue;
		object_load(heap, hold->pos, &object);
		region = heap_region_at(heap, object.address);
		if (!region || heap->objects.spaces.items[region->space].flags &
				       (SPACE_LARGE | SPACE_PINNED | SPACE_IMMORTAL))
			continue;
		footprint->nr_pinned++;
		if (!seen[region - heap->objects.regions.items])
			footprint->pinned_free +=
				region->end - region->start - region->used - region->unread;
		seen[region - heap->objects.regions.items] = true;
	}
	hashmap_free(&counted);
	free(seen);
}

int heap_footprint(struct heap *heap, bool with_live, struct footprint *footprint,
		   struct error *err)
{
	struct space_usage usage[MAX_SPACES] = {};
	int ret = heap_space_usage(heap, with_live, usage, err);

	if (ret)
		return ret;
	footprint->unread = heap->objects.unread_bytes;
	footprint->free = footprint->ledger.free_regions;
	for (size_t i = 0; i < heap->objects.spaces.len; i++) {
		if (heap->objects.spaces.items[i].flags & SPACE_NATIVE)
			continue;
		footprint->used += usage[i].used;
		footprint->live += usage[i].live;
		footprint->free += usage[i].free;
		if (heap->objects.spaces.items[i].flags & SPACE_LARGE)
			footprint->large_free += usage[i].free;
	}
	if (with_live)
		measure_pinned(heap, footprint);
	return 0;
}
