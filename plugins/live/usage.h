/* Reading what the kernel charges a live process for. */
#ifndef LIVE_USAGE_H
#define LIVE_USAGE_H

#include "inspector/target/target.h"
#include "plugins/live/process.h"

/*
 * Give @target its accounting, as far as that can be read. This is for the moment after the
 * process was resumed: the kernel takes too long over it to do so during the pause.
 */
void usage_record(struct target *target, const struct process *process);

#endif
