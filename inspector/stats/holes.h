/* Fragmentation of the spaces for large objects. */
#ifndef STATS_HOLES_H
#define STATS_HOLES_H

#include "inspector/heap/heap.h"

struct hole {
	u64 size, address;
	u64 before, after; /* the addresses of its neighbours; 0 at the region's start */
};

struct region_row {
	const struct region *region;
	u64 free;
};

struct hole_survey {
	u64 objects, used, free;
	VEC(struct hole) holes;		/* largest first */
	VEC(struct region_row) regions; /* fullest first, holes included */
};

void hole_survey_init(struct hole_survey *survey, const struct heap *heap);
void hole_survey_deinit(struct hole_survey *survey);

#endif
