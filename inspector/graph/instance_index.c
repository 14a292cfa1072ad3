#include "inspector/graph/instance_index.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

#define NOT_COUNTED UINT64_MAX

/* The objects of one type and size, by address. */
struct bucket {
	u64 key;	/* their size * MAX_TYPES + their type's id */
	u64 first, end; /* in the index's positions */
	u64 nr_live;	/* NOT_COUNTED until a question needs it */
};

struct instance_index {
	VEC(struct bucket) buckets; /* by key */
	struct wide_array positions;
};

/* Count the objects by key. With @positions, also store each one at the index that its count had. */
static void tally_objects(const struct heap *heap, struct hashmap *counts,
			  const struct wide_array *positions, struct progress *progress)
{
	for (u64 slice = 0; slice < heap_nr_slices(heap) && progress_step(progress, 1); slice++) {
		struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
		struct object object;

		while (map_next(&iter, &object)) {
			u64 *count =
				hashmap_slot(counts, object.size * MAX_TYPES + object.type->id);

			if (positions)
				wide_set(positions, *count, object.pos);
			++*count;
		}
	}
}

static bool build_instance_index(const struct heap *heap, void *built, struct progress *progress)
{
	struct instance_index *index = built;
	struct hashmap next = {}; /* by key: a count, and then the next free place */
	u64 total = 0;
	bool fits;

	tally_objects(heap, &next, NULL, progress);
	hashmap_for_each(slot, &next) {
		vec_push(&index->buckets, (struct bucket){ hashmap_key(slot), total,
							   total + slot->value, NOT_COUNTED });
		slot->value = total;
		total = vec_last(&index->buckets).end;
	}
	vec_sort(&index->buckets, compare_u64);
	fits = wide_alloc(&index->positions, total, heap->map->nr_positions, NULL);
	if (fits)
		tally_objects(heap, &next, &index->positions, progress);
	hashmap_free(&next);
	return fits;
}

static void release_instance_index(void *built)
{
	struct instance_index *index = built;

	vec_free(&index->buckets);
	wide_free(&index->positions);
}

const struct index_ops instance_index_ops = {
	.kind = INDEX_INSTANCES,
	.activity = "Indexing objects by type",
	.size = sizeof(struct instance_index),
	.build = build_instance_index,
	.release = release_instance_index,
};

static u64 count_bucket(const struct heap *heap, struct bucket *bucket, enum object_filter filter)
{
	const struct instance_index *index = index_get(heap, INDEX_INSTANCES);

	if (filter == ALL_OBJECTS)
		return bucket->end - bucket->first;
	if (bucket->nr_live == NOT_COUNTED) {
		bucket->nr_live = 0;
		for (u64 i = bucket->first; i < bucket->end; i++)
			bucket->nr_live += map_marked(heap->map, wide_get(&index->positions, i));
	}
	return filter == LIVE_OBJECTS ? bucket->nr_live
				      : bucket->end - bucket->first - bucket->nr_live;
}

/* The bucket has at least @count objects that pass @filter. */
static void read_bucket(const struct heap *heap, const struct bucket *bucket,
			enum object_filter filter, u64 count, u64 *out)
{
	const struct instance_index *index = index_get(heap, INDEX_INSTANCES);

	for (u64 i = bucket->first, listed = 0; listed < count; i++) {
		u64 pos = wide_get(&index->positions, i);

		if (filter == ALL_OBJECTS || map_marked(heap->map, pos) == (filter == LIVE_OBJECTS))
			out[listed++] = pos;
	}
}

/* Add the buckets from @first to @end, which have one size. Their objects are merged by address. */
static void add_size(const struct heap *heap, struct bucket *first, const struct bucket *end,
		     const bool *selected, enum object_filter filter, u64 limit,
		     struct instances *found)
{
	u64 *out = found->largest + found->nr_largest;
	u64 wanted = limit - found->nr_largest, listed = 0, nr_lists = 0;

	for (struct bucket *bucket = first; bucket < end; bucket++) {
		u64 count =
			selected[bucket->key % MAX_TYPES] ? count_bucket(heap, bucket, filter) : 0;

		read_bucket(heap, bucket, filter, MIN(count, wanted), out + listed);
		found->count += count;
		found->bytes += count * (bucket->key / MAX_TYPES);
		listed += MIN(count, wanted);
		nr_lists += count > 0;
	}
	if (nr_lists > 1)
		qsort(out, listed, sizeof(*out), compare_u64);
	found->nr_largest += MIN(listed, wanted);
}

int look_up_instances(const struct heap *heap, const bool *selected, enum object_filter filter,
		      u64 limit, struct instances *found, struct error *err)
{
	const struct instance_index *index = index_get(heap, INDEX_INSTANCES);
	struct bucket *buckets = index->buckets.items;
	u64 room = 0;

	vec_for_each(bucket, &index->buckets)
		if (selected[bucket->key % MAX_TYPES])
			room += MIN(bucket->end - bucket->first, limit);
	found->largest = big_alloc(room, sizeof(*found->largest), err);
	if (!found->largest)
		return -ENOMEM;
	for (size_t end = index->buckets.len, first; end; end = first) {
		u64 size = buckets[end - 1].key / MAX_TYPES;

		for (first = end - 1; first && buckets[first - 1].key / MAX_TYPES == size;)
			first--;
		add_size(heap, buckets + first, buckets + end, selected, filter, limit, found);
	}
	return 0;
}
