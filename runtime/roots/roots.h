/* What the files that list roots share. The calls that return an int give 0 or a negative errno. */
#ifndef TENURE_ROOTS_H
#define TENURE_ROOTS_H

#include "runtime/collector.h"

/* glibc reserves this signal for setuid() across threads, and signal 32 for cancellation. */
#define STOP_SIGNAL 33

/* Skips threads that have exited, which have no stack bounds. */
#define for_each_thread(world, thread)                                   \
	arena_for_each(&(world)->threads, struct stopped_thread, thread) \
		if (thread->stack)

struct tn_stack {
	struct tnd_coroutine stored;
};

/* scan.c */
/* Adds a range that is known to be readable to world->ranges. */
int tn_add_range(struct world *world, struct tnd_range range);
/* Adds the parts of @range that can be read: the program may have put guard pages into it. */
int tn_add_readable(struct world *world, struct tnd_range range);
/* Whether this kind of memory can hold compiler temporaries, such as past-the-end pointers. */
bool tn_holds_temporaries(enum tnd_range_kind kind);

/* control_blocks.c */
int tn_add_control_blocks(struct world *world);

/* coroutines.c */
/* Sets each thread's coroutine_end. */
void tn_find_running_coroutines(struct world *world);
/* With @whole, ignores the saved stack pointers and scans whole stacks. */
int tn_add_coroutines(struct world *world, bool whole);

/* asan.c */
void *tn_own_fake_stack(void);
/* Adds the fake frames that the ranges so far point to. */
int tn_add_fake_frames(struct world *world);

#endif
