/*
 * Which of the program's collections holds many threads or open files. The runtime holds those too,
 * and mostly by a shorter path, so the tree of shortest paths does not tell.
 */
#ifndef PROCESS_HOLDERS_H
#define PROCESS_HOLDERS_H

#include "inspector/diagnosis/suspects.h"

/* A live object, and the thread or file that it is part of. */
struct piece {
	u64 pos;
	u32 whole; /* any number but 0 */
};

struct piece_vec VEC_OF(struct piece);

struct holder {
	enum tristate exists;
	/* The rest is set if it does. */
	const char *name;    /* "Shop.Sessions.open" */
	struct type *member; /* what it holds: the program's own type, if there is one */
	u64 count;	     /* of the wholes that it holds */
	bool never_shrinks;  /* the code adds to it, and never removes */
	bool only_grows;     /* and it adds after the start too */
};

/*
 * Find a collection that holds pieces of at least @least wholes, or objects that lie up to @depth
 * steps behind such pieces. If there is one, @suspect gets its trail and its owner. This takes a pass
 * over the live objects.
 */
struct holder suspect_trace_holder(struct suspect *suspect, const struct piece_vec *pieces,
				   u32 depth, u64 least);

/* Forget what was found of one candidate, before looking at the next. */
void suspect_start_over(struct suspect *suspect);

#endif
