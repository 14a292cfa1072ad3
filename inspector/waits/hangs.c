/*
 * Deadlocks come first. Then each lock is judged, the most awaited first, by the chain of holders
 * that it leads to; a lock whose chain ends in a known hang only adds its waiters to that one. Pools
 * come last, and are a hang of their own only if no lock explains why their threads wait.
 */
#include "inspector/graph/mark.h"
#include "inspector/unwind/unwind.h"
#include "inspector/waits/judge.h"

#define MAX_HANGS 32
#define MAX_CHAIN 64

/* This many waiters are reported even if their wait looks brief. */
#define MANY_WAITERS 20
/* So are this many calls that wait on the same line, each for a different object. */
#define MANY_ALIKE 8
/* In a pool that can grow, a queue this long is not just a short burst. */
#define LONG_QUEUE 8

struct judge {
	struct waits *waits;
	struct hangs *hangs;
};

static void add_actors(struct actor_vec *to, const struct actor_vec *from)
{
	vec_for_each(actor, from)
		if ((*actor)->kind != ACTOR_QUEUED)
			vec_push(to, *actor);
}

static struct hang *add_hang(struct judge *judge, enum hang_shape shape, bool sure,
			     struct lock *lock, const struct actor_vec *actors)
{
	struct hang *hang = arena_alloc(&judge->waits->arena, sizeof(*hang));

	*hang = (struct hang){ shape, sure, .lock = lock, .quiet_ms = lock->quiet_ms };
	add_actors(&hang->actors, actors);
	vec_push(&judge->hangs->list, hang);
	lock->hang = hang;
	return hang;
}

/* Could a holder have been missed, since it runs or is about to? */
static bool anyone_at_work(struct waits *waits)
{
	vec_for_each(actor, &waits->actors)
		if (((*actor)->state == ACTOR_RUNNING && (*actor)->nr_places) ||
		    ((*actor)->state == ACTOR_SLEEPING && (*actor)->site &&
		     actor_is_moving(waits, *actor)))
			return true;
	vec_for_each(pool, &waits->pools)
		if ((*pool)->queued > 0 && (*pool)->lock->holding == HELD_BY_NONE)
			return true;
	return false;
}

static bool all_stacks_known(struct waits *waits)
{
	vec_for_each(thread, &waits->target->threads)
		if (thread_stack(waits->target, thread)->end != STACK_COMPLETE &&
		    actor_of_thread(waits, thread->tid)->state == ACTOR_RUNNING)
			return false;
	return true;
}

/* Are the holders that were inferred all that there are? */
static bool holders_are_known(struct waits *waits, const struct lock *lock)
{
	if (!lock->inferred ||
	    (lock->capacity && lock->kind != LOCK_ROOM && lock->holders.len >= lock->capacity))
		return true;
	if (lock->unopened)
		return false;
	if (lock->code && lock->code->paired)
		return all_stacks_known(waits);
	return lock->quiet_ms >= LONG_WAIT_MS || !waits->at_work;
}

static void add_deadlock(struct judge *judge, struct cycle *cycle)
{
	struct hang *hang =
		add_hang(judge, HANG_DEADLOCK, true, cycle->locks.items[0], &cycle->actors);

	hang->cycle = cycle;
	vec_for_each(lock, &cycle->locks) {
		(*lock)->hang = hang;
		hang->sure &= holders_are_known(judge->waits, *lock);
		vec_for_each(waiter, &(*lock)->waiters)
			if ((*waiter)->kind != ACTOR_QUEUED)
				vec_push(&hang->victims, *waiter);
	}
	vec_for_each(actor, &cycle->actors)
		if ((*actor)->has_deadline && (*actor)->timed == YES && !actor_waits_long(*actor))
			hang->sure = false;
	cycle->sure = hang->sure;
}

/* The last lock that a wait for @lock leads to, or the first on the way that is part of a hang. */
static struct lock *end_of_chain(struct waits *waits, struct lock *lock)
{
	for (u32 i = 0; i < MAX_CHAIN && !lock->hang; i++) {
		lock_pace(waits, lock);
		if (!lock->next || !lock->next->awaits || lock->next->kind == ACTOR_QUEUED ||
		    !actor_is_patient(lock->next) || lock->next->awaits->holding == HELD_BY_NONE)
			break;
		lock = lock->next->awaits;
	}
	return lock;
}

