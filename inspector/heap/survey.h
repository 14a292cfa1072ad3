/* Passes over the references of all live objects. They need heap_mark(). */
#ifndef HEAP_SURVEY_H
#define HEAP_SURVEY_H

#include "inspector/heap/object.h"

struct dangling {
	u64 pos, offset; /* of the object and its slot */
	u64 target;
};

struct dangling_vec VEC_OF(struct dangling);

/* The references that lead to no object: returns their number, and lists the first @limit. */
u64 heap_dangling(const struct heap *heap, u64 limit, struct dangling_vec *first);

/* By space: the references into it from older generations, which a young collection must follow. */
void heap_old_to_young(const struct heap *heap, u64 counts[MAX_SPACES]);

#endif
