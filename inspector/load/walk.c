/*
 * The walk goes through each run from object to object, sets their start bits and counts them.
 * An object's place is known only once the one before it has been looked up, so each thread takes
 * turns among a few runs, whose waits then overlap. After damage the walk resumes where it can.
 */
#include "inspector/base/progress.h"
#include "inspector/heap/count.h"
#include "inspector/load/runs.h"

#define MAX_LANES 4
/* The bytes whose start bits share a word. A word at either end of a run may be another thread's too. */
#define WORD_BYTES (32u << GRANULE_SHIFT)

/* The walk of one run. */
struct lane {
	/* For ordinary objects. */
	const u8 *data, *end;
	u64 pos;
	const u8 *last; /* object */
	u64 objects;

	/* For all else. */
	const struct run *run;
	u64 at; /* where @data was when it was set */
	const u8 *set_at;
	u64 previous; /* the address of the last object */
	u64 used, unread;
};

struct walker {
	struct heap *heap;
	struct runtime *runtime;
	VEC(struct count) types; /* by id */
	struct lane lanes[MAX_LANES];
	u32 nr_lanes;
};

/* Pass ordinary objects of known types on all lanes, until one meets something else. */
static struct lane *walk_ordinary(struct walker *w)
{
	const struct encoding encoding = w->runtime->encoding;
	const struct type_table *table = __atomic_load_n(&w->runtime->type_table, __ATOMIC_ACQUIRE);
	struct map_word *words = w->heap->map->words;
	struct count *tallies = w->types.items;
	struct lane *first = w->lanes, *last = &w->lanes[w->nr_lanes - 1];
	u64 nr_tallies = w->types.len, shift = table->shift;

	for (struct lane *lane = first;; lane = lane == last ? first : lane + 1) {
		const u8 *data = lane->data;
		u64 room = lane->end - data, pos = lane->pos, key, size;
		const struct type_slot *slot;

		if (unlikely(room <= WORD_BYTES))
			return lane;
		key = header_key(&encoding, data);
		slot = type_probe_from(table, shift, key);
		if (unlikely(!slot || slot->plain_id >= nr_tallies))
			return lane;
		size = ALIGN(slot->base_size +
				     (u64)load32(data + slot->length_offset) * slot->elem_size,
			     encoding.alignment);
		if (unlikely(size > room || size >= BIT(CHUNK_SHIFT + GRANULE_SHIFT)))
			return lane;
		__builtin_prefetch(data + KiB);
		__builtin_prefetch(data + KiB + 64);
		words[pos / 32].starts |= pos_bit(pos);
		tallies[slot->plain_id].objects++;
		tallies[slot->plain_id].bytes += size;
		lane->objects++;
		lane->last = data;
		lane->data = data + size;
		lane->pos = pos + (size >> GRANULE_SHIFT);
	}
}

static void add_object(struct walker *w, struct lane *lane, u64 pos, const struct type *type,
		       u64 size)
{
	__atomic_fetch_or(&w->heap->map->words[pos / 32].starts, pos_bit(pos), __ATOMIC_RELAXED);
	map_note_large(w->heap->map, lane->at, pos, size);
	while (w->types.len <= type->id)
		vec_push(&w->types, (struct count){});
	w->types.items[type->id].objects++;
	w->types.items[type->id].bytes += size;
	lane->previous = lane->at;
	lane->objects++;
	lane->used += size;
}

/* The end of what can be read in one piece. */
static u64 piece_end(const struct lane *lane, const struct extent *extent)
{
	return MIN(lane->run->end, extent->start + extent->size);
}

/* These return the address at which to go on. */
static u64 pass_unread(struct lane *lane, u64 next)
{
	lane->unread += next - lane->at;
	return next;
}

