#include "inspector/load/runs.h"

#define OBJECTS_TO_RESUME 4
/* Asking the runtime about a word is slow; past this many, only known types can start a walk. */
#define MAX_TYPE_GUESSES (1u << 21)

#define SPLIT_BYTES	   (8 * MiB)
#define SPLIT_SEARCH_BYTES KiB
/* A false start soon falls in with the true objects, so a run is split this many objects after one. */
#define OBJECTS_TO_SPLIT 16

static struct type *guess_type(struct runtime *runtime, u64 key)
{
	struct heap *heap = runtime->heap;
	const struct type_slot *slot = type_lookup(runtime, key);

	if (slot)
		return slot->type;
	if (!key || __atomic_load_n(&heap->map->type_guesses, __ATOMIC_RELAXED) >= MAX_TYPE_GUESSES)
		return NULL;
	__atomic_fetch_add(&heap->map->type_guesses, 1, __ATOMIC_RELAXED);
	return runtime_type(runtime, key);
}

/* The address after @count sound objects from @at, or after fewer that reach @end; else 0. */
static u64 pass_sound_objects(const struct extent *extent, u64 at, u64 end, int count)
{
	for (; count && at != end; count--) {
		const u8 *data = extent->data + (at - extent->start);
		struct type *type = NULL;
		u64 size;

		if (end - at >= extent->runtime->encoding.key_offset + 8)
			type = guess_type(extent->runtime,
					  header_key(&extent->runtime->encoding, data));
		size = type ? checked_size(type, data, end - at) : 0;
		if (!size || size > end - at)
			return 0;
		at += size;
	}
	return at;
}

u64 find_resumption(const struct extent *extent, u64 at, u64 end)
{
	while (at < end && !pass_sound_objects(extent, at, end, OBJECTS_TO_RESUME))
		at += 8;
	return MIN(at, end);
}

static bool add_run(struct heap *heap, struct run run, bool split, struct run_vec *runs)
{
	const struct extent *extent = map_extent(heap->map, run.start);
	u64 first = run.start;

	split = split && extent && run.end <= extent->start + extent->size;
	for (u64 near = first + SPLIT_BYTES; split && near + SPLIT_BYTES < run.end;
	     near = MAX(near, run.start) + SPLIT_BYTES) {
		u64 cut = 0;

		for (u64 at = near; !cut && at < near + SPLIT_SEARCH_BYTES; at += 8)
			cut = pass_sound_objects(extent, at, run.end, OBJECTS_TO_SPLIT);
		if (cut && cut < run.end) {
			vec_push(runs, (struct run){ run.start, cut, run.region });
			run.start = cut;
		}
	}
	vec_push(runs, run);
	return run.start != first;
}

bool cut_into_runs(struct runtime *runtime, bool split, struct run_vec *runs)
{
	struct heap *heap = runtime->heap;
	bool was_split = false;
	size_t next = 0;

	vec_for_each(region, &heap->objects.regions) {
		u64 at = region->start;

		if (region_runtime(heap, region) != runtime)
			continue;
		for (; next < heap->objects.gaps.len &&
		       heap->objects.gaps.items[next].start < region->end;
		     next++) {
			const struct range *gap = &heap->objects.gaps.items[next];

			if (gap->start > at)
				was_split |= add_run(heap, (struct run){ at, gap->start, region },
						     split, runs);
			if (gap->start >= region->start)
				at = MAX(at, gap->end);
		}
		if (at < region->end)
			was_split |=
				add_run(heap, (struct run){ at, region->end, region }, split, runs);
	}
	return was_split;
}
