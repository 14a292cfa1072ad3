/* The objects of some types, largest first. */
#ifndef GRAPH_INSTANCES_H
#define GRAPH_INSTANCES_H

#include "inspector/heap/heap.h"

struct instances {
	u64 count, bytes; /* of all */
	u64 *largest;	  /* positions; of equal size, the lower first */
	u64 nr_largest;
	u64 *retained; /* by each of those, if they are sorted by that; or NULL */
};

/* @selected is indexed by type id. At most @limit objects are listed. */
int heap_instances(struct heap *heap, const bool *selected, enum object_filter filter, u64 limit,
		   struct instances *found, struct error *err);
/*
 * List them all in found->largest, but by address. Their bytes are not added up. Free @found
 * even if this fails.
 */
int heap_list_instances(struct heap *heap, const bool *selected, struct instances *found,
			struct error *err);
/* The same for the live objects, sorted by what each retains. */
int heap_retaining_instances(struct heap *heap, const bool *selected, u64 limit,
			     struct instances *found, struct error *err);
void instances_free(struct instances *found);

#endif
