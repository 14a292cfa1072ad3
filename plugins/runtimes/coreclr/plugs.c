/*
 * The plan of a compacting GC. A plug is a run of live objects. The plan phase overwrites the end
 * of the dead space before each plug with the distance that the plug will move. It links the plugs
 * that start in one brick into a tree, whose root is in the brick table.
 *
 * Bricks that are not planned yet, or were already compacted into, point to ordinary objects
 * instead. So a plug is accepted only if its objects end exactly where the next plug's gap begins.
 */
#include "plugins/runtimes/coreclr/plugs.h"

#include "plugins/runtimes/coreclr/vm/clr.h"

#define BRICK_SIZE (4 * KiB)
/* A plug and the gap before it take at least two objects. */
#define MAX_PLUGS_IN_BRICK (BRICK_SIZE / CLR_MIN_OBJECT / 2 + 1)
#define DISTANCE_FLAGS	   3
#define MARKED		   1
/* In the padding before a large object. */
#define LARGE_DISTANCE_BEFORE 16

/* This record ends at the address of the plug's first object. */
struct raw_plug {
	u64 gap;
	s64 distance;
	s16 left, right;
	u32 unused;
	u64 object_header;
};

/* Goes through the plugs of one region from the last to the first. */
struct plug_reader {
	struct heap *heap;
	const struct region *region;
	u64 end;  /* of the plug that is to come */
	u64 next; /* the start of the one after it, or 0 */
};

/* Where a pinned plug touches another, the plan overwrites the end of a live object. */
static bool objects_fill(const struct plug_reader *r, u64 at)
{
	bool may_touch = r->next - r->end == CLR_MIN_OBJECT;
	u64 size;

	while (at < r->end && (size = heap_size_at(r->heap, at)))
		at += size;
	return at == r->end || (may_touch && at > r->end - CLR_MIN_OBJECT && at <= r->next);
}

static bool take_plug(struct plug_reader *r, u64 plug, const struct raw_plug *raw)
{
	u64 to = plug + (raw->distance & ~DISTANCE_FLAGS), room = plug - r->region->start;

	if (plug > r->end || raw->gap > room || raw->gap % 8 ||
	    (room && raw->gap < CLR_MIN_OBJECT) || !heap_region_at(r->heap, to) ||
	    !objects_fill(r, plug))
		return false;
	heap_add_move(r->heap, (struct move){ plug, to, r->end - plug });
	r->next = plug;
	r->end = plug - raw->gap;
	return true;
}

static bool take_tree(struct plug_reader *r, u64 plug, u32 *plugs_left)
{
	struct raw_plug raw;

	if (!*plugs_left || plug < r->region->start || plug % 8 ||
	    !target_read(r->heap->target, plug - sizeof(raw), &raw, sizeof(raw)) || raw.left > 0 ||
	    raw.right < 0)
		return false;
	--*plugs_left;
	return (!raw.right || take_tree(r, plug + raw.right, plugs_left)) &&
	       take_plug(r, plug, &raw) && (!raw.left || take_tree(r, plug + raw.left, plugs_left));
}

static void take_region(struct heap *heap, const struct region *region, u64 bricks)
{
	struct plug_reader r = { heap, region, region->end };
	struct reader table = { heap->target };

	for (u64 brick = (region->end - 1) / BRICK_SIZE;
	     !table.failed && (brick + 1) * BRICK_SIZE > region->start && brick; brick--) {
		s16 root = read_u16(&table, bricks + brick * sizeof(root));
		u32 plugs_left = MAX_PLUGS_IN_BRICK;

		if (root > 0 && !take_tree(&r, brick * BRICK_SIZE + root - 1, &plugs_left))
			return;
	}
}

/*
 * After the plan phase, a large object is marked only if it will be compacted and has not moved
 * yet.
 */
static void take_large_region(struct heap *heap, const struct region *region)
{
	struct reader r = { heap->target };
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		u64 to = object.address + read_u64(&r, object.address - LARGE_DISTANCE_BEFORE);

		if (load64(object.data) & MARKED)
			heap_add_move(heap, (struct move){ object.address, to, object.size });
	}
}

static bool list_plugs(struct heap *heap)
{
	struct clr *clr = clr_of(heap);
	u64 bricks = clr_brick_table(clr, BRICK_SIZE);

	if (!clr->planning)
		return true;
	if (!bricks)
		return false;
	vec_for_each(region, &heap->objects.regions) {
		if (!(region->flags & REGION_MOVING) || region->start == region->end)
			continue;
		if (heap->objects.spaces.items[region->space].flags & SPACE_LARGE)
			take_large_region(heap, region);
		else
			take_region(heap, region, bricks);
	}
	return true;
}

const struct motion_ops clr_motion_ops = { .list_moves = list_plugs };
