#include "inspector/graph/referrers.h"

#include "inspector/base/bigmem.h"
#include "inspector/graph/index.h"
#include "inspector/heap/scan.h"

/* The index notes how many references an array of this length has. */
#define LONG_ARRAY 4096

/* Every reference to an object, sorted by target and then by source. */
struct referrer_index {
	struct ranked_word *objects;
	struct wide_array
		end; /* by the target's rank; its references follow those of the one before */
	struct wide_array from, offset; /* the offset + 1, so that NO_SLOT is 0 */
	struct hashmap long_arrays;	/* from a position to the number of references */
};

struct builder {
	struct referrer_index index;
	const struct heap_map *map;
	u64 from, count, most_offset;
};

static __always_inline bool find_rank(const struct builder *b, u64 target, u32 *rank)
{
	u64 pos = map_pos(b->map, target);

	if (pos == NO_POS || !ranked_has(b->index.objects, pos))
		return false;
	*rank = ranked_index(b->index.objects, pos);
	return true;
}

static __always_inline void count_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct builder *b = context;
	u32 rank;

	b->count++;
	b->most_offset = MAX(b->most_offset, offset + 1);
	if (find_rank(b, target, &rank))
		wide_set(&b->index.end, rank, wide_get(&b->index.end, rank) + 1);
}

static void count_slice(struct builder *b, const struct heap *heap, u64 slice)
{
	struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
	struct object object;

	while (map_next(&iter, &object)) {
		u64 before = b->count;

		scan_object(heap, &object, count_reference, b);
		if (unlikely(object.length >= LONG_ARRAY))
			*hashmap_slot(&b->index.long_arrays, object.pos) = b->count - before;
	}
}

static __always_inline void begin_source(void *context, const struct object *object)
{
	((struct builder *)context)->from = object->pos;
}

static __always_inline void store_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct builder *b = context;
	u32 rank;
	u64 at;

	if (!find_rank(b, target, &rank))
		return;
	at = wide_get(&b->index.end, rank);
	wide_set(&b->index.end, rank, at + 1);
	wide_set(&b->index.from, at, b->from);
	wide_set(&b->index.offset, at, offset + 1);
}

/* A counting sort. It runs on one thread, so that each target's sources come in order. */
static bool sort_references(struct builder *b, const struct heap *heap, struct progress *progress)
{
	/* A slot takes 4 bytes or more, and each object may also keep its type alive. */
	u64 most = heap->objects.bytes / 4 + heap->objects.count + heap->roots.hidden_edges.len;
	struct referrer_index *index = &b->index;
	u32 nr_objects;
	u64 total;

	index->objects = number_objects(heap, ALL_OBJECTS, &nr_objects);
	if (!index->objects || !wide_alloc(&index->end, nr_objects, most, NULL))
		return false;
	for (u64 slice = 0; slice < heap_nr_slices(heap) && progress_step(progress, 1); slice++)
		count_slice(b, heap, slice);
	if (b->count > UINT32_MAX && !index->end.high)
		return false;
	total = wide_counts_to_starts(&index->end, nr_objects);
	if (!wide_alloc(&index->from, total, heap->map->nr_positions, NULL) ||
	    !wide_alloc(&index->offset, total, b->most_offset, NULL))
		return false;
	for (u64 slice = 0; slice < heap_nr_slices(heap) && progress_step(progress, 1); slice++)
		scan_slice(heap, slice, ALL_OBJECTS, begin_source, store_reference, b);
	return true;
}

static bool build_referrer_index(const struct heap *heap, void *built, struct progress *progress)
{
	struct builder builder = { .map = heap->map };
	bool fits = sort_references(&builder, heap, progress);

	*(struct referrer_index *)built = builder.index;
	return fits;
}

static void release_referrer_index(void *built)
{
	struct referrer_index *index = built;

	big_free(index->objects);
	wide_free(&index->end);
	wide_free(&index->from);
	wide_free(&index->offset);
	hashmap_free(&index->long_arrays);
}

