/* The references of live objects that cross generations. This needs heap_mark(). */
#ifndef STATS_OLD_TO_YOUNG_H
#define STATS_OLD_TO_YOUNG_H

#include "inspector/heap/heap.h"

/* By space: the references into it from older generations, which a young collection must follow. */
void heap_old_to_young(const struct heap *heap, u64 counts[MAX_SPACES]);

#endif
