/* What the files of this folder share. */
#ifndef LOAD_INTERNAL_H
#define LOAD_INTERNAL_H

#include "inspector/heap/map.h"
#include "inspector/load/describe.h"
#include "inspector/load/load.h"

static inline struct runtime *region_runtime(const struct heap *heap, const struct region *region)
{
	return heap->objects.spaces.items[region->space].runtime;
}

/* header_producer's cover(). */
int cover_regions(struct runtime *runtime, struct error *err);

/* Add the objects of @spaces, by their start bits, to the counts of types, regions and spaces. */
void heap_add_counts(struct heap *heap, u64 spaces);
/* Find the live objects that the walk lost among debris. The counts are then out of date. */
int heap_rescue(struct heap *heap, struct error *err);
/* In a cut dump, add ROOT_LOST roots for what the matched roots do not lead to. */
int heap_adopt_orphans(struct heap *heap, struct error *err);
/* Unmark all objects, after a search that is not the graph's. */
void map_clear_marks(struct heap_map *map);
/* Have the runtimes fill the given holds and edges, once. */
int heap_list_roots(struct heap *heap, struct error *err);

#endif
