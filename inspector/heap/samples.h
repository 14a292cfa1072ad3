/* A runtime's record of where and when it allocated a random sample of its objects. */
#ifndef HEAP_SAMPLES_H
#define HEAP_SAMPLES_H

#include "inspector/base/vec.h"

struct heap;
struct place;

#define MAX_SAMPLE_PLACES 8

struct sample {
	u64 address; /* of the object */
	u64 key;     /* the runtime's */
	/* Each allocated byte had a chance of one in this many to get its object sampled. */
	u64 interval;
	double age; /* in seconds, at least */
};

struct samples {
	VEC(struct sample) list;
	double run_time; /* the age of an object that is as old as the heap */
};

struct sample_ops {
	/* Fill in the zeroed @samples. Their objects need not be live. */
	void (*list)(struct heap *heap, struct samples *samples);
	/*
	 * Fill in at most MAX_SAMPLE_PLACES @places, and return how many: the program's line that
	 * allocated the object, and then its callers.
	 */
	u32 (*describe)(struct heap *heap, const struct sample *sample, struct place *places);
};

#endif
