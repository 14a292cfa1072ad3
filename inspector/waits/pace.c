/* Telling a hang from brief contention, by what the holders do and by the known wait times. */
#include "inspector/waits/judge.h"

/* A sleep this short is part of ordinary work. */
#define BRIEF_SLEEP_MS 1000
/* One of several holders may well sleep for longer than the owner of a lock. */
#define SLOW_SLEEP_MS	 (30 * 1000)
#define ENDLESS_SLEEP_MS (5 * 60 * 1000)

/* A lock held for this long is not just busy, whatever its owner does. */
#define PAUSE_MS 300

/* A running owner may only be short of CPU, so it is allowed this long. */
#define ENDLESS_WORK_MS (30 * 1000)

#define MAX_DEPTH 64

bool actor_waits_long(const struct actor *actor)
{
	return actor->waited_ms >= LONG_WAIT_MS ||
	       actor->waited_ms + actor->left_ms >=
		       (actor->has_deadline ? MAX_SKEW_MS : LONG_WAIT_MS);
}

static enum pace sleep_pace(const struct actor *actor, bool urgent)
{
	u64 total = actor->waited_ms + actor->left_ms;

	/* A sleep with no timeout may also be a short one that ends with a wait in the runtime. */
	if (actor->timed == NO)
		return actor->waited_ms >= LONG_WAIT_MS ? PACE_STOPPED : PACE_UNSURE;
	if (!total && !(actor->thread && actor->thread->has_regs))
		return PACE_UNSURE;
	if (total < BRIEF_SLEEP_MS)
		return PACE_MOVING;
	if ((urgent ? actor_waits_long(actor) : total >= ENDLESS_SLEEP_MS) ||
	    (total >= SLOW_SLEEP_MS && actor->waited_ms >= LONG_WAIT_MS))
		return PACE_STOPPED;
	return PACE_UNSURE;
}

static enum pace own_pace(const struct waits *waits, const struct actor *actor, bool urgent)
{
	if (actor->state == ACTOR_RUNNING)
		return PACE_MOVING;
	if (actor->state == ACTOR_SLEEPING)
		return sleep_pace(actor, urgent);
	if (actor->waited_ms >= LONG_WAIT_MS && actor->state != ACTOR_IDLE)
		return PACE_STOPPED;
	return waits->knows_sleep && actor->thread && !actor->waited_ms ? PACE_MOVING : PACE_UNSURE;
}

bool actor_is_moving(const struct waits *waits, const struct actor *actor)
{
	return !actor->awaits && own_pace(waits, actor, false) == PACE_MOVING;
}

/* All waits for a connection have a timeout, which only turns the hang into errors. */
bool actor_is_patient(const struct actor *actor)
{
	return actor->timed != YES || actor->waited_ms + actor->left_ms >= LONG_WAIT_MS ||
	       (actor->awaits && actor->awaits->kind == LOCK_CONNECTIONS);
}

/*
 * A release wakes one waiter, so the shortest wait shows when the last release was. One waiter may
 * poll, as in a JVM, so it is ignored. For a latch or a result, which wakes all waiters, and for a
 * pool that nobody uses, the longest wait counts.
 */
void measure_quiet(struct lock *lock)
{
	u64 least = UINT64_MAX, second = UINT64_MAX, most = 0;
	bool wakes_all = lock->kind == LOCK_RESULT || lock->kind == LOCK_INIT ||
			 (lock->kind == LOCK_SIGNAL && !lock_may_idle(lock)) ||
			 (lock->kind == LOCK_CONNECTIONS && !lock->holders.len);

	vec_for_each(waiter, &lock->waiters) {
		u64 ms = (*waiter)->waited_ms;

		second = MIN(second, MAX(least, ms));
		least = MIN(least, ms);
		most = MAX(most, ms);
	}
	if (lock->kind == LOCK_MUTEX && lock->waiters.len > 2 && (lock->is_monitor || !least))
		least = least ? second : MIN(second, PAUSE_MS);
	lock->quiet_ms = lock->waiters.len ? MAX(lock->quiet_ms, wakes_all ? most : least) : 0;
}

static enum pace pace_of_lock(const struct waits *waits, struct lock *lock, u32 depth);

