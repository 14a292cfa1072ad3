/*
 * For how long each thread has been asleep, which tells a hang from a busy moment. The scheduler
 * records when a thread last ran. A stop wakes every thread, so that is read before the stop.
 */
#ifndef LIVE_ASLEEP_H
#define LIVE_ASLEEP_H

#include "inspector/base/hashmap.h"
#include "plugins/live/process.h"

struct sleepers {
	int pid;
	struct hashmap by_tid; /* to an index in @list */
	VEC(struct sleeper) list;
	u32 nr_stops; /* since sleepers_read(); the caller counts them */
	u32 naps;
};

void sleepers_read(struct sleepers *sleepers, int pid);
void sleepers_free(struct sleepers *sleepers);
/* Ask after the process was resumed. 0 if unknown, or if the thread woke by itself meanwhile. */
u64 time_asleep_ms(struct sleepers *sleepers, int tid);

#endif