static bool anyone_depends(const struct actor_vec *waiters)
{
	vec_for_each(waiter, waiters)
		if ((*waiter)->serves || ((*waiter)->pool && (*waiter)->pool->queued > 0))
			return true;
	return false;
}

/* With no holder, only the code or the wait's length can show that it will never end. */
static bool is_hopeless(struct waits *waits, const struct lock *lock,
			const struct actor_vec *waiters)
{
	bool lasts = lock->quiet_ms >= LONG_WAIT_MS;

	switch (lock->kind) {
	case LOCK_GATE:
		return lock->code && lock->code->paired && all_stacks_known(waits);
	case LOCK_CONNECTIONS:
		return lasts || (lock->inferred && !lock_may_idle(lock) && !lock->unopened &&
				 !waits->at_work);
	case LOCK_ROOM:
		return lasts || (lock->code && lock->code->worker && !waits->at_work);
	case LOCK_SIGNAL:
	case LOCK_RESULT:
		return lasts && waiters->len > 1 && anyone_depends(waiters);
	default:
		return lasts && waiters->len > 1;
	}
}

static enum hang_shape shape_of(const struct lock *lock, const struct lock *end)
{
	if (lock_is_abandoned(end))
		return HANG_ABANDONED;
	switch (lock->kind) {
	case LOCK_GATE:
		return HANG_GATE;
	case LOCK_CONNECTIONS:
		return HANG_CONNECTIONS;
	case LOCK_ROOM:
		return HANG_QUEUE;
	case LOCK_SIGNAL:
		return HANG_SIGNAL;
	case LOCK_RESULT:
		return lock->holders.len ? HANG_CONVOY : HANG_SIGNAL;
	default:
		return HANG_CONVOY;
	}
}

/* An async call that nothing refers to will never resume, and so nobody waits for it. */
static bool is_garbage(struct waits *waits, const struct actor *actor)
{
	struct error ignored;
	struct object task;

	return actor->kind == ACTOR_TASK && !heap_mark(waits->heap, &ignored) &&
	       heap_knows_garbage(waits->heap) && object_at(waits->heap, actor->address, &task) &&
	       !object_is_live(waits->heap, &task);
}

static void list_waiting(struct waits *waits, const struct lock *lock, struct actor_vec *waiters)
{
	vec_for_each(waiter, &lock->waiters)
		if ((actor_is_patient(*waiter) || lock->pace == PACE_STOPPED) &&
		    !is_garbage(waits, *waiter))
			vec_push(waiters, *waiter);
}

static size_t least_waiters(const struct waits *waits, const struct lock *lock)
{
	if (lock->pace == PACE_MOVING)
		return lock->holders.len == 1 && lock->kind != LOCK_ROOM &&
				       !(waits->knows_sleep && lock->waiters.items[0]->thread)
			       ? MANY_WAITERS
			       : SIZE_MAX;
	if (lock->kind == LOCK_SIGNAL && !lock_may_idle(lock))
		return waits->at_work ? SOME_WAITERS : 1;
	if (lock->kind == LOCK_ROOM || (lock->kind == LOCK_RESULT && !lock->holders.len))
		return lock->pace == PACE_STOPPED ? 1 : SOME_WAITERS;
	return SOME_WAITERS;
}

static bool is_sure(struct waits *waits, const struct lock *lock, const struct lock *end,
		    const struct actor_vec *waiters)
{
	if (lock_is_abandoned(end))
		return true;
	if (lock->kind == LOCK_MUTEX && lock->next && lock->next->state == ACTOR_IDLE &&
	    actor_is_patient(lock->next) && lock->pace != PACE_MOVING && anyone_depends(waiters))
		return true;
	if (!lock->holders.len)
		return is_hopeless(waits, lock, waiters);
	if (end->kind == LOCK_GATE && !end->holders.len && is_hopeless(waits, end, &end->waiters))
		return true;
	if (lock->kind == LOCK_SIGNAL || lock->kind == LOCK_RESULT)
		return lock->pace == PACE_STOPPED && waiters->len > 1 && anyone_depends(waiters);
	return lock->pace == PACE_STOPPED && (waiters->len > 1 || anyone_depends(waiters)) &&
	       holders_are_known(waits, lock);
}

