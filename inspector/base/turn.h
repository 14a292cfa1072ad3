/* Threads that take turns in a fixed order. */
#ifndef BASE_TURN_H
#define BASE_TURN_H

#include "inspector/base/types.h"

/* Consecutive turns should differ by about this much, so that few sleepers wake in vain. */
#define TURN_STEP 1024

struct turn {
	u32 now;
	u32 sleepers;
} __attribute__((aligned(64)));

/* What earlier turns wrote is visible afterwards. */
void turn_await(struct turn *turn, u32 mine);
void turn_pass(struct turn *turn, u32 next);

#endif
