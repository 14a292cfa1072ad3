/*
 * The walk goes through each region from object to object, sets their start bits and counts them.
 * Regions are cut at their gaps into runs, which threads take one at a time. After damage it
 * resumes at the next place from which several sound objects follow each other.
 */
#include "inspector/base/progress.h"
#include "inspector/heap/map.h"

#define SOUND_OBJECTS_TO_RESUME 4
/* Asking the runtime about a word is slow; past this many, only known types can resume a walk. */
#define MAX_TYPE_GUESSES (1u << 21)

struct run {
	u64 start, end;
	struct region *region;
};

struct tally {
	u64 count, bytes;
};

struct walker {
	struct heap *heap;
	VEC(struct tally) types; /* by id */
	const struct run *run;
	u64 previous; /* the last object passed in this run */
	u64 objects, used, unread;
};

u64 checked_size(const struct heap *heap, const struct type *type, const u8 *data, u64 room)
{
	u64 size = type->base_size;

	if (ALIGN(size, heap->encoding.alignment) > room)
		return 0;
	size += (u64)load32(data + type->length_offset) * type->elem_size;
	if (type->flags & TYPE_CUSTOM_SIZE) {
		u64 custom = heap->ops->object_size(heap, type, data, room);

		size = custom >= size && custom <= room ? custom : 0;
	}
	return ALIGN(size, heap->encoding.alignment);
}

/* A word at either end of a run may be shared with another thread's run. */
static void store_starts(struct map_word *word, u32 bits)
{
	if (bits)
		__atomic_fetch_or(&word->starts, bits, __ATOMIC_RELAXED);
}

static struct tally *tally_of(struct walker *w, u32 id)
{
	while (w->types.len <= id)
		vec_push(&w->types, (struct tally){});
	return &w->types.items[id];
}

/* Pass ordinary objects of known types from @at on, and return the address of the first other thing. */
static u64 walk_ordinary(struct walker *w, const struct extent *extent, u64 at, u64 end)
{
	const struct encoding encoding = w->heap->encoding;
	const struct type_table *table = __atomic_load_n(&w->heap->type_table, __ATOMIC_ACQUIRE);
	const u8 *first = extent->data + (at - extent->start), *data = first;
	u64 pos = extent->pos + ((at - extent->start) >> GRANULE_SHIFT), first_word = pos / 32;
	struct map_word *words = w->heap->map->words;
	struct tally *tallies = w->types.items;
	u64 room = end - at, nr_tallies = w->types.len, last_size = 0, objects = 0;
	u32 first_bits = 0;

	/* The words strictly between the first and the last are this thread's alone. */
	while (room > 32 << GRANULE_SHIFT) {
		u64 key = header_key(&encoding, data), size;
		const struct type_slot *slot = type_probe(table, key);

		if (unlikely(!__atomic_load_n(&slot->type, __ATOMIC_ACQUIRE) || slot->key != key ||
			     (slot->flags & (TYPE_FREE | TYPE_CUSTOM_SIZE)) ||
			     slot->id >= nr_tallies || slot->base_size > room))
			break;
		size = ALIGN(slot->base_size +
				     (u64)load32(data + slot->length_offset) * slot->elem_size,
			     encoding.alignment);
		if (unlikely(size > room || size >= BIT(CHUNK_SHIFT + GRANULE_SHIFT)))
			break;
		__builtin_prefetch(data + 2 * KiB);
		if (unlikely(pos / 32 == first_word))
			first_bits |= pos_bit(pos);
		else
			words[pos / 32].starts |= pos_bit(pos);
		tallies[slot->id].count++;
		tallies[slot->id].bytes += size;
		objects++;
		last_size = size;
		data += size;
		room -= size;
		pos += size >> GRANULE_SHIFT;
	}
	store_starts(&words[first_word], first_bits);
	at += data - first;
	if (objects)
		w->previous = at - last_size;
	w->objects += objects;
	w->used += data - first;
	return at;
}

static void add_object(struct walker *w, const struct extent *extent, u64 at, struct type *type,
		       u64 size)
{
	u64 pos = extent->pos + ((at - extent->start) >> GRANULE_SHIFT);
	struct tally *tally = tally_of(w, type->id);

	store_starts(&w->heap->map->words[pos / 32], pos_bit(pos));
	map_note_large(w->heap->map, at, pos, size);
	tally->count++;
	tally->bytes += size;
	w->previous = at;
	w->objects++;
	w->used += size;
}

/* The end of what can be read in one piece. */
static u64 piece_end(const struct walker *w, const struct extent *extent)
{
	return MIN(w->run->end, extent->start + extent->size);
}

static struct type *guess_type(struct heap *heap, u64 key)
{
	const struct type_slot *slot = type_lookup(heap, key);

