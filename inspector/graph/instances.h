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
/* This leaves room for the positions of a heap of 8 TiB. */
#define TAG_SHIFT 40

/* Looks at each object while a scan has it in the cache. It is called from a parallel loop. */
struct tagger {
	u32 (*tag)(struct tagger *tagger, const struct object *object);
};

/*
 * List them all in found->largest, but by address. Their bytes are not added up. Free @found
 * even if this fails. With a @tagger, each position has its tag above TAG_SHIFT.
 */
int heap_list_tagged(struct heap *heap, const bool *selected, struct tagger *tagger,
		     struct instances *found, struct error *err);
#define heap_list_instances(heap, selected, found, err) \
	heap_list_tagged(heap, selected, NULL, found, err)
/* The same for the live objects, sorted by what each retains. */
int heap_retaining_instances(struct heap *heap, const bool *selected, u64 limit,
			     struct instances *found, struct error *err);
void instances_free(struct instances *found);

#endif
