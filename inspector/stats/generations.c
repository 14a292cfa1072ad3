#include "inspector/stats/generations.h"

#include "inspector/stats/old_to_young.h"

static void sum_pinned(struct heap *heap, const struct space_usage *usage, u64 *pinned)
{
	struct hashmap seen = {};
	struct object object;

	vec_for_each(hold, &heap->roots.holds) {
		if (!(hold->flags & HOLD_PINNED) || (*hashmap_slot(&seen, hold->pos))++)
			continue;
		object_load(heap, hold->pos, &object);
		pinned[object_space(heap, &object) - heap->objects.spaces.items] += object.size;
	}
	for (size_t i = 0; i < heap->objects.spaces.len; i++)
		if (heap->objects.spaces.items[i].flags & SPACE_PINNED)
			pinned[i] = usage[i].used;
	hashmap_free(&seen);
}

static void count_ages(const struct heap *heap, struct age_row *ages)
{
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (size_t i = 0; i < heap->objects.regions.len; i++) {
		const struct region *region = &heap->objects.regions.items[i];
		struct age_row own[NR_AGES] = {};
		struct object object;

		if (!(heap->objects.spaces.items[region->space].flags & SPACE_AGED))
			continue;
		for_each_object_in(object, objects_in_region(heap, region, LIVE_OBJECTS)) {
			int age = heap->runtime.ops->object_age(heap, &object);

			if (age >= 0) {
				own[MIN(age, NR_AGES - 1)].objects++;
				own[MIN(age, NR_AGES - 1)].bytes += object.size;
			}
		}
#pragma omp critical(ages)
		for (int age = 0; age < NR_AGES; age++) {
			ages[age].objects += own[age].objects;
			ages[age].bytes += own[age].bytes;
		}
	}
}

static void find_ages(const struct heap *heap, struct generations *found)
{
	struct age_row ages[NR_AGES] = {};
	u64 younger = 0;

	count_ages(heap, ages);
	for (int age = 0; age < NR_AGES; age++) {
		ages[age].age = age;
		if (ages[age].objects)
			found->ages[found->nr_ages++] = ages[age];
		if (age >= heap->runtime.tenuring_age)
			found->next_promoted += ages[age].bytes;
		else
			younger += ages[age].bytes;
	}
	if (heap->runtime.survivor_room && younger > heap->runtime.survivor_room)
		found->next_promoted += younger - heap->runtime.survivor_room;
}

int heap_generations(struct heap *heap, struct generations *found, struct error *err)
{
	int ret;

	*found = (struct generations){ .traced = !heap->moving,
				       .in_place = heap_is_in_place(heap),
				       .has_ages = heap->runtime.ops->object_age && !heap->moving };
	ret = heap_space_usage(heap, found->traced, found->usage, err);
	if (ret)
		return ret;
	if (found->traced && found->in_place) {
		sum_pinned(heap, found->usage, found->pinned);
		heap_old_to_young(heap, found->from_older);
	}
	if (found->has_ages)
		find_ages(heap, found);
	return 0;
}
