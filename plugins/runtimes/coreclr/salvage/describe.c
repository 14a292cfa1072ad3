/* The regions and roots of a dump that has lost the runtime's static data. */
#include "plugins/runtimes/coreclr/salvage/salvage.h"
#include "plugins/runtimes/coreclr/vm/roots.h"

int salvage_list_regions(struct heap *heap, struct error *err)
{
	struct clr *clr = clr_of(heap);
	struct clr_salvage *salvage = clr->salvage;
	int ret = salvage_learn_types(clr, err);

	if (ret)
		return ret;
	clr_add_spaces(heap);
	vec_for_each(region, &salvage->regions) {
		/* What a segment has gained since the last collection is young. */
		u64 old_end =
			region->space == GEN2 && region->young < region->end ? region->young : 0;

		if (old_end)
			heap_add_region(heap, GEN2, region->start, old_end, old_end, 0);
		heap_add_region(heap, old_end ? GEN0 : region->space, old_end ?: region->start,
				region->end, region->limit,
				region->young < region->end ? REGION_OPEN_END : 0);
	}
	heap_lacks(
		heap, LACKS_ANY,
		"the truncated dump lacks the runtime's own tables, so the heap was found by scanning memory; stack and handle roots are lost, counts may be off, and a collection in progress would not be detected");
	if (salvage->nr_lost_objects)
		heap_lacks(
			heap, LACKS_ANY,
			"the truncated dump lacks the method tables of %s types, with %s objects; their sizes and references are inferred from those objects, and some of their names and fields are unknown",
			format_count(salvage->nr_lost_types).text,
			format_count(salvage->nr_lost_objects).text);
	return 0;
}

bool salvage_is_array_of_statics(const struct heap *heap, const struct object *object)
{
	return object->type->elem_size == sizeof(u64) && object->type->nr_elem_refs &&
	       object_space(heap, object) == &heap->objects.spaces.items[POH];
}

/* The handles that held the arrays of statics are missing from the dump. */
static void hold_arrays_of_statics(struct heap *heap)
{
	u32 root =
		heap_add_root(heap, &(struct root){ "the runtime's arrays of statics", ROOT_RUNTIME,
						    ROOT_INTERNAL | ROOT_NAME_HAS_KIND });
	struct u64_vec claimed = {};
	struct object object;

	vec_for_each(hold, &heap->roots.given_holds)
		vec_push(&claimed, hold->slot);
	vec_for_each(edge, &heap->roots.given_edges)
		vec_push(&claimed, edge->slot);
	vec_sort(&claimed, compare_u64);
	vec_for_each(region, &heap->objects.regions) {
		if (region->space != POH)
			continue;
		for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS))
			if (salvage_is_array_of_statics(heap, &object))
				heap_add_hold(heap, root, object.address, 0, 0);
	}
	salvage_hold_statics(heap, &claimed);
	vec_free(&claimed);
}

int salvage_list_roots(struct heap *heap, struct error *err)
{
	clr_static_roots(clr_of(heap));
	hold_arrays_of_statics(heap);
	return 0;
}
