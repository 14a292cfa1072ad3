/* Which objects are live, and how much each retains. */
#ifndef GRAPH_MARK_H
#define GRAPH_MARK_H

#include "inspector/base/error.h"
#include "inspector/heap/object.h"

/* Find the live set. -EPARTIAL means that a collection has left too little of the heap to follow. */
int heap_mark(struct heap *heap, struct error *err);

/* The bytes that would be freed with @object; 0 for garbage. The first call takes longest. */
int object_retained(struct heap *heap, const struct object *object, u64 *bytes, struct error *err);

#endif
