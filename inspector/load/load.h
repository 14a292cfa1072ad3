/* Finding the runtime of a target, its objects and its roots. Each stage runs those before it. */
#ifndef LOAD_LOAD_H
#define LOAD_LOAD_H

#include "inspector/heap/heap.h"

/* -ENOENT means that @target has no known runtime. */
int heap_open(struct target *target, struct heap **heap, struct error *err);
/* Give each further runtime of the target a heap, in the ring of ->neighbour. The caller closes those. */
void heap_open_neighbours(struct heap *first);
/* A second heap of the same runtime, of which nothing has been read yet. */
int heap_open_again(const struct heap *heap, struct heap **copy, struct error *err);
int heap_regions(struct heap *heap, struct error *err);

/* These also note that the answer relies on all objects, or on all objects and roots. */
int heap_walk(struct heap *heap, struct error *err);
/* From here on, -EPARTIAL means that a collection has left too little of the heap to follow. */
int heap_roots(struct heap *heap, struct error *err);

/* The same, for an answer that stays whole if objects or roots elsewhere are missing. */
int heap_load_objects(struct heap *heap, struct error *err);
int heap_load_roots(struct heap *heap, struct error *err);
/* Less than heap_load_objects(), and perhaps quicker: only the types' counts and bytes. */
int heap_count_objects(struct heap *heap, struct error *err);

/* Whether the dump is cut short, and objects or roots were lost with its end. */
static inline bool heap_is_cut(const struct heap *heap)
{
	return heap->target->memory_cut && !heap_knows_garbage(heap);
}

/* The finalizer queues, or NULL if they are unknown. Ask after heap_walk(). */
const struct finalizers *heap_finalizers(struct heap *heap);

#endif