static u64 pass_damage(struct heap *heap, struct lane *lane, const struct extent *extent,
		       const char *cause)
{
	u64 end = piece_end(lane, extent), next = find_resumption(extent, lane->at + 8, end);
	struct fault fault = { lane->at, lane->previous, next < end ? next : 0, cause };
	bool debris = lane->run->region->flags & REGION_DEBRIS;

	pthread_mutex_lock(&heap->lock);
	heap->map->nr_debris += debris;
	if (!debris && heap->objects.nr_faults++ < MAX_FAULTS)
		vec_push(&heap->objects.faults, fault);
	pthread_mutex_unlock(&heap->lock);
	return debris ? next : pass_unread(lane, next);
}

static u64 pass_missing(struct heap *heap, struct lane *lane)
{
	const struct heap_map *map = heap->map;
	size_t next = vec_upper_bound(&map->extents, start, lane->at);
	const struct extent *extent = &map->extents.items[next];

	if (next == map->extents.len || extent->start >= lane->run->end)
		return pass_unread(lane, lane->run->end);
	return pass_unread(lane, find_resumption(extent, extent->start, piece_end(lane, extent)));
}

static u64 pass_anything(struct walker *w, struct lane *lane, const struct extent *extent)
{
	u64 at = lane->at, end = piece_end(lane, extent), room = end - at, size;
	const u8 *data = extent->data + (at - extent->start);
	bool cut = end < lane->run->end;
	struct heap *heap = w->heap;
	struct type *type = NULL;

	if (room >= w->runtime->encoding.key_offset + 8)
		type = runtime_type(w->runtime, header_key(&w->runtime->encoding, data));
	else if (cut)
		return pass_unread(lane, end);
	size = type ? checked_size(type, data, room) : 0;
	if ((!size || size > lane->run->end - at) && w->runtime->ops->skip_unknown) {
		u64 skip = w->runtime->ops->skip_unknown(heap, at, data, room);

		if (skip && skip <= room)
			return at + ALIGN(skip, 8);
	}
	if (!type)
		return pass_damage(heap, lane, extent, "its header has no valid type");
	if (!size && cut)
		return pass_unread(lane, end);
	if (!size || size > lane->run->end - at)
		return pass_damage(heap, lane, extent, "it extends past the end of its region");
	if (type->flags & TYPE_FREE)
		return at + size;
	/* Some dumps leave out the pages of a buffer that was never written. Nobody will look there. */
	if (size > room &&
	    (type->nr_refs || type->nr_elem_refs || type->flags & (TYPE_STRING | TYPE_CUSTOM_REFS)))
		return pass_unread(lane, end);
	add_object(w, lane, extent->pos + ((at - extent->start) >> GRANULE_SHIFT), type, size);
	return at + size;
}

/* Pass what walk_ordinary() would not, and make the lane ready for it again. False at the run's end. */
static bool advance(struct walker *w, struct lane *lane)
{
	const struct run *run = lane->run;
	const struct extent *extent;

	if (lane->data != lane->set_at) {
		lane->previous = lane->at + (lane->last - lane->set_at);
		lane->used += lane->data - lane->set_at;
		lane->at += lane->data - lane->set_at;
	}
	for (bool passed = false;; passed = true) {
		if (lane->at >= run->end)
			return false;
		extent = map_extent(w->heap->map, lane->at);
		if (passed && extent && lane->at - run->start >= WORD_BYTES)
			break;
		lane->at = extent ? pass_anything(w, lane, extent) : pass_missing(w->heap, lane);
	}
	lane->data = lane->set_at = extent->data + (lane->at - extent->start);
	lane->end = lane->data + (piece_end(lane, extent) - lane->at);
	lane->pos = extent->pos + ((lane->at - extent->start) >> GRANULE_SHIFT);
	return true;
}

/* Walk until one of the runs ends, and free its lane. */
static void finish_one_run(struct walker *w)
{
	struct region *region;
	struct lane *lane;

	do
		lane = walk_ordinary(w);
	while (advance(w, lane));
	region = lane->run->region;
	__atomic_fetch_add(&region->objects, lane->objects, __ATOMIC_RELAXED);
	__atomic_fetch_add(&region->used, lane->used, __ATOMIC_RELAXED);
	__atomic_fetch_add(&region->unread, lane->unread, __ATOMIC_RELAXED);
	*lane = w->lanes[--w->nr_lanes];
}

