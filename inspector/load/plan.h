/*
 * The plan of a sliding collection, and how far it has got. While references are being updated, one
 * value can be the old address of one object and the new address of another. Each region is updated
 * from its start to its end, so the references that have only one meaning show where that has got to.
 */
#ifndef LOAD_PLAN_H
#define LOAD_PLAN_H

#include "inspector/load/motion.h"

struct move_vec VEC_OF(struct move);

struct plan {
	struct heap *heap;
	struct move_vec by_source;
	struct move_vec by_destination; /* without those that stay in place */
	struct frontier *frontiers;	/* by region */
	bool some_new, some_old;	/* references that surely are */
};

/* Sort the moves, and drop those that leave their region or overlap. */
void plan_sort(struct plan *plan);
/* Make the objects of the moves the only ones among them, and find how far the update has got. */
void plan_apply(struct plan *plan);
void plan_free(struct plan *plan);

/* The move whose objects now lie around @address, or NULL. */
const struct move *plan_present(const struct plan *plan, u64 address);
/* Of the reference at @slot in the heap, or of one elsewhere if @slot is 0. */
enum era plan_era(const struct plan *plan, u64 slot);
/* Where the object lies that @value stands for, or 0 if that cannot be told. */
u64 plan_locate(const struct plan *plan, u64 value, enum era era);

#endif
