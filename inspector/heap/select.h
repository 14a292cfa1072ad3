/* Finding the objects of some types among all others, in half the time that loading each would take. */
#ifndef HEAP_SELECT_H
#define HEAP_SELECT_H

#include "inspector/heap/heap.h"

/* Replace @positions with those of the objects of @iter whose types are @selected, by id. */
void select_objects(struct object_iter iter, const bool *selected, struct u64_vec *positions);

#endif