	if (slot)
		return slot->type;
	if (!key || __atomic_load_n(&heap->map->type_guesses, __ATOMIC_RELAXED) >= MAX_TYPE_GUESSES)
		return NULL;
	__atomic_fetch_add(&heap->map->type_guesses, 1, __ATOMIC_RELAXED);
	return heap_type(heap, key);
}

static bool can_resume_at(struct walker *w, const struct extent *extent, u64 at)
{
	struct heap *heap = w->heap;
	u64 end = piece_end(w, extent);

	for (int i = 0; i < SOUND_OBJECTS_TO_RESUME && at != end; i++) {
		const u8 *data = extent->data + (at - extent->start);
		struct type *type = NULL;
		u64 size;

		if (end - at >= heap->encoding.key_offset + 8)
			type = guess_type(heap, header_key(&heap->encoding, data));
		size = type ? checked_size(heap, type, data, end - at) : 0;
		if (!size || size > end - at)
			return false;
		at += size;
	}
	return true;
}

/* The first sound object from @at on, or the end of the piece. */
static u64 find_resumption(struct walker *w, const struct extent *extent, u64 at)
{
	u64 end = piece_end(w, extent);

	while (at < end && !can_resume_at(w, extent, at))
		at += 8;
	return MIN(at, end);
}

static u64 pass_damage(struct walker *w, const struct extent *extent, u64 at, const char *cause)
{
	u64 next = find_resumption(w, extent, at + 8);
	struct fault fault = { at, w->previous, next < piece_end(w, extent) ? next : 0, cause };
	struct heap *heap = w->heap;

	pthread_mutex_lock(&heap->lock);
	if (w->run->region->flags & REGION_DEBRIS) {
		heap->map->met_debris = true;
	} else {
		w->unread += next - at;
		if (heap->nr_faults++ < MAX_FAULTS)
			vec_push(&heap->faults, fault);
	}
	pthread_mutex_unlock(&heap->lock);
	return next;
}

static u64 pass_unread(struct walker *w, u64 at, u64 next)
{
	w->unread += next - at;
	return next;
}

/* Pass the one thing at @at, whatever it is. */
static u64 walk_one(struct walker *w, const struct extent *extent, u64 at)
{
	const u8 *data = extent->data + (at - extent->start);
	u64 end = piece_end(w, extent), room = end - at, size;
	struct heap *heap = w->heap;
	bool cut = end < w->run->end;
	struct type *type = NULL;

	if (room >= heap->encoding.key_offset + 8)
		type = heap_type(heap, header_key(&heap->encoding, data));
	else if (cut)
		return pass_unread(w, at, end);
	size = type ? checked_size(heap, type, data, room) : 0;
	if (!size && heap->ops->skip_unknown) {
		u64 skip = heap->ops->skip_unknown(heap, at, data, room);

		if (skip && skip <= room)
			return at + ALIGN(skip, 8);
	}
	if (!type)
		return pass_damage(w, extent, at, "its header names no type");
	if (!size && cut)
		return pass_unread(w, at, end);
	if (!size || size > w->run->end - at)
		return pass_damage(w, extent, at, "its size passes the end of its region");
	if (type->flags & TYPE_FREE)
		return at + size;
	/* Some dumps leave out the pages of a buffer that was never written. Nobody will look there. */
	if (size > room &&
	    (type->nr_refs || type->nr_elem_refs || type->flags & (TYPE_STRING | TYPE_CUSTOM_REFS)))
		return pass_unread(w, at, end);
	add_object(w, extent, at, type, size);
	return at + size;
}

static u64 pass_missing(struct walker *w, u64 at)
{
	const struct heap_map *map = w->heap->map;
	size_t next = vec_upper_bound(&map->extents, start, at);
	const struct extent *extent = &map->extents.items[next];

	if (next == map->extents.len || extent->start >= w->run->end)
		return pass_unread(w, at, w->run->end);
	return pass_unread(w, at, find_resumption(w, extent, extent->start));
}

static void walk_run(struct walker *w, const struct run *run)
{
	w->run = run;
	w->previous = w->objects = w->used = w->unread = 0;
	for (u64 at = run->start; at < run->end;) {
		const struct extent *extent = map_extent(w->heap->map, at);

		if (!extent) {
			at = pass_missing(w, at);
			continue;
		}
		at = walk_ordinary(w, extent, at, piece_end(w, extent));
		if (at < piece_end(w, extent))
			at = walk_one(w, extent, at);
	}
	__atomic_fetch_add(&run->region->objects, w->objects, __ATOMIC_RELAXED);
	__atomic_fetch_add(&run->region->used, w->used, __ATOMIC_RELAXED);
	__atomic_fetch_add(&run->region->unread, w->unread, __ATOMIC_RELAXED);
}

