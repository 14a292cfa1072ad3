#include "inspector/stats/holes.h"

/* A smaller gap is the padding that a collector puts between large objects, not a hole. */
#define LEAST_HOLE_BYTES 64

static void survey_region(struct hole_survey *s, const struct heap *heap,
			  const struct region *region)
{
	struct region_row row = { region };
	u64 end = region->start, before = 0;
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		u64 gap = object.address - MIN(end, object.address);

		/* What could not be read may have been objects. */
		if (gap >= LEAST_HOLE_BYTES && !region->unread) {
			vec_push(&s->holes, (struct hole){ gap, end, before, object.address });
			row.free += gap;
		}
		before = object.address;
		end = object.address + object.size;
	}
	s->objects += region->objects;
	s->used += region->used;
	s->free += row.free;
	vec_push(&s->regions, row);
}

static int compare_regions(const void *a, const void *b)
{
	const struct region_row *x = a, *y = b;
	u64 x_size = x->region->used + x->free, y_size = y->region->used + y->free;

	return x_size != y_size ? COMPARE(y_size, x_size) : COMPARE(x->region, y->region);
}

static int compare_holes(const void *a, const void *b)
{
	const struct hole *x = a, *y = b;

	return x->size != y->size ? COMPARE(y->size, x->size) : COMPARE(x->address, y->address);
}

void hole_survey_init(struct hole_survey *survey, const struct heap *heap)
{
	*survey = (struct hole_survey){};
	vec_for_each(region, &heap->objects.regions)
		if (heap->objects.spaces.items[region->space].flags & SPACE_LARGE)
			survey_region(survey, heap, region);
	vec_sort(&survey->holes, compare_holes);
	vec_sort(&survey->regions, compare_regions);
}

void hole_survey_deinit(struct hole_survey *survey)
{
	vec_free(&survey->holes);
	vec_free(&survey->regions);
}
