/* Where the managed heap lies in a copy, according to its runtime. */
#ifndef LIVE_OUTLINE_H
#define LIVE_OUTLINE_H

#include "inspector/target/target.h"
#include "plugins/live/pause.h"

/* The ranges are whole pages, and merged. A zeroed one is that of a process whose heap is unknown. */
struct outline {
	struct range_vec used;	/* by objects */
	struct range_vec owned; /* those, and what the collector has reserved for more */
	struct motion_flag flag;
};

struct copy;

/* Fill the zeroed @outline from @copy, which may be torn. @sketch is a new target; it is used up. */
void outline_take(struct outline *outline, struct copy *copy, struct target *sketch);
void outline_free(struct outline *outline);

#endif
