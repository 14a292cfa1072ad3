/* Counting objects by type and by place, in one parallel pass. */
#ifndef HEAP_COUNT_H
#define HEAP_COUNT_H

#include "inspector/heap/heap.h"

#define ALL_SPACES UINT64_MAX

struct count {
	u64 objects, bytes;
};

/* A part of a region or an extent, small enough to share among threads. */
struct piece_count {
	struct object_iter iter;
	u32 space;
	struct region *region; /* NULL in an extent without regions */
	struct count count;
};

struct counts {
	struct count *by_type; /* by id */
	VEC(struct piece_count) pieces;
};

/* @spaces is a set of bits, by index. With @note_large, large objects are added to the map's list. */
void counts_init(struct counts *counts, struct heap *heap, enum object_filter filter, u64 spaces,
		 bool note_large);
void counts_deinit(struct counts *counts);

#endif
