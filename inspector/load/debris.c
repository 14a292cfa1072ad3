/*
 * Dead objects whose types are gone derail the walk, and so does the work of a collection. The walk
 * may then miss live objects or invent ones that overlap them. References from live objects are
 * sure, so following them from the roots puts that right.
 */
#include "inspector/load/internal.h"
#include "inspector/load/motion.h"

struct rescue {
	struct heap *heap;
	struct u64_vec pending; /* positions */
	u64 dangling;
};

static void forget(struct heap_map *map, u64 pos)
{
	if (!map_marked(map, pos))
		map->words[pos / 32].starts &= ~pos_bit(pos);
}

u64 heap_size_at(const struct heap *heap, u64 address)
{
	const struct region *region = heap_region_at(heap, address);
	const struct extent *extent = map_extent(heap->map, address);
	struct type *type;
	const u8 *data;
	u64 room, size;

	if (!region || !extent || extent->listing || address % 8 ||
	    address >= region_reach(heap, region))
		return 0;
	data = extent->data + (address - extent->start);
	room = MIN(region_reach(heap, region), extent->start + extent->size) - address;
	type = room >= extent->runtime->encoding.key_offset + 8
		       ? runtime_type(extent->runtime, header_key(&extent->runtime->encoding, data))
		       : NULL;
	size = type && !(type->flags & TYPE_FREE) ? checked_size(type, data, room) : 0;
	return size <= room ? size : 0;
}

void heap_add_object(struct heap *heap, u64 address, u64 size)
{
	struct region *region = (struct region *)heap_region_at(heap, address);
	u64 pos = map_pos(heap->map, address);

	heap->map->words[pos / 32].starts |= pos_bit(pos);
	region->end = MAX(region->end, address + size);
}

/* Make what lies at @address an object, in place of any that the walk put across it. */
static bool adopt(struct heap *heap, u64 address, u64 pos)
{
	const struct region *region = heap_region_at(heap, address);
	u64 size = region && region->flags & REGION_DEBRIS ? heap_size_at(heap, address) : 0;
	struct object other;

	if (!size || (heap->motion && motion_has_planned(heap, address)))
		return false;
	if (object_containing(heap, address, &other)) {
		if (map_marked(heap->map, other.pos))
			return false;
		forget(heap->map, other.pos);
	}
	for (u64 i = 1; i < size >> GRANULE_SHIFT; i++)
		forget(heap->map, pos + i);
	heap_add_object(heap, address, size);
	if (heap->motion)
		motion_mend(heap, pos);
	return true;
}

static void reach(void *context, u64 address, u64 offset)
{
	struct rescue *rescue = context;
	struct heap_map *map = rescue->heap->map;
	u64 pos = map_pos(map, address);

	if (pos == NO_POS || !(map_starts(map, pos) || adopt(rescue->heap, address, pos))) {
		rescue->dangling += offset != NO_SLOT;
		return;
	}
	if (map_marked(map, pos))
		return;
	map->words[pos / 32].marks |= pos_bit(pos);
	vec_push(&rescue->pending, pos);
}

static void follow(struct rescue *rescue)
{
	const struct root_set *roots = &rescue->heap->roots;

	while (rescue->pending.len) {
		struct object object;
		size_t i;

		object_load(rescue->heap, rescue->pending.items[--rescue->pending.len], &object);
		object_for_each_ref(rescue->heap, &object, reach, rescue);
		i = vec_upper_bound(&roots->given_edges, from, object.address);
		for (; i && roots->given_edges.items[i - 1].from == object.address; i--)
			reach(rescue, roots->given_edges.items[i - 1].to, NO_SLOT);
	}
}

u64 heap_rescue(struct heap *heap)
{
	struct rescue rescue = { .heap = heap };
	struct heap_map *map = heap->map;

	vec_sort(&heap->roots.given_edges, compare_u64);
	for (enum root_tier tier = 0; tier < NR_TIERS; tier++) {
		vec_for_each(hold, &heap->roots.given_holds) {
			bool sure = tier != TIER_GUESSED && !(hold->flags & HOLD_INTERIOR);

			if (root_tier(&heap->roots.list.items[hold->root]) == tier &&
			    !(hold->flags & HOLD_WEAK) &&
			    (sure || map_starts(map, map_pos(map, hold->target))))
				reach(&rescue, hold->target, NO_SLOT);
		}
		follow(&rescue);
	}
	vec_free(&rescue.pending);
	map_clear_marks(map);
	return rescue.dangling;
}
