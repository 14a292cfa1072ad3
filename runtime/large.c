/* The large object heap: one range of objects and holes, filled first-fit and never compacted. */
#include "runtime/internal.h"

#define COMMIT_STEP (4 * MIB)
/* Smaller new holes keep their pages, since they may soon be filled again. */
#define MIN_DISCARD (4 * MIB)

static struct large_object *objects(const struct heap *heap)
{
	return (struct large_object *)heap->large.objects.base;
}

static size_t object_count(const struct heap *heap)
{
	return heap->large.objects.used / sizeof(struct large_object);
}

static char *end_before(const struct heap *heap, size_t index)
{
	return index ? objects(heap)[index - 1].start + objects(heap)[index - 1].size
		     : heap->large.start;
}

/* The index of the object after the first hole that fits, or the count. */
static size_t first_fit(struct heap *heap, size_t size)
{
	size_t count = object_count(heap), largest = 0;

	if (size > heap->large.largest_hole)
		return count;
	for (size_t i = 0; i < count; i++) {
		size_t hole = objects(heap)[i].start - end_before(heap, i);

		if (hole >= size)
			return i;
		largest = MAX(largest, hole);
	}
	heap->large.largest_hole = largest;
	return count;
}

static int commit_to(struct heap *heap, const char *end)
{
	struct large_space *space = &heap->large;
	size_t step;

	if (end <= space->committed)
		return 0;
	step = ALIGN_UP((size_t)(end - space->committed), COMMIT_STEP);
	if (step > (size_t)(heap->base + heap->size - space->committed) ||
	    tn_commit_heap(heap, space->committed, step))
		return -ENOMEM;
	space->committed += step;
	return 0;
}

void *tn_large_allocate(struct heap *heap, const struct tn_method_table *table, size_t length)
{
	size_t size = size_for(table, length), count = object_count(heap);
	size_t index = first_fit(heap, size);
	char *start = end_before(heap, index);
	struct large_object *entry = &objects(heap)[index];

	if (size > tn_room(heap) || commit_to(heap, start + size) ||
	    !tn_arena_push(&heap->large.objects, sizeof(*entry)))
		return NULL;
	heap->large.bytes += size;
	heap->stats.allocated_bytes += size;
	tn_count_bytes(size, 0);
	tn_trim_blocks(heap, tn_room(heap));
	if (index < count) {
		tn_carve(heap, start, entry->start - start, table, length, entry->start);
	} else {
		tn_carve(heap, start, size, table, length, start);
		PUBLISH(tn_descriptor.large_end, (uintptr_t)start + size);
	}
	memmove(entry + 1, entry, (count - index) * sizeof(*entry));
	*entry = (struct large_object){ start, size };
	return start;
}

void *tn_large_find(const struct heap *heap, const void *address)
{
	size_t low = 0, high = object_count(heap);

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct large_object *entry = &objects(heap)[middle];

		if ((const char *)address < entry->start)
			high = middle;
		else if ((const char *)address >= entry->start + entry->size)
			low = middle + 1;
		else
			return entry->start;
	}
	return NULL;
}

static void make_hole(struct heap *heap, char *start, size_t size, bool thorough)
{
	/* Holes do not count against a limit, so under one they must not take memory. */
	if (thorough || size >= MIN_DISCARD || heap->config.heap_limit)
		tn_discard(start, size);
	tn_fill(heap, start, size);
	heap->large.largest_hole = MAX(heap->large.largest_hole, size);
}

/* Gives back the pages of the holes that nothing has filled since the last major collection. */
static void discard_unused_holes(struct heap *heap)
{
	for (size_t i = 0; i < object_count(heap); i++)
		tn_discard(end_before(heap, i), objects(heap)[i].start - end_before(heap, i));
}

/* All memory past the last object is zero. */
static void shrink_to(char *end)
{
	size_t size = ALIGN_UP(tn_descriptor.large_end, PAGE) - (uintptr_t)end;

	memset(end, 0, size % PAGE);
	tn_discard(end, size);
	tn_descriptor.large_end = (uintptr_t)end;
}

void tn_large_sweep(struct heap *heap, bool thorough)
{
	struct large_space *space = &heap->large;
	size_t kept = 0;

	if (!thorough && !heap->config.heap_limit)
		discard_unused_holes(heap);
	space->bytes = space->largest_hole = 0;
	arena_for_each(&space->objects, struct large_object, entry) {
		char *end = end_before(heap, kept);

		if (!is_marked(heap, entry->start))
			continue;
		heap->marks[word_index(heap, entry->start) / 64] = 0;
		make_hole(heap, end, entry->start - end, thorough);
		space->bytes += entry->size;
		objects(heap)[kept++] = *entry;
	}
	space->objects.used = kept * sizeof(struct large_object);
	shrink_to(end_before(heap, kept));
}
