/*
 * Counting an hprof file's objects during the first pass, before their sizes are known. An object that
 * the file lists twice must count once, so the tally fails unless the ids show that none is.
 */
#ifndef HOTSPOT_HPROF_TALLY_H
#define HOTSPOT_HPROF_TALLY_H

#include "formats/hprof/hprof.h"

#define RECENT_SHAPE_BITS 11
/* The JVM's dump threads interleave regions, so a larger gap between ids starts a new run. */
#define MAX_GAP_IN_RUN (512 * KiB)

struct dump;

/* Objects of one class whose records have one size. */
struct shape {
	struct hprof_item example;
	u64 count;
};

struct tally {
	VEC(struct shape) shapes;
	VEC(struct range) runs; /* of ascending ids */
	bool failed;
};

/* One thread's tally. It starts zeroed, apart from @dump. */
struct counter {
	const struct dump *dump;
	struct tally tally;
	u64 first, last; /* the ids of the current run */
	u64 next_class;	 /* the id of the first class after @last */
	u64 nr_objects;
	struct hashmap by_key; /* indexes of the shapes */
	struct recent_shape {
		u64 key, index;
	} recent[BIT(RECENT_SHAPE_BITS)];
};

void counter_begin_run(struct counter *counter, u64 id);
u64 counter_find_shape(struct counter *counter, u64 key, const struct hprof_item *item);
/* Move the results into @tally. Safe from any thread. */
void counter_finish(struct counter *counter, struct tally *tally);

/* Count an instance or an array. @class is a number below 2^30 for item->class. */
static __always_inline void counter_add(struct counter *counter, const struct hprof_item *item,
					u64 class)
{
	u64 key = (u64)(item->tag - HPROF_CLASS) << 62 | class << 32 | (u32)item->size;
	struct recent_shape *recent = &counter->recent[hash_bits(key, RECENT_SHAPE_BITS)];

	if (unlikely(item->id - counter->last - 1 >= MAX_GAP_IN_RUN ||
		     item->id >= counter->next_class))
		counter_begin_run(counter, item->id);
	counter->last = item->id;
	counter->nr_objects++;
	if (unlikely(recent->key != key))
		*recent = (struct recent_shape){ key, counter_find_shape(counter, key, item) };
	counter->tally.shapes.items[recent->index].count++;
}

void tally_add_class(struct tally *tally, const struct hprof_item *item);
/* Whether all objects were counted, and none twice. */
bool tally_is_exact(struct tally *tally);
void tally_free(struct tally *tally);

#endif