static const struct index_ops referrer_index_ops = {
	.kind = INDEX_REFERRERS,
	.activity = "Indexing references",
	.size = sizeof(struct referrer_index),
	.build = build_referrer_index,
	.release = release_referrer_index,
};

static void look_up_referrers(const struct referrer_index *index, const struct object *object,
			      u64 limit, struct references *found)
{
	u32 rank = ranked_index(index->objects, object->pos);
	u64 first = rank ? wide_get(&index->end, rank - 1) : 0;

	found->count = wide_get(&index->end, rank) - first;
	for (u64 i = first; i < first + MIN(found->count, limit); i++)
		vec_push(&found->first,
			 (struct reference){ wide_get(&index->from, i),
					     wide_get(&index->offset, i) - 1, object->address });
}

struct search {
	u64 from, to, limit;
	struct references found;
};

static __always_inline void note_source(void *context, const struct object *object)
{
	((struct search *)context)->from = object->pos;
}

static __always_inline void note_any(void *context, u64 target, u64 offset, u32 slot)
{
	struct search *search = context;

	if (search->found.count++ < search->limit)
		vec_push(&search->found.first, (struct reference){ search->from, offset, target });
}

static __always_inline void note_match(void *context, u64 target, u64 offset, u32 slot)
{
	if (unlikely(target == ((struct search *)context)->to))
		note_any(context, target, offset, slot);
}

static void scan_for_referrers(const struct heap *heap, u64 address, u64 limit,
			       struct references *found)
{
#pragma omp parallel if (heap_is_large(heap))
	{
		struct search search = { .to = address, .limit = limit };

#pragma omp for schedule(monotonic : dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
			scan_slice(heap, slice, ALL_OBJECTS, note_source, note_match, &search);
#pragma omp critical(referrers)
		{
			found->count += search.found.count;
			vec_for_each(reference, &search.found.first)
				vec_push(&found->first, *reference);
		}
		vec_free(&search.found.first);
	}
}

static int compare_references(const void *left, const void *right)
{
	const struct reference *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->offset, b->offset);
}

int heap_referrers(struct heap *heap, const struct object *object, u64 limit,
		   struct references *found, struct error *err)
{
	int ret = index_want(heap, &referrer_index_ops, err);
	const struct referrer_index *index = index_get(heap, INDEX_REFERRERS);

	*found = (struct references){};
	if (ret)
		return ret;
	if (index)
		look_up_referrers(index, object, limit, found);
	else
		scan_for_referrers(heap, object->address, limit, found);
	vec_sort(&found->first, compare_references);
	found->first.len = MIN(found->first.len, limit);
	return 0;
}

/* Read only the first @length elements. Returns whether those gave all @limit references. */
static bool scan_start(const struct heap *heap, struct object object, u32 length, u64 limit,
		       struct references *found)
{
	struct search search = { object.pos, .limit = limit };

	object.length = length;
	scan_object(heap, &object, note_any, &search);
	vec_free(&found->first);
	*found = search.found;
	return limit && found->first.len == limit && vec_last(&found->first).offset != NO_SLOT;
}

void object_references(const struct heap *heap, const struct object *object, u64 limit,
		       struct references *found)
{
	const struct referrer_index *index = index_get(heap, INDEX_REFERRERS);
	const u64 *count = index ? hashmap_find(&index->long_arrays, object->pos) : NULL;

	*found = (struct references){};
	if (count && limit < *count && !(object->type->flags & TYPE_CUSTOM_REFS)) {
		for (u64 length = LONG_ARRAY; length < object->length; length *= 8) {
			if (scan_start(heap, *object, length, limit, found)) {
				found->count = *count;
				return;
			}
		}
	}
	scan_start(heap, *object, object->length, limit, found);
}

void object_holds(const struct heap *heap, const struct object *object, u64 limit,
		  struct hold_list *found)
{
	*found = (struct hold_list){};
	vec_for_each(hold, &heap->roots.holds)
		if (hold->pos == object->pos && found->count++ < limit)
			vec_push(&found->first, hold);
}