static enum pace pace_of_actor(const struct waits *waits, const struct actor *actor, bool urgent,
			       u32 depth)
{
	enum pace own = own_pace(waits, actor, urgent);
	const struct lock *lock = actor->awaits;

	if (actor->stuck)
		return PACE_STOPPED;
	if (!lock)
		return own;
	if (lock->holding == HELD_UNKNOWN && lock->quiet_ms < LONG_WAIT_MS)
		return lock->kind == LOCK_SIGNAL ? own : MIN(own, PACE_UNSURE);
	if (!actor_is_patient(actor))
		return PACE_MOVING;
	return pace_of_lock(waits, actor->awaits, depth + 1);
}

static enum pace pace_of_most(const struct waits *waits, const struct actor_vec *actors,
			      bool urgent, u32 depth)
{
	size_t counts[PACE_STOPPED + 1] = {}, spare = actors->len / 10;

	vec_for_each(actor, actors)
		counts[pace_of_actor(waits, *actor, urgent, depth)]++;
	if (counts[PACE_MOVING] > spare)
		return PACE_MOVING;
	return counts[PACE_MOVING] + counts[PACE_UNSURE] > spare ? PACE_UNSURE : PACE_STOPPED;
}

static enum pace pace_of_holders(const struct waits *waits, struct lock *lock, u32 depth)
{
	bool urgent = lock->kind == LOCK_MUTEX || lock->kind == LOCK_INIT || lock->capacity == 1;
	enum pace worst = 0;
	size_t count;

	if (lock->holding == HELD_BY_ANY) {
		lock->next = lock->next ?: commonest_actor(&lock->holders, &count);
		return pace_of_most(waits, &lock->holders, urgent, depth);
	}
	vec_for_each(holder, &lock->holders) {
		enum pace pace = pace_of_actor(waits, *holder, urgent, depth);

		if (pace > worst && !(lock->next && lock->next->stuck))
			lock->next = *holder;
		worst = MAX(worst, pace);
	}
	return lock_is_left_behind(lock) ? PACE_STOPPED : worst;
}

static bool all_just_came(const struct lock *lock)
{
	vec_for_each(waiter, &lock->waiters)
		if ((*waiter)->waited_ms || !(*waiter)->thread)
			return false;
	return true;
}

/* The holder may wait long for another lock that is only busy, and will get it in the end. */
static bool holder_is_in_line(const struct lock *lock)
{
	const struct lock *other = lock->next ? lock->next->awaits : NULL;

	return other && other->kind != LOCK_RESULT && other->kind != LOCK_SIGNAL &&
	       other->pace != PACE_STOPPED;
}

static enum pace pace_of_lock(const struct waits *waits, struct lock *lock, u32 depth)
{
	enum pace pace = PACE_UNSURE;
	u64 limit;

	if (lock->pace || depth > MAX_DEPTH)
		return lock->pace ?: PACE_UNSURE;
	/* A cycle that is no deadlock has a timeout in it. */
	lock->pace = PACE_MOVING;
	if (lock->holding == HELD_BY_NONE)
		return lock->pace;
	if (lock->holders.len)
		pace = pace_of_holders(waits, lock, depth);
	else if (waits->knows_sleep && all_just_came(lock))
		pace = PACE_MOVING;
	limit = pace == PACE_MOVING ? ENDLESS_WORK_MS : LONG_WAIT_MS;
	if (lock->holders.len == 1 && lock->quiet_ms >= PAUSE_MS)
		pace = MAX(pace, PACE_UNSURE);
	/* With several holders, other permits may be in use by actors that never had to wait. */
	if (lock->holding == HELD_BY_ENDED ||
	    (lock->holders.len <= 1 && lock->quiet_ms >= limit && !holder_is_in_line(lock)))
		pace = PACE_STOPPED;
	return lock->pace = pace;
}

enum pace lock_pace(const struct waits *waits, struct lock *lock)
{
	return pace_of_lock(waits, lock, 0);
}

enum pace actors_pace(const struct waits *waits, const struct actor_vec *actors, bool urgent)
{
	return pace_of_most(waits, actors, urgent, 0);
}
