#include "inspector/graph/referrers.h"

#include "inspector/base/bigmem.h"
#include "inspector/graph/index.h"
#include "inspector/graph/mark.h"
#include "inspector/heap/scan.h"

/* The index notes how many references an array of this length has. */
#define LONG_ARRAY 4096
#define BATCH	   256

/* Every reference to an object, sorted by target and then by source. */
struct referrer_index {
	struct ranked_word *objects;
	struct wide_array
		end; /* by the target's rank; its references follow those of the one before */
	struct wide_array from, offset; /* the offset + 1, so that NO_SLOT is 0 */
	struct hashmap long_arrays;	/* from a position to the number of references */
};

/* References are handled in batches, one step at a time, so that their cache misses overlap. */
struct builder {
	struct referrer_index index;
	const struct heap_map *map;
	bool storing; /* in the second pass; the first only counts */
	u64 from, count, most_offset;
	u32 nr_pending;
	struct pending {
		u64 from, offset, to;
		u32 rank;
		u64 place; /* in the index */
	} pending[BATCH];
};

/* Drop the pending references that lead to no object, and return how many are left. */
static u32 rank_pending(struct builder *b)
{
	u32 kept = 0;

	for (u32 i = 0; i < b->nr_pending; i++) {
		struct pending reference = b->pending[i];

		if (!ranked_has(b->index.objects, reference.to))
			continue;
		reference.rank = ranked_index(b->index.objects, reference.to);
		__builtin_prefetch(&b->index.end.low[reference.rank], 1);
		b->pending[kept++] = reference;
	}
	b->nr_pending = 0;
	return kept;
}

static void flush_pending(struct builder *b)
{
	const struct referrer_index index = b->index;
	struct pending *end = b->pending + rank_pending(b);

	for (struct pending *p = b->pending; p < end; p++) {
		p->place = wide_get(&index.end, p->rank);
		wide_set(&index.end, p->rank, p->place + 1);
	}
	for (struct pending *p = b->pending; b->storing && p < end; p++) {
		__builtin_prefetch(&index.from.low[p->place], 1);
		__builtin_prefetch(&index.offset.low[p->place], 1);
	}
	for (struct pending *p = b->pending; b->storing && p < end; p++) {
		wide_set(&index.from, p->place, p->from);
		wide_set(&index.offset, p->place, p->offset + 1);
	}
}

static __always_inline void add_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct builder *b = context;
	u64 to = map_pos(b->map, target);

	b->count++;
	b->most_offset = MAX(b->most_offset, offset + 1);
	if (to == NO_POS)
		return;
	__builtin_prefetch(&b->index.objects[to / 32]);
	b->pending[b->nr_pending++] = (struct pending){ b->from, offset, to };
	if (b->nr_pending == BATCH)
		flush_pending(b);
}

