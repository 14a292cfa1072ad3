/* The objects that each frame holds. */
#ifndef STATS_FRAME_HOLDS_H
#define STATS_FRAME_HOLDS_H

#include "inspector/heap/heap.h"

/* An object that a frame holds. */
struct held {
	u64 key; /* the thread's id, and then root.frame */
	const struct hold *hold;
	const struct root *root;
};

struct held_vec VEC_OF(struct held);

struct held_range {
	const struct held *items;
	size_t len;
};

/* List what all frames hold, each object once under each name. Needs heap_roots(). */
void list_frame_holds(const struct heap *heap, struct held_vec *all);
/* @number is as in root.frame: 0 stands for no frame in particular. */
struct held_range held_by_frame(const struct held_vec *all, u32 tid, u32 number);

#endif