static void judge_lock(struct judge *judge, struct lock *lock)
{
	struct waits *waits = judge->waits;
	struct lock *end = end_of_chain(waits, lock);
	struct actor_vec waiters = {};
	bool sure;

	if (end->hang) {
		lock->hang = end->hang;
		if (end != lock)
			add_actors(&end->hang->victims, &lock->waiters);
		return;
	}
	if (lock->kind == LOCK_THREADS || lock->holding == HELD_BY_NONE || waits_in_motion(waits) ||
	    (lock->waiters.len < least_waiters(waits, lock) &&
	     !is_sure(waits, lock, end, &lock->waiters)) ||
	    wait_looks_idle(waits, lock))
		return;
	list_waiting(waits, lock, &waiters);
	sure = is_sure(waits, lock, end, &waiters);
	if (waiters.len >= (sure ? 1 : least_waiters(waits, lock))) {
		struct hang *hang = add_hang(judge, shape_of(lock, end), sure, lock, &waiters);

		for (u32 i = 0; lock != end && i < MAX_CHAIN; i++) {
			lock = lock->next->awaits;
			lock->hang = hang;
			add_actors(&hang->victims, &lock->waiters);
		}
	}
	vec_free(&waiters);
}

/* What these threads wait for needs a thread of this very pool to complete. */
static bool blocks_on_tasks(const struct pool *pool, const struct actor_vec *busy)
{
	size_t count = 0;

	vec_for_each(thread, busy) {
		const struct lock *lock = (*thread)->awaits;
		const struct actor *owner = lock ? lock_owner(lock) : NULL;

		count += lock && !(owner && owner->thread) &&
			 (lock->kind == LOCK_RESULT ||
			  (lock->kind == LOCK_SIGNAL && !pool->may_grow));
	}
	return pool->completes && count * 5 >= busy->len * 4;
}

static enum pace pool_pace(struct waits *waits, const struct pool *pool,
			   const struct actor_vec *busy, const struct actor *usual)
{
	bool crowded = pool->queued >= MAX(LONG_QUEUE, (s64)busy->len / 2);
	enum pace pace;

	if ((pool->nr_idle && !(pool->completes && crowded)) ||
	    (pool->queued <= 0 && !pool->is_loop) ||
	    (pool->is_loop && (!usual->site || usual->state == ACTOR_IDLE)) ||
	    (pool->may_grow && !pool->completes))
		return PACE_MOVING;
	if (blocks_on_tasks(pool, busy) && (crowded || !pool->may_grow))
		return PACE_STOPPED;
	pace = actors_pace(waits, busy, pool->is_loop || usual->serves);
	if (pace == PACE_UNSURE && pool->quiet_ms >= LONG_WAIT_MS && usual->state != ACTOR_SLEEPING)
		return PACE_STOPPED;
	return pool->may_grow && !crowded ? MIN(pace, PACE_UNSURE) : pace;
}

static void add_starvation(struct judge *judge, struct pool *pool, const struct actor_vec *busy,
			   const struct actor *usual, bool sure)
{
	struct hang *hang = usual->awaits ? usual->awaits->hang : NULL;

	if (hang) {
		hang->filled = hang->filled ?: pool;
		hang->sure |= sure && !hang->cycle;
		return;
	}
	hang = add_hang(judge, pool->is_loop ? HANG_LOOP : HANG_STARVATION, sure, pool->lock, busy);
	hang->quiet_ms = UINT64_MAX;
	vec_for_each(thread, busy) {
		hang->quiet_ms = MIN(hang->quiet_ms, MAX((*thread)->waited_ms, pool->quiet_ms));
		if ((*thread)->awaits && !(*thread)->awaits->hang)
			(*thread)->awaits->hang = hang;
	}
}

