/* The hangs in a wait graph. docs/hangs.md has the rules and their thresholds. */
#ifndef WAITS_HANGS_H
#define WAITS_HANGS_H

#include "inspector/waits/waits.h"

/* Each actor holds the lock of the same index, and waits for the next. */
struct cycle {
	struct actor_vec actors;
	struct lock_vec locks;
	bool sure; /* or else a holder that was inferred may be missing */
};

struct cycle_vec VEC_OF(struct cycle);

enum hang_shape {
	HANG_DEADLOCK,
	HANG_ABANDONED, /* the owner has ended, or has gone back to its pool */
	HANG_CONNECTIONS,
	HANG_GATE,
	HANG_CONVOY,
	HANG_QUEUE,
	HANG_STARVATION,
	HANG_LOOP,
	HANG_SIGNAL,
};

struct hang {
	enum hang_shape shape;
	bool sure; /* if false, it may be only brief contention */

	/* Sentences. The first says what it is. */
	VEC(const char *) lines;
	const char *fix;
	VEC(struct place) sites; /* the program's methods that the sentences name */

	const struct cycle *cycle; /* of a deadlock */
	struct lock *lock;	   /* the one that most wait for, or that of the pool */
	struct actor_vec actors; /* those of the cycle, the lock's waiters, or the pool's threads */
	struct actor_vec victims;  /* those blocked indirectly */
	const struct pool *filled; /* a pool whose threads are all among these; or NULL */
	u64 quiet_ms;		   /* for how long, at least, it has lasted */
	u32 repeats;		   /* other hangs that read the same */
};

struct hangs {
	struct cycle_vec cycles;
	VEC(struct hang *) list; /* the sure ones first, and then by weight */
};

/* This also names the locks involved, and infers the holders that they do not record. */
void find_hangs(struct waits *waits, struct hangs *hangs);
void hangs_free(struct hangs *hangs);

const char *hang_shape_name(enum hang_shape shape);
/* "3 s", "12 min" or "2 h", rounded down. */
struct number_text format_duration(u64 ms);

#endif
