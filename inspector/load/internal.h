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

/* A collection may have copied objects past the end that a region has on record. */
static inline u64 region_reach(const struct heap *heap, const struct region *region)
{
	return heap->moving && region->flags & REGION_DEBRIS ? region->limit : region->end;
}

/* header_producer's cover(). */
int cover_regions(struct runtime *runtime, struct error *err);

/* Add the objects of @spaces, by their start bits, to the counts of types, regions and spaces. */
void heap_add_counts(struct heap *heap, u64 spaces);
/* In a cut dump, add ROOT_LOST roots for what the matched roots do not lead to. */
int heap_adopt_orphans(struct heap *heap, struct error *err);
/* Drop the old copies in regions with REGION_OPEN_END. If any has it: true, and the counts are out of date. */
bool heap_close_open_ends(struct heap *heap);
/* Set the start bit of an object that the walk missed; @size is from heap_size_at(). */
void heap_add_object(struct heap *heap, u64 address, u64 size);
/*
 * Find the live objects that the walk lost among debris; the roots have been listed. The counts are
 * then out of date. Returns how many references of live objects lead to no object.
 */
u64 heap_rescue(struct heap *heap);

/* motion.c */

/* After the walk of a heap in motion: mend its references. The counts are then out of date. */
int heap_settle(struct heap *heap, struct error *err);
/* Mend those of the object at @pos, which the walk had missed. */
void motion_mend(struct heap *heap, u64 pos);
/* Whether the collector's plan says which objects lie around @address. */
bool motion_has_planned(const struct heap *heap, u64 address);
/* Whether too little of the heap stays in place for references to be worth following. */
bool motion_withholds(const struct heap *heap);

/* Have the runtimes fill the given holds and edges, once. */
int heap_list_roots(struct heap *heap, struct error *err);

#endif