static void judge_pool(struct judge *judge, struct pool *pool)
{
	struct actor_vec busy = {};
	const struct actor *usual;
	enum pace pace;
	size_t count;

	vec_for_each(thread, &pool->threads)
		if ((*thread)->state != ACTOR_IDLE || (*thread)->site)
			vec_push(&busy, *thread);
	usual = commonest_actor(&busy, &count);
	pace = usual && !pool->lock->hang ? pool_pace(judge->waits, pool, &busy, usual)
					  : PACE_MOVING;
	if (pace != PACE_MOVING)
		add_starvation(judge, pool, &busy, usual, pace == PACE_STOPPED);
	vec_free(&busy);
}

/* Does it wait alone, for I/O or for something with no known holder? */
static bool is_lonely(struct waits *waits, const struct actor *actor)
{
	const struct lock *lock = actor->awaits;

	if (!actor->site || (actor->pool && actor->pool->lock->hang))
		return false;
	if (!lock)
		return actor->state == ACTOR_IO && actor->serves;
	return !lock->hang && lock->holding == HELD_UNKNOWN && lock->waiters.len < SOME_WAITERS &&
	       (lock->kind == LOCK_RESULT || actor->serves) && !wait_looks_idle(waits, lock);
}

static void judge_alike(struct judge *judge)
{
	struct actor_vec lonely = {}, alike = {};
	struct waits *waits = judge->waits;
	const struct actor *usual;
	enum pace pace;
	size_t count;

	vec_for_each(actor, &waits->actors)
		if (is_lonely(waits, *actor))
			vec_push(&lonely, *actor);
	usual = commonest_actor(&lonely, &count);
	for (size_t i = 0; count >= MANY_ALIKE && i < lonely.len; i++)
		if (actor_place_key(lonely.items[i]) == actor_place_key(usual) &&
		    !is_garbage(waits, lonely.items[i]))
			vec_push(&alike, lonely.items[i]);
	pace = alike.len >= MANY_ALIKE ? actors_pace(waits, &alike, true) : PACE_MOVING;
	if (pace != PACE_MOVING) {
		struct hang *hang = add_hang(
			judge, HANG_SIGNAL,
			pace == PACE_STOPPED && usual->awaits && anyone_depends(&alike),
			usual->awaits ?: waits_unknown_lock(waits, usual, LOCK_SIGNAL, "I/O"),
			&alike);

		vec_for_each(actor, &alike)
			if ((*actor)->awaits)
				(*actor)->awaits->hang = hang;
	}
	vec_free(&lonely);
	vec_free(&alike);
}

/* One thread that waits for a signal of its own is judged last, as its pool may explain it. */
static void judge_locks(struct judge *judge, const struct lock_vec *awaited, bool single)
{
	vec_for_each(each, awaited) {
		struct lock *lock = *each;

		if (!lock->hang && single == (lock->waiters.len == 1 && !lock->holders.len &&
					      lock->kind >= LOCK_RESULT))
			judge_lock(judge, lock);
	}
}

static int compare_hangs(const void *left, const void *right)
{
	const struct hang *a = *(struct hang *const *)left, *b = *(struct hang *const *)right;

	return COMPARE(b->sure, a->sure) ?: COMPARE(!a->cycle, !b->cycle) ?:
	       COMPARE(b->actors.len + b->victims.len, a->actors.len + a->victims.len) ?:
	       COMPARE(a->lock->address, b->lock->address);
}

static void hang_free(struct hang *hang)
{
	vec_free(&hang->lines);
	vec_free(&hang->sites);
	vec_free(&hang->actors);
	vec_free(&hang->victims);
}

static void add_chain(struct lock_vec *locks, struct lock *lock)
{
	for (u32 i = 0; lock && i < MAX_CHAIN; i++, lock = lock->next ? lock->next->awaits : NULL)
		vec_push(locks, lock);
}

static void name_involved(struct waits *waits, const struct hangs *hangs)
{
	struct lock_vec locks = {};
	size_t count;

	vec_for_each(each, &hangs->list) {
		const struct hang *hang = *each;
		const struct actor *usual = commonest_actor(&hang->actors, &count);

		add_chain(&locks, hang->lock);
		add_chain(&locks, usual ? usual->awaits : NULL);
		if (hang->filled)
			vec_push(&locks, hang->filled->lock);
	}
	name_locks(waits, &locks);
	vec_free(&locks);
}

