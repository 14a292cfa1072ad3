/* The part of `verify` that is about malloc's heap. */
#ifndef OBJECTS_VERIFY_MALLOC_H
#define OBJECTS_VERIFY_MALLOC_H

#include "inspector/doc/doc.h"
#include "inspector/target/allocator.h"

/* Check malloc's heap. *@heap is NULL if there is none that can be walked. */
int verify_malloc(struct target *target, struct malloc_heap **heap, struct error *err);
/* Whether some of @heap could not be judged. */
bool malloc_is_unsure(const struct target *target, const struct malloc_heap *heap);
/* @heap may be NULL. */
void show_malloc_faults(struct doc *doc, const struct malloc_heap *heap, u64 limit);

#endif
