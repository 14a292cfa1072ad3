#include "inspector/heap/survey.h"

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
		return heap->target->cut_bytes;
	return region->unread && (!heap->nr_faults || !map_extent(heap->map, address));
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
#pragma omp critical(survey)
		vec_for_each(found, &checker.first)
			vec_push(first, *found);
		count += checker.count;
		vec_free(&checker.first);
	}
	vec_sort(first, compare_dangling);
	first->len = MIN(first->len, limit);
	return count;
}

/* In the table of spaces by chunk: more than one region lies in it. */
#define MIXED_CHUNK  UINT8_MAX
#define UNSEEN_CHUNK (UINT8_MAX - 1)

struct counter {
	const struct heap *heap;
	const u8 *chunk_space;
	int generations[MAX_SPACES];
	int from;
	u64 counts[MAX_SPACES];
};

static u8 *map_spaces(const struct heap *heap)
{
	const struct heap_map *map = heap->map;
	u64 nr_chunks = map->nr_positions >> CHUNK_SHIFT;
	u8 *spaces = memset(xcalloc(nr_chunks, 1), UNSEEN_CHUNK, nr_chunks);

	vec_for_each(region, &heap->regions) {
		struct object_iter iter = objects_in_region(heap, region, ALL_OBJECTS);

		for (u64 chunk = iter.word * 32 >> CHUNK_SHIFT; chunk << CHUNK_SHIFT < iter.end;
		     chunk++)
			spaces[chunk] =
				spaces[chunk] == UNSEEN_CHUNK || spaces[chunk] == region->space
					? region->space
					: MIXED_CHUNK;
	}
	return spaces;
}

static __always_inline u32 space_of(const struct counter *c, u64 pos, u64 address)
{
	u32 space = c->chunk_space[pos >> CHUNK_SHIFT];
	const struct region *region;

	if (likely(space < MAX_SPACES))
		return space;
	region = heap_region_at(c->heap, address);
	return region ? region->space : 0;
}

static __always_inline void begin_count(void *context, const struct object *object)
{
	struct counter *c = context;

	c->from = c->generations[space_of(c, object->pos, object->address)];
}

static __always_inline void count_ref(void *context, u64 target, u64 offset, u32 slot)
{
	struct counter *c = context;
	u64 pos = map_pos(c->heap->map, target);
	u32 space;

	if (pos == NO_POS || offset == NO_SLOT)
		return;
	space = space_of(c, pos, target);
	if (c->generations[space] < c->from)
		c->counts[space]++;
}

void heap_old_to_young(const struct heap *heap, u64 counts[MAX_SPACES])
{
	u8 *chunk_space = map_spaces(heap);

	memset(counts, 0, MAX_SPACES * sizeof(*counts));
#pragma omp parallel if (heap_is_large(heap))
	{
		struct counter counter = { heap, chunk_space };

		for (size_t i = 0; i < heap->spaces.len; i++)
			counter.generations[i] = heap->spaces.items[i].generation;
#pragma omp for schedule(dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
			scan_slice(heap, slice, LIVE_OBJECTS, begin_count, count_ref, &counter);
		for (size_t i = 0; i < heap->spaces.len; i++)
			__atomic_fetch_add(&counts[i], counter.counts[i], __ATOMIC_RELAXED);
	}
	free(chunk_space);
}
