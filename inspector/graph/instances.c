/*
 * A heap has few distinct sizes, so the scan is a counting sort: one parallel pass counts the objects of each
 * size, and a second puts each into its place, skipping the slices that have nothing to add.
 */
#include "inspector/graph/instances.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/largest.h"
#include "inspector/graph/dominators.h"
#include "inspector/graph/instance_index.h"
#include "inspector/heap/map.h"
#include "inspector/heap/select.h"

struct size_class {
	u64 size, count;
};

struct search {
	struct heap *heap;
	const bool *selected;
	enum object_filter filter;
	u64 *largest_in_slice;
	struct hashmap sizes; /* first to their counts, then to their next places */
	VEC(struct size_class) classes;
};

static void count_slice(struct search *s, u64 slice, struct u64_vec *positions,
			struct hashmap *sizes)
{
	u64 size = 0, largest = 0, *count = NULL;
	struct object object;

	select_objects(objects_in_slices(s->heap, slice, slice + 1, s->filter), s->selected,
		       positions);
	vec_for_each(pos, positions) {
		map_load(s->heap, *pos, &object);
		if (!count || object.size != size)
			count = hashmap_slot(sizes, object.size);
		size = object.size;
		largest = MAX(largest, size);
		++*count;
	}
	s->largest_in_slice[slice] = largest;
}

static void count_sizes(struct search *s)
{
#pragma omp parallel if (heap_is_large(s->heap))
	{
		struct u64_vec positions = {};
		struct hashmap own = {};

#pragma omp for schedule(dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(s->heap); slice++)
			count_slice(s, slice, &positions, &own);
#pragma omp critical(instances)
		hashmap_for_each(slot, &own)
			*hashmap_slot(&s->sizes, hashmap_key(slot)) += slot->value;
		hashmap_free(&own);
		vec_free(&positions);
	}
	hashmap_for_each(slot, &s->sizes)
		vec_push(&s->classes, (struct size_class){ hashmap_key(slot), slot->value });
	vec_sort(&s->classes, compare_u64);
}

/* @cut is the size at which the list ends. */
static void place_objects(struct search *s, struct instances *found, u64 cut)
{
	for (u64 slice = 0, placed = 0; placed < found->nr_largest; slice++) {
		struct object_iter iter = objects_in_slices(s->heap, slice, slice + 1, s->filter);
		bool cut_is_full = *hashmap_find(&s->sizes, cut) >= found->nr_largest;
		struct object object;

		if (s->largest_in_slice[slice] < cut + cut_is_full)
			continue;
		while (map_next(&iter, &object)) {
			u64 *next = s->selected[object.type->id] && object.size >= cut
					    ? hashmap_find(&s->sizes, object.size)
					    : NULL;

			if (next && *next < found->nr_largest) {
				found->largest[(*next)++] = object.pos;
				placed++;
			}
		}
	}
}

static int scan_instances(struct heap *heap, const bool *selected, enum object_filter filter,
			  u64 limit, struct instances *found, struct error *err)
{
	struct search s = { heap, selected, filter, xcalloc(heap_nr_slices(heap), sizeof(u64)) };
	u64 cut = 0;

	count_sizes(&s);
	for (size_t i = s.classes.len; i--;) {
		const struct size_class *class = &s.classes.items[i];

		if (found->count < limit)
			cut = class->size;
		*hashmap_find(&s.sizes, class->size) = found->count;
		found->count += class->count;
		found->bytes += class->count * class->size;
	}
	found->nr_largest = MIN(found->count, limit);
	found->largest = big_alloc(found->nr_largest, sizeof(*found->largest), err);
	if (found->largest)
		place_objects(&s, found, cut);
	vec_free(&s.classes);
	hashmap_free(&s.sizes);
	free(s.largest_in_slice);
	return found->largest ? 0 : -ENOMEM;
}

int heap_instances(struct heap *heap, const bool *selected, enum object_filter filter, u64 limit,
		   struct instances *found, struct error *err)
{
	int ret = index_want(heap, &instance_index_ops, err);

	*found = (struct instances){};
	if (ret)
		return ret;
	if (index_get(heap, INDEX_INSTANCES))
		return look_up_instances(heap, selected, filter, limit, found, err);
	return scan_instances(heap, selected, filter, limit, found, err);
}

static u64 tagged(const struct heap *heap, struct tagger *tagger, u64 pos)
{
	struct object object;

	if (!tagger)
		return pos;
	map_load(heap, pos, &object);
	return pos | (u64)tagger->tag(tagger, &object) << TAG_SHIFT;
}

