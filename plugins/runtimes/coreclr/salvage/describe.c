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
	vec_for_each(region, &salvage->regions)
		heap_add_region(heap, region->space, region->start, region->end, region->limit, 0);
	heap_lacks(
		heap, LACKS_ANY,
		"the cut took the runtime's own tables, so the heap was found by its shape; the roots of stacks and handles are lost, counts may be off, and a collection in progress would go unseen");
	if (salvage->nr_lost_objects)
		heap_lacks(
			heap, LACKS_ANY,
			"the cut took the method tables of %s types, with %s objects; their sizes and references are inferred from those objects, and some of their names and fields are unknown",
			format_count(salvage->lost_types.len).text,
			format_count(salvage->nr_lost_objects).text);
	return 0;
}

/* The runtime keeps statics in arrays of objects on the pinned heap, which lost handles held. */
static void hold_arrays_of_statics(struct clr *clr)
{
	struct heap *heap = clr->heap;
	u32 root = heap_add_root(heap, &(struct root){ "static fields whose names are lost",
						       ROOT_RUNTIME, ROOT_NAME_HAS_KIND });
	struct object object;

	vec_for_each(region, &heap->objects.regions)
		if (region->space == POH)
			for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS))
				if (clr_is_runtime_array(clr, object.address))
					heap_add_hold(heap, root, object.address, 0, 0);
}

int salvage_list_roots(struct heap *heap, struct error *err)
{
	clr_static_roots(clr_of(heap));
	hold_arrays_of_statics(clr_of(heap));
	return 0;
}
