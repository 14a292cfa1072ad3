/* The objects that each frame holds. */
#ifndef STATS_FRAME_HOLDS_H
#define STATS_FRAME_HOLDS_H

#include "inspector/heap/heap.h"

/* An object that a frame holds. */
struct held {
	u64 key; /* the thread's id, and then root.frame */
	const struct hold *hold;
	const struct root *root;
	u64 bytes; /* its own size; after weigh_frame_holds(), what it retains */
	bool weighed;
	bool lasting; /* after weigh_frame_holds(): a static or the like leads to it too */
};

struct held_vec VEC_OF(struct held);

struct held_range {
	const struct held *items;
	size_t len;
};

/* List what all frames hold, each object once under each name, largest first. Needs heap_roots(). */
void list_frame_holds(const struct heap *heap, struct held_vec *all);
/* Find the retained sizes, and order by those. Needs heap_dominators(). */
void weigh_frame_holds(const struct heap *heap, struct held_vec *all);
/* What all the frames of a thread hold, in the order of the frames. */
struct held_range held_by_thread(const struct held_vec *all, u32 tid);
/* @number is as in root.frame: 0 stands for no frame in particular. */
struct held_range held_by_frame(const struct held_vec *all, u32 tid, u32 number);

#endif
