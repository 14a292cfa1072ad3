#include "inspector/graph/dangling.h"

#include "inspector/heap/scan.h"

struct checker {
	const struct heap *heap;
	const struct heap_map *map;
	u64 pos, count, limit;
	struct dangling_vec first;
};

static __always_inline void begin_check(void *context, const struct object *object)
{
	((struct checker *)context)->pos = object->pos;
}

/* Where the dump is cut, an object may well have been there. */
static bool cannot_tell(const struct heap *heap, u64 address)
{
	const struct region *region = heap_region_at(heap, address);

	if (!region)
		return heap->target->memory_cut;
	return region->unread && (!heap->objects.nr_faults || !map_extent(heap->map, address));
}

static __always_inline void check(void *context, u64 target, u64 offset, u32 slot)
{
	struct checker *c = context;

	if (unlikely(!map_starts(c->map, map_pos(c->map, target))) &&
	    !cannot_tell(c->heap, target) && c->count++ < c->limit)
		vec_push(&c->first, (struct dangling){ c->pos, offset, target });
}

static int compare_dangling(const void *a, const void *b)
{
	const struct dangling *x = a, *y = b;

	return x->pos != y->pos ? COMPARE(x->pos, y->pos) : COMPARE(x->offset, y->offset);
}

u64 heap_dangling(const struct heap *heap, u64 limit, struct dangling_vec *first)
{
	u64 count = 0;

	/* Marking has seen every such reference, so a sound heap needs no second look. */
	if (!heap->map->nr_dangling)
		return 0;
#pragma omp parallel reduction(+ : count) if (heap_is_large(heap))
	{
		struct checker checker = { heap, heap->map, .limit = limit };

#pragma omp for schedule(monotonic : dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
			scan_slice(heap, slice, LIVE_OBJECTS, begin_check, check, &checker);
#pragma omp critical(dangling)
		vec_for_each(found, &checker.first)
			vec_push(first, *found);
		count += checker.count;
		vec_free(&checker.first);
	}
	vec_sort(first, compare_dangling);
	first->len = MIN(first->len, limit);
	return count;
}
