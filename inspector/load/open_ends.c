/*
 * Where the end of a region is not on record, old copies of objects may follow its last object. No
 * real object refers to a copy, and all that lies before a real object is real. So such a region ends
 * with the last object that a real one refers to, which leaves out at most some garbage.
 */
#include "inspector/load/internal.h"

struct open_end {
	u64 start, limit;
	u64 sure;    /* the objects before this address are real */
	u64 scanned; /* and the references of those before this one have been followed */
	struct region *region;
};

struct open_ends {
	struct heap *heap;
	VEC(struct open_end) list; /* by address */
};

static void note_target(void *context, u64 address, u64 offset)
{
	struct open_ends *ends = context;
	size_t after = vec_upper_bound(&ends->list, start, address);
	struct open_end *end = after ? &ends->list.items[after - 1] : NULL;
	struct object object;

	if (end && address >= end->sure && address < end->limit &&
	    object_at(ends->heap, address, &object))
		end->sure = address + object.size;
}

static void follow(struct open_ends *ends, u64 start, u64 end)
{
	struct object object;

	for_each_object_in(object, objects_in_range(ends->heap, start, end, ALL_OBJECTS))
		object_for_each_ref(ends->heap, &object, note_target, ends);
}

static void follow_open_regions(struct open_ends *ends)
{
	for (bool grew = true; grew;) {
		grew = false;
		vec_for_each(end, &ends->list) {
			while (end->scanned < end->sure) {
				u64 start = end->scanned;

				end->scanned = end->sure;
				follow(ends, start, end->scanned);
				grew = true;
			}
		}
	}
}

static void close_end(struct heap *heap, const struct open_end *end)
{
	struct object object;

	for_each_object_in(object, objects_in_range(heap, end->sure, end->limit, ALL_OBJECTS))
		heap->map->words[object.pos / 32].starts &= ~pos_bit(object.pos);
	end->region->end = MIN(end->sure, end->limit);
}

bool heap_close_open_ends(struct heap *heap)
{
	struct open_ends ends = { heap };

	vec_for_each(region, &heap->objects.regions)
		if (region->flags & REGION_OPEN_END)
			vec_push(&ends.list,
				 (struct open_end){ region->start, region->end, region->start,
						    region->start, region });
	if (!ends.list.len)
		return false;
	vec_for_each(region, &heap->objects.regions)
		if (!(region->flags & REGION_OPEN_END))
			follow(&ends, region->start, region->end);
	follow_open_regions(&ends);
	vec_for_each(end, &ends.list)
		close_end(heap, end);
	vec_free(&ends.list);
	return true;
}