/* Leave the victims that are not the hang's own actors, each once. */
static void settle_victims(struct hang *hang)
{
	struct hashmap seen = {};
	size_t kept = 0;

	vec_for_each(actor, &hang->actors)
		*hashmap_slot(&seen, pointer_key(*actor)) = 1;
	vec_for_each(victim, &hang->victims)
		if (!(*hashmap_slot(&seen, pointer_key(*victim)))++)
			hang->victims.items[kept++] = *victim;
	hang->victims.len = kept;
	hashmap_free(&seen);
}

/* An earlier hang with the same shape at the same places; or NULL. */
static struct hang *find_twin(struct hashmap *seen, struct hang *hang)
{
	u64 key = hang->shape * 2 + hang->sure;
	size_t count;
	void **twin;

	if (hang->cycle) {
		vec_for_each(actor, &hang->cycle->actors)
			key += hash_u64(actor_place_key(*actor));
	} else if (hang->actors.len) {
		key += hash_u64(actor_place_key(commonest_actor(&hang->actors, &count)));
	}
	twin = hashmap_pointer_slot(seen, key >> 1);
	if (*twin)
		return *twin;
	*twin = hang;
	return NULL;
}

static void merge_twins(struct hangs *hangs)
{
	struct hashmap seen = {};
	size_t kept = 0;

	vec_sort(&hangs->list, compare_hangs);
	vec_for_each(each, &hangs->list) {
		struct hang *hang = *each, *twin = kept < MAX_HANGS ? find_twin(&seen, hang) : NULL;

		if (!twin && kept < MAX_HANGS) {
			hangs->list.items[kept++] = hang;
			continue;
		}
		if (twin) {
			twin->repeats++;
			add_actors(&twin->victims, &hang->actors);
			add_actors(&twin->victims, &hang->victims);
		}
		hang_free(hang);
	}
	hangs->list.len = kept;
	hashmap_free(&seen);
}

static void describe_hangs(struct waits *waits, struct hangs *hangs)
{
	size_t kept = 0;

	name_involved(waits, hangs);
	vec_for_each(each, &hangs->list) {
		struct hang *hang = *each;

		/* The lock has just been named, and the name may show a shutdown signal. */
		if (hang->shape == HANG_SIGNAL && !hang->filled && hang->lock->waiters.len &&
		    wait_looks_idle(waits, hang->lock)) {
			hang_free(hang);
			continue;
		}
		settle_victims(hang);
		describe_hang(waits, hang);
		hangs->list.items[kept++] = hang;
	}
	hangs->list.len = kept;
}

void find_hangs(struct waits *waits, struct hangs *hangs)
{
	struct judge judge = { waits, hangs };
	struct lock_vec awaited = {};

	*hangs = (struct hangs){};
	waits->at_work = anyone_at_work(waits);
	infer_holders(waits);
	vec_for_each(lock, &waits->locks)
		measure_quiet(*lock);
	find_deadlocks(waits, &hangs->cycles);
	vec_for_each(cycle, &hangs->cycles)
		add_deadlock(&judge, cycle);
	vec_for_each(lock, &waits->locks)
		if ((*lock)->waiters.len)
			vec_push(&awaited, *lock);
	sort_by_waiters(&awaited);
	judge_locks(&judge, &awaited, false);
	if (!waits_in_motion(waits)) {
		vec_for_each(pool, &waits->pools)
			judge_pool(&judge, *pool);
		judge_alike(&judge);
		judge_locks(&judge, &awaited, true);
	}
	vec_free(&awaited);
	merge_twins(hangs);
	describe_hangs(waits, hangs);
}

void hangs_free(struct hangs *hangs)
{
	vec_for_each(hang, &hangs->list)
		hang_free(*hang);
	vec_for_each(cycle, &hangs->cycles) {
		vec_free(&cycle->actors);
		vec_free(&cycle->locks);
	}
	vec_free(&hangs->list);
	vec_free(&hangs->cycles);
}