/* Each slice's objects go to the next free place in @unsorted, so that no thread waits for another. */
static void list_slices(const struct heap *heap, const bool *selected, struct tagger *tagger,
			struct instances *unsorted, struct range *places, struct progress *progress)
{
	struct u64_vec own = {};

#pragma omp for schedule(dynamic) nowait
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++) {
		struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
		u64 start;

		if (!progress_step(progress, 1))
			continue;
		select_objects(iter, selected, &own);
		vec_for_each(pos, &own)
			*pos = tagged(heap, tagger, *pos);
		start = __atomic_fetch_add(&unsorted->nr_largest, own.len, __ATOMIC_RELAXED);
		if (!own.len || start + own.len > unsorted->count)
			continue;
		memcpy(unsorted->largest + start, own.items, own.len * sizeof(u64));
		places[slice] = (struct range){ start, start + own.len };
	}
	vec_free(&own);
}

static int list_by_scan(const struct heap *heap, const bool *selected, struct tagger *tagger,
			struct instances *found, struct error *err)
{
	struct instances unsorted = { found->count,
				      .largest = big_alloc(found->count, sizeof(u64), err) };
	u64 nr_slices = heap_nr_slices(heap);
	struct progress progress;
	struct range *places;

	found->largest = unsorted.largest ? big_alloc(found->count, sizeof(u64), err) : NULL;
	if (!found->largest) {
		instances_free(&unsorted);
		return -ENOMEM;
	}
	places = xcalloc(nr_slices, sizeof(*places));
	progress_begin(&progress, "Finding instances", nr_slices);
#pragma omp parallel if (heap_is_large(heap))
	list_slices(heap, selected, tagger, &unsorted, places, &progress);
	for (const struct range *turn = places; turn < places + nr_slices; turn++)
		for (u64 i = turn->start; i < turn->end; i++)
			found->largest[found->nr_largest++] = unsorted.largest[i];
	instances_free(&unsorted);
	free(places);
	return progress_end(&progress, err);
}

int heap_list_tagged(struct heap *heap, const bool *selected, struct tagger *tagger,
		     struct instances *found, struct error *err)
{
	bool few;
	int ret;

	*found = (struct instances){};
	for_each_type(type, heap)
		found->count += type->count && selected[type->id] ? type->count : 0;
	/* Sorting many would take longer than a scan. */
	few = found->count < heap->objects.count / 64;
	ret = few ? index_want(heap, &instance_index_ops, err) : 0;
	if (ret || !few || !index_get(heap, INDEX_INSTANCES))
		return ret ?: list_by_scan(heap, selected, tagger, found, err);
	ret = heap_instances(heap, selected, ALL_OBJECTS, UINT64_MAX, found, err);
	if (ret)
		return ret;
	qsort(found->largest, found->nr_largest, sizeof(u64), compare_u64);
	for (u64 i = 0; i < found->nr_largest; i++)
		found->largest[i] = tagged(heap, tagger, found->largest[i]);
	return 0;
}

int heap_retaining_instances(struct heap *heap, const bool *selected, u64 limit,
			     struct instances *found, struct error *err)
{
	int ret = heap_dominators(heap, err);
	const struct graph *graph = heap->analysis.graph;
	struct largest largest = { limit };

	*found = (struct instances){};
	if (ret)
		return ret;
	for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
		if (!selected[node_type_id(graph, node)])
			continue;
		found->count++;
		found->bytes += node_size(graph, node);
		if (node_retained(heap, node) >= largest.least_weight)
			largest_offer(&largest, (struct weighted){ node_retained(heap, node),
								   wide_get(&graph->pos, node) });
	}
	largest_sort(&largest);
	found->largest = big_alloc(largest.kept.len, sizeof(*found->largest), err);
	found->retained = found->largest ? big_alloc(largest.kept.len, sizeof(u64), err) : NULL;
	for (; found->retained && found->nr_largest < largest.kept.len; found->nr_largest++) {
		found->largest[found->nr_largest] = largest.kept.items[found->nr_largest].id;
		found->retained[found->nr_largest] = largest.kept.items[found->nr_largest].weight;
	}
	vec_free(&largest.kept);
	if (found->retained)
		return 0;
	big_free(found->largest);
	found->largest = NULL;
	return -ENOMEM;
}

void instances_free(struct instances *found)
{
	big_free(found->retained);
	big_free(found->largest);
}