static void add_all_references(struct builder *b, const struct heap *heap,
			       struct progress *progress)
{
	for (u64 slice = 0; slice < heap_nr_slices(heap) && progress_step(progress, 1); slice++) {
		struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
		struct object object;

		while (map_next(&iter, &object)) {
			u64 before = b->count;

			b->from = object.pos;
			scan_object(heap, &object, add_reference, b);
			if (unlikely(object.length >= LONG_ARRAY))
				*hashmap_slot(&b->index.long_arrays, object.pos) =
					b->count - before;
		}
	}
	flush_pending(b);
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
	add_all_references(b, heap, progress);
	/* Objects that overlap, as in a damaged file, may have more references than that. */
	if (b->count > UINT32_MAX && !index->end.high)
		return false;
	total = wide_counts_to_starts(&index->end, nr_objects);
	if (!wide_alloc(&index->from, total, heap->map->nr_positions, NULL) ||
	    !wide_alloc(&index->offset, total, b->most_offset, NULL))
		return false;
	b->storing = true;
	add_all_references(b, heap, progress);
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

static u64 first_reference(const struct referrer_index *index, u32 rank)
{
	return rank ? wide_get(&index->end, rank - 1) : 0;
}

static void look_up_referrers(const struct referrer_index *index, const struct object *object,
			      u64 limit, struct references *found)
{
	u32 rank = ranked_index(index->objects, object->pos);
	u64 first = first_reference(index, rank);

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

/* A reference that garbage seems to have may be a stale one, to an address that was used again. */
static void drop_garbage(const struct heap *heap, struct references *found)
{
	found->count = 0;
	vec_for_each(reference, &found->first)
		if (map_marked(heap->map, reference->from))
			found->first.items[found->count++] = *reference;
	found->first.len = found->count;
}

int heap_referrers(struct heap *heap, const struct object *object, u64 limit,
		   struct references *found, struct error *err)
{
	bool stale = heap->runtime.stale_garbage;
	int ret = (stale ? heap_mark(heap, err) : 0) ?: index_want(heap, &referrer_index_ops, err);
	const struct referrer_index *index = index_get(heap, INDEX_REFERRERS);

	*found = (struct references){};
	if (ret)
		return ret;
	if (index)
		look_up_referrers(index, object, stale ? UINT64_MAX : limit, found);
	else
		scan_for_referrers(heap, object->address, stale ? UINT64_MAX : limit, found);
	if (stale && object_is_live(heap, object))
		drop_garbage(heap, found);
	else if (stale)
		target_warn(
			heap->target,
			"this GC does not keep the references in dead objects up to date, so some of these may be wrong");
	vec_sort(&found->first, compare_references);
	found->first.len = MIN(found->first.len, limit);
	return 0;
}

/* Search @object anew, as if it had only @length elements. Returns whether they fill the list. */
static bool scan_start(const struct heap *heap, struct object object, u32 length,
		       struct search *search)
{
	struct references *found = &search->found;

	object.length = length;
	found->count = found->first.len = 0;
	scan_object(heap, &object, note_any, search);
	/* Hidden edges come after all elements. */
	return found->first.len && found->first.len == search->limit &&
	       vec_last(&found->first).offset != NO_SLOT;
}

void object_references(const struct heap *heap, const struct object *object, u64 limit,
		       struct references *found)
{
	const struct referrer_index *index = index_get(heap, INDEX_REFERRERS);
	const u64 *count = index ? hashmap_find(&index->long_arrays, object->pos) : NULL;
	struct search search = { object->pos, .limit = limit };

	/* With the count known, read only as many elements as fill the list. */
	if (count && limit < *count && !(object->type->flags & TYPE_CUSTOM_REFS)) {
		u64 length = LONG_ARRAY;

		while (!scan_start(heap, *object, length, &search) && length < object->length)
			length = MIN(8 * length, object->length);
		search.found.count = *count;
	} else {
		scan_start(heap, *object, object->length, &search);
	}
	*found = search.found;
}

/* The references to an object are sorted by source, so this is a binary search. */
static u64 look_up_offset(const struct referrer_index *index, u64 from, u64 to)
{
	u32 rank = ranked_index(index->objects, to);
	u64 low = first_reference(index, rank), end = wide_get(&index->end, rank);

	for (u64 high = end; low < high;) {
		u64 middle = low + (high - low) / 2;

		if (wide_get(&index->from, middle) < from)
			low = middle + 1;
		else
			high = middle;
	}
	return low < end && wide_get(&index->from, low) == from ? wide_get(&index->offset, low) - 1
								: NO_SLOT;
}

u64 reference_offset(const struct heap *heap, const struct object *from, const struct object *to)
{
	const struct referrer_index *index = index_get(heap, INDEX_REFERRERS);
	struct search search = { from->pos, to->address, 1 };
	u64 offset;

	if (index)
		return look_up_offset(index, from->pos, to->pos);
	scan_object(heap, from, note_match, &search);
	offset = search.found.first.len ? search.found.first.items[0].offset : NO_SLOT;
	vec_free(&search.found.first);
	return offset;
}

void object_holds(const struct heap *heap, const struct object *object, u64 limit,
		  struct hold_list *found)
{
	*found = (struct hold_list){};
	vec_for_each(hold, &heap->roots.holds)
		if (hold->pos == object->pos && found->count++ < limit)
			vec_push(&found->first, hold);
}
