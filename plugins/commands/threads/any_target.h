/* For commands that also work without a heap: opening the target, and warning about its threads. */
#ifndef THREADS_ANY_TARGET_H
#define THREADS_ANY_TARGET_H

#include "inspector/cli/request.h"

/*
 * The TARGET, and its heap if it has one that can be read. If not, *@heap is NULL and, unless there
 * is no runtime at all, a warning says why. Stacks then include the runtime's frames.
 */
int request_any_target(struct request *request, struct doc *doc, struct target **target,
		       struct heap **heap, struct error *err);

/* Warn of the stacks that stop early, which make the answer partial. */
void note_early_ends(struct doc *doc, struct target *target);
/* The same if the list of threads may not be whole. */
void note_lost_threads(struct doc *doc, const struct target *target);

#endif
