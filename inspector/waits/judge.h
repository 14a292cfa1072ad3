/* What the files that judge a wait graph share. */
#ifndef WAITS_JUDGE_H
#define WAITS_JUDGE_H

#include "inspector/code/code.h"
#include "inspector/waits/hangs.h"
#include "inspector/waits/rules.h"

/* A wait this long is more than brief contention. */
#define LONG_WAIT_MS 2000
/* The fewest waiters that are reported if their wait may be brief. */
#define SOME_WAITERS 3

/* pace.c */

/* Whether a wait is going to end, from the best to the worst. */
enum pace {
	PACE_MOVING = 1,
	PACE_UNSURE,
	PACE_STOPPED,
};

/* Is it running, or about to wake up? This does not look at what it waits for. */
bool actor_is_moving(const struct waits *waits, const struct actor *actor);
/* Does it wait without a timeout, or with a long one? */
bool actor_is_patient(const struct actor *actor);
/* Is it beyond doubt that this wait has been long, or that its timeout is? */
bool actor_waits_long(const struct actor *actor);
/* The pace of the lock's holders, and of those that they wait for. It sets lock->next. */
enum pace lock_pace(const struct waits *waits, struct lock *lock);
/* The pace of 90% of @actors. With @urgent, a sleep of a few seconds counts as stopped. */
enum pace actors_pace(const struct waits *waits, const struct actor_vec *actors, bool urgent);
/* Raise lock->quiet_ms to what the times of its waiters show. */
void measure_quiet(struct lock *lock);

/* holders.c */

/* What the program's code and data say about a lock that records no holders. */
struct lock_code {
	struct uses uses;
	const struct site *giver; /* where it is released, signalled or emptied; or NULL */
	bool paired;		  /* some method both takes it and gives it back */
	/* An ended thread or task in the same object: its field, and the text of tell_end(). */
	const char *worker, *worker_end;
};

/* Find the holders of the contended locks that record none, and name those locks. */
void infer_holders(struct waits *waits);
/* Set lock->code, for a lock that has been named. */
void read_lock_code(struct waits *waits, struct lock *lock);

/* async_gates.c: let calls that wait for tasks of one async lock wait for that lock. */
void find_async_gates(struct waits *waits);

/* hints.c */

bool type_sounds_like_mutex(const char *type);
/* These include those before them. A wrapper may also be a pool or a queue. */
bool type_sounds_like_gate(const char *type);
bool type_sounds_like_wrapper(const char *type);
/* Does it wait on a queue or a condition because a custom object pool is empty? */
bool actor_seems_to_borrow(struct waits *waits, const struct actor *actor);
/* Is this a normal wait for work or for shutdown? */
bool wait_looks_idle(struct waits *waits, const struct lock *lock);

/* deadlocks.c: set actor->stuck and lock->next, and append the cycles. */
void find_deadlocks(struct waits *waits, struct cycle_vec *cycles);

/* hang_words.c: fill in the lines, the fix and the sites. */
void describe_hang(struct waits *waits, struct hang *hang);

static inline bool lock_may_idle(const struct lock *lock)
{
	return lock->rule &&
	       (lock->rule->role == RULE_TAKES || (lock->rule->flags & RULE_MAY_IDLE));
}

/* While a collection moves objects, every thread waits, and only a cycle means something. */
static inline bool waits_in_motion(const struct waits *waits)
{
	return waits->heap && waits->heap->moving;
}

/* Did its owner go back to its pool without releasing it? */
static inline bool lock_is_left_behind(const struct lock *lock)
{
	return lock->kind == LOCK_MUTEX && lock->next && lock->next->state == ACTOR_IDLE &&
	       lock->next->pool && !lock->next->site;
}

/* Has its owner exited, or returned to its pool, without releasing it? */
static inline bool lock_is_abandoned(const struct lock *lock)
{
	return lock->holding == HELD_BY_ENDED || lock_is_left_behind(lock);
}

#endif
