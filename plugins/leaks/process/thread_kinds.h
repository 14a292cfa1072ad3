/* The threads of known libraries: which pool they belong to, and how that is ended. */
#ifndef PROCESS_THREAD_KINDS_H
#define PROCESS_THREAD_KINDS_H

#include "inspector/diagnosis/library.h"
#include "inspector/waits/waits.h"

struct thread_kind {
	const char *function; /* how the name of a function on each one's stack begins */
	/* What each belongs to, as type_is() takes it; NULL for a pool of which there is only one. */
	const char *pool;
	bool unheld;	  /* their frames do not hold that object, so all live ones are counted */
	const char *noun; /* if the pool is better known by another name than its type's */
	const char *state, *fix; /* "were never shut down" */
	const char *limit; /* the pool's field with the most threads that it may have, or NULL */
	struct adder makers[MAX_ADDERS];
};

/* NULL for a thread that the program or an unknown library started. */
const struct thread_kind *thread_kind_of(const struct actor *actor);
/* The outermost function that is not there only to start the thread; NULL for the runtime's own. */
const char *thread_entry(const struct waits *waits, const struct actor *actor);

/* The calls that start a thread. */
extern const struct adder thread_starters[MAX_ADDERS];

#endif
