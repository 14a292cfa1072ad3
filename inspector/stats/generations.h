/* What a generational collector would find: the spaces, and the ages of live objects. */
#ifndef STATS_GENERATIONS_H
#define STATS_GENERATIONS_H

#include "inspector/stats/usage.h"

#define NR_AGES 64

struct generations {
	/* By space. Live bytes are known if @traced, and free ones if @in_place. The others need both. */
	struct space_usage usage[MAX_SPACES];
	u64 pinned[MAX_SPACES], from_older[MAX_SPACES];
	bool traced, in_place;

	bool has_ages;
	struct age_row {
		u64 age, objects, bytes;
	} ages[NR_AGES]; /* those that some object has, youngest first */
	u32 nr_ages;
	u64 next_promoted; /* bytes; meaningful if the runtime has a tenuring age */
};

int heap_generations(struct heap *heap, struct generations *found, struct error *err);

#endif