struct run_vec VEC_OF(struct run);

static void cut_into_runs(struct heap *heap, struct run_vec *runs)
{
	size_t next = 0;

	vec_for_each(region, &heap->regions) {
		u64 at = region->start;

		for (; next < heap->gaps.len && heap->gaps.items[next].start < region->end;
		     next++) {
			const struct range *gap = &heap->gaps.items[next];

			if (gap->start > at)
				vec_push(runs, (struct run){ at, gap->start, region });
			if (gap->start >= region->start)
				at = MAX(at, gap->end);
		}
		if (at < region->end)
			vec_push(runs, (struct run){ at, region->end, region });
	}
}

static void merge_tallies(struct walker *w)
{
	pthread_mutex_lock(&w->heap->lock);
	for (size_t id = 0; id < w->types.len; id++) {
		w->heap->types.items[id]->count += w->types.items[id].count;
		w->heap->types.items[id]->bytes += w->types.items[id].bytes;
	}
	pthread_mutex_unlock(&w->heap->lock);
	vec_free(&w->types);
}

static void forget_walk(struct heap *heap)
{
	memset(heap->map->words, 0, heap->map->nr_positions / 32 * sizeof(struct map_word));
	vec_for_each(type, &heap->types)
		(*type)->count = (*type)->bytes = 0;
	vec_for_each(region, &heap->regions)
		region->objects = region->used = region->unread = 0;
	heap->map->large.len = heap->faults.len = heap->nr_faults = 0;
}

static int walk_regions(struct heap *heap, struct error *err)
{
	struct run_vec runs = {};
	struct progress progress;
	int ret;

	cut_into_runs(heap, &runs);
	progress_begin(&progress, "Walking the heap", heap->region_bytes);
#pragma omp parallel if (heap->region_bytes > 8 * MiB)
	{
		struct walker walker = { .heap = heap };

#pragma omp for schedule(dynamic) nowait
		for (size_t i = 0; i < runs.len; i++)
			if (progress_step(&progress, runs.items[i].end - runs.items[i].start))
				walk_run(&walker, &runs.items[i]);
		merge_tallies(&walker);
	}
	vec_free(&runs);
	ret = progress_end(&progress, err);
	if (ret)
		forget_walk(heap);
	return ret;
}

static int sum_up(struct heap *heap, struct error *err)
{
	double read;

	vec_for_each(type, &heap->types) {
		heap->nr_objects += (*type)->count;
		heap->bytes += (*type)->bytes;
	}
	vec_for_each(region, &heap->regions)
		heap->unread_bytes += region->unread;
	if (heap->nr_objects > MAX_OBJECTS)
		return error_set(err, -E2BIG, "the heap has more than the limit of %s objects",
				 format_count(MAX_OBJECTS).text);
	if (!heap->unread_bytes)
		return 0;
	if (!heap->nr_objects && !heap->moving)
		return error_set(err, -ENODATA, "'%s' holds none of the heap's memory%s",
				 heap->target->name,
				 heap->target->cut_bytes
					 ? ", as it is cut short; take or copy the dump again"
					 : "; take a dump that includes the heap");
	read = 1 - (double)heap->unread_bytes / heap->region_bytes;
	heap_lacks(heap, LACKS_OBJECTS, "%.1f%% of the heap was read; the other %s are %s",
		   (u32)(read * 1000) / 10.0, format_bytes(heap->unread_bytes).text,
		   heap->nr_faults ? "damaged or missing ('heapscope verify' says where)"
				   : "not in the dump");
	return 0;
}

static int make_map(struct heap *heap, struct error *err)
{
	return heap->map->given_records ? map_from_records(heap, err) : map_from_regions(heap, err);
}

static int walk(struct heap *heap, struct error *err)
{
	int ret = heap->map->places ? 0 : walk_regions(heap, err);

	if (ret)
		return ret;
	vec_sort(&heap->faults, compare_u64);
	vec_sort(&heap->map->large, compare_u64);
	if (heap->map->met_debris && !heap->moving) {
		/* The runtime looks objects up while it lists the roots. */
		heap->stages |= STAGE_WALKED;
		ret = heap_rescue(heap, err);
		heap->stages &= ~STAGE_WALKED;
	}
	return ret ? ret : sum_up(heap, err);
}

int heap_walk(struct heap *heap, struct error *err)
{
	int ret = heap_regions(heap, err);

	heap->needs |= LACKS_OBJECTS;
	if (!ret)
		ret = heap_run_once(heap, STAGE_MAPPED, make_map, err);
	return ret ? ret : heap_run_once(heap, STAGE_WALKED, walk, err);
}
