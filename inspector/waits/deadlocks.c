/*
 * At first, all that wait for a lock with known holders count as stuck. A lock is then freed once
 * enough of its holders are not stuck, which frees its waiters in turn. Those that are left wait
 * for each other, so following one stuck holder from each lock leads into a cycle.
 */
#include "inspector/waits/judge.h"

struct holding {
	u64 actor;
	struct lock *lock;
};

struct search {
	VEC(struct holding) holdings; /* by actor */
	struct actor_vec freed;
};

static bool has_holders(const struct lock *lock)
{
	return lock->holders.len && (lock->holding == HELD_BY_ALL || lock->holding == HELD_BY_ANY);
}

static void free_holder(struct search *search, struct lock *lock)
{
	if (++lock->nr_free != (lock->holding == HELD_BY_ALL ? lock->holders.len : 1))
		return;
	vec_for_each(waiter, &lock->waiters) {
		if ((*waiter)->stuck)
			vec_push(&search->freed, *waiter);
		(*waiter)->stuck = false;
	}
}

static void find_stuck(struct waits *waits)
{
	struct search search = {};

	vec_for_each(each, &waits->actors) {
		struct actor *actor = *each;

		actor->stuck =
			actor->awaits && has_holders(actor->awaits) && actor_is_patient(actor);
		if (!actor->stuck)
			vec_push(&search.freed, actor);
	}
	vec_for_each(lock, &waits->locks)
		vec_for_each(holder, &(*lock)->holders)
			vec_push(&search.holdings, (struct holding){ pointer_key(*holder), *lock });
	vec_sort(&search.holdings, compare_u64);
	for (size_t i = 0; search.holdings.len && i < search.freed.len; i++) {
		u64 key = pointer_key(search.freed.items[i]);
		size_t end = vec_upper_bound(&search.holdings, actor, key);

		for (; end && search.holdings.items[end - 1].actor == key; end--)
			free_holder(&search, search.holdings.items[end - 1].lock);
	}
	vec_free(&search.holdings);
	vec_free(&search.freed);
}

/* Prefer a holder that waits for another lock to one that waits for a second permit. */
static void choose_holder(struct lock *lock)
{
	if (!has_holders(lock) || (lock->holding == HELD_BY_ANY && lock->nr_free))
		return;
	vec_for_each(holder, &lock->holders)
		if ((*holder)->stuck && (!lock->next || lock->next->awaits == lock))
			lock->next = *holder;
}

/* Start the description of a cycle at a pool, or else at a lock rather than a result. */
static struct lock *choose_first(struct lock *any)
{
	struct lock *first = any;

	for (struct lock *lock = any->next->awaits; lock != any; lock = lock->next->awaits)
		if (lock->kind == LOCK_THREADS || first->kind == LOCK_RESULT)
			first = lock;
	return first;
}

static void add_cycle(struct cycle_vec *cycles, struct lock *first)
{
	struct cycle cycle = {};
	struct lock *lock = first;

	do {
		vec_push(&cycle.locks, lock);
		vec_push(&cycle.actors, lock->next);
		lock = lock->next->awaits;
	} while (lock != first);
	vec_push(cycles, cycle);
}

void find_deadlocks(struct waits *waits, struct cycle_vec *cycles)
{
	u32 visit = 0;

	find_stuck(waits);
	vec_for_each(lock, &waits->locks)
		choose_holder(*lock);
	vec_for_each(start, &waits->locks) {
		struct lock *lock = *start;

		for (visit++; lock->next && !lock->visit; lock = lock->next->awaits)
			lock->visit = visit;
		if (lock->next && lock->visit == visit)
			add_cycle(cycles, choose_first(lock));
	}
}
