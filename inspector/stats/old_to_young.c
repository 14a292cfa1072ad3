#include "inspector/stats/old_to_young.h"

#include "inspector/heap/scan.h"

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

	vec_for_each(region, &heap->objects.regions) {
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

		for (size_t i = 0; i < heap->objects.spaces.len; i++)
			counter.generations[i] = heap->objects.spaces.items[i].generation;
#pragma omp for schedule(dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
			scan_slice(heap, slice, LIVE_OBJECTS, begin_count, count_ref, &counter);
		for (size_t i = 0; i < heap->objects.spaces.len; i++)
			__atomic_fetch_add(&counts[i], counter.counts[i], __ATOMIC_RELAXED);
	}
	free(chunk_space);
}