static void merge_tallies(struct walker *w)
{
	pthread_mutex_lock(&w->heap->lock);
	for (size_t id = 0; id < w->types.len; id++) {
		w->heap->types.list.items[id]->count += w->types.items[id].objects;
		w->heap->types.list.items[id]->bytes += w->types.items[id].bytes;
	}
	pthread_mutex_unlock(&w->heap->lock);
	vec_free(&w->types);
}

static void forget_walk(struct runtime *runtime)
{
	struct heap *heap = runtime->heap;
	struct heap_map *map = heap->map;

	vec_for_each(extent, &map->extents)
		if (extent->runtime == runtime)
			memset(&map->words[extent->pos / 32], 0,
			       DIV_ROUND_UP(extent->size >> GRANULE_SHIFT, 32) *
				       sizeof(*map->words));
	for_each_type(type, heap)
		if (type->runtime == runtime)
			type->count = type->bytes = 0;
	vec_for_each(region, &heap->objects.regions)
		if (region_runtime(heap, region) == runtime)
			region->objects = region->used = region->unread = 0;
}

static int walk_runs(struct runtime *runtime, const struct run_vec *runs, struct error *err)
{
	struct heap *heap = runtime->heap;
	struct progress progress;

	progress_begin(&progress, "Walking the heap", heap->objects.region_bytes);
#pragma omp parallel if (heap->objects.region_bytes > 8 * MiB)
	{
		struct walker w = { heap, runtime };

#pragma omp for schedule(dynamic) nowait
		for (size_t i = 0; i < runs->len; i++) {
			const struct run *run = &runs->items[i];

			if (progress_step(&progress, run->end - run->start))
				w.lanes[w.nr_lanes++] =
					(struct lane){ .run = run, .at = run->start };
			if (w.nr_lanes == MAX_LANES)
				finish_one_run(&w);
		}
		while (w.nr_lanes)
			finish_one_run(&w);
		merge_tallies(&w);
	}
	return progress_end(&progress, err);
}

/* A walk of split runs that meets anything unsound has not proved the splits, and is done again. */
static int walk_regions(struct runtime *runtime, bool may_split, struct error *err)
{
	struct heap *heap = runtime->heap;
	size_t nr_large = heap->map->large.len, nr_kept_faults = heap->objects.faults.len;
	u64 nr_faults = heap->objects.nr_faults, nr_debris = heap->map->nr_debris;
	struct run_vec runs = {};
	bool was_split = cut_into_runs(runtime, may_split, &runs);
	int ret = walk_runs(runtime, &runs, err);

	vec_free(&runs);
	if (ret || !was_split ||
	    (heap->objects.nr_faults == nr_faults && heap->map->nr_debris == nr_debris))
		return ret;
	forget_walk(runtime);
	heap->map->large.len = nr_large;
	heap->map->nr_debris = nr_debris;
	heap->objects.faults.len = nr_kept_faults;
	heap->objects.nr_faults = nr_faults;
	return walk_regions(runtime, false, err);
}

static void drop_fillers_of(struct heap *heap, struct region *region)
{
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		if (!object.type->runtime->ops->is_filler(heap, &object))
			continue;
		heap->map->words[object.pos / 32].starts &= ~pos_bit(object.pos);
		object.type->count--;
		object.type->bytes -= object.size;
		region->objects--;
		region->used -= object.size;
	}
}

static int walk(struct runtime *runtime, struct error *err)
{
	struct heap *heap = runtime->heap;
	int ret = walk_regions(runtime, !heap->moving, err);

	if (ret)
		return ret;
	vec_for_each(region, &heap->objects.regions) {
		struct space *space = &heap->objects.spaces.items[region->space];

		if (space->runtime != runtime)
			continue;
		if (region->flags & REGION_FILLERS && !heap->moving)
			drop_fillers_of(heap, region);
		space->objects += region->objects;
		space->used += region->used;
	}
	return 0;
}

const struct producer_ops header_producer = {
	.cover = cover_regions,
	.find_objects = walk,
	.in_place = true,
};
