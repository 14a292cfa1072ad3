/* The references of live objects that lead to no object. This needs heap_mark(). */
#ifndef GRAPH_DANGLING_H
#define GRAPH_DANGLING_H

#include "inspector/heap/heap.h"

struct dangling {
	u64 pos, offset; /* of the object and its slot */
	u64 target;
};

struct dangling_vec VEC_OF(struct dangling);

/* Returns their number, and lists the first @limit. */
u64 heap_dangling(const struct heap *heap, u64 limit, struct dangling_vec *first);

#endif
