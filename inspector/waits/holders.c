/*
 * Semaphores, connection pools, queues and latches do not record their holders, so those are
 * inferred from the stacks. A holder has a connection in its frames, is past the line that takes a
 * permit, or is in a method that empties the queue or counts the latch down.
 */
#include "inspector/heap/type_names.h"
#include "inspector/waits/judge.h"

#define MAX_SPANS 24
/* At most MAX_LOCKS locks are examined, and fewer if locks times actors would exceed MAX_LOOKS. */
#define MAX_LOCKS 64
#define MAX_LOOKS (4u << 20)

/* Lines of a method in which a holder would be. A line that is unknown is 0. */
struct span {
	const char *method;
	bool in_lambda;
	u32 first, last;
};

struct spans {
	u32 count;
	struct span list[MAX_SPANS];
};

static void add_span(struct spans *spans, struct span span)
{
	for (u32 i = 0; i < spans->count; i++)
		if (spans->list[i].first == span.first &&
		    !strcmp(spans->list[i].method, span.method))
			return;
	if (spans->count < MAX_SPANS)
		spans->list[spans->count++] = span;
}

static void add_place(struct waits *waits, struct spans *spans, const struct place *place)
{
	const struct function *function = place_function(waits, place);

	add_span(spans, (struct span){ function->method, function->in_lambda, place->line });
}

static bool is_within(struct waits *waits, const struct lock *lock, const struct actor *actor,
		      const struct span *span)
{
	for (u32 i = site_index(actor); i < actor->nr_places; i++) {
		const struct place *place = &actor->places[i];
		const struct function *function = place_function(waits, place);

		if (!function->own || function->in_lambda != span->in_lambda ||
		    strcmp(function->method, span->method) != 0)
			continue;
		/*
		 * The actor that computes a shared result is deeper in the call than its waiters.
		 */
		if (lock->kind == LOCK_RESULT &&
		    (place == actor->site || place->line != span->first))
			continue;
		/* Being in that method does not make a waiter for this lock its holder. */
		if (actor->awaits == lock && lock->kind != LOCK_ROOM &&
		    (place == actor->site || place->line <= span->first ||
		     lock->kind == LOCK_SIGNAL))
			continue;
		if (actor->state == ACTOR_RUNNING || !place->line ||
		    (place->line >= span->first && (!span->last || place->line <= span->last)))
			return true;
	}
	return false;
}

static bool has_member(struct waits *waits, const struct lock *lock, const struct actor *actor)
{
	const char *lender = lock->rule->lender;
	struct object member, pool;

	return actor_find_object(waits, actor, actor->awaits == lock ? site_index(actor) : 0,
				 actor->nr_places, lock->member, &member) &&
	       !(lender && follow_object(waits->heap, &member, lender, &pool) &&
		 pool.address != lock->address);
}

static bool holds(struct waits *waits, const struct lock *lock, const struct actor *actor,
		  const struct spans *spans)
{
	if (lock->member && has_member(waits, lock, actor))
		return true;
	if ((lock->member && actor->awaits == lock) ||
	    (actor->state == ACTOR_IDLE && lock->kind != LOCK_ROOM))
		return false;
	for (u32 i = 0; i < spans->count; i++)
		if (is_within(waits, lock, actor, &spans->list[i]))
			return true;
	return false;
}

static void find_holders(struct waits *waits, struct lock *lock, const struct spans *spans)
{
	lock->holders.len = 0;
	vec_for_each(actor, &waits->actors)
		if (((*actor)->site || lock->member) && holds(waits, lock, *actor, spans))
			vec_push(&lock->holders, *actor);
	lock->inferred = true;
	lock->holding = lock->holders.len ? HELD_BY_ANY : HELD_UNKNOWN;
}

static bool calls(const struct site *site, const char *const *verbs)
{
	return site->callee && name_has_prefix(site->callee, verbs);
}

static bool gives(const struct waits *waits, const struct lock *lock, const struct site *site)
{
	return lock->kind == LOCK_ROOM ? site->role == USE_REMOVES && site->callee
				       : calls(site, waits->library->givers);
}

/* The last line of the same body on which the lock is given back; or 0. */
static u32 given_back_at(struct waits *waits, const struct lock *lock, const struct site *taker)
{
	u32 last = 0;

	vec_for_each(site, &lock->code->uses.sites) {
		if (!gives(waits, lock, site) || !sites_share_body(waits->heap, site, taker))
			continue;
		lock->code->paired = true;
		last = MAX(last, site->line);
	}
	return last;
}

static void find_ended_worker(struct waits *waits, struct lock *lock)
{
	const struct object *keeper = &lock->keeper;
	struct object worker;
	u64 address;

	for (size_t i = 0; keeper->type && i < keeper->type->fields.len; i++) {
		const struct field *field = &keeper->type->fields.items[i];
		struct edge edge = type_edge(waits->heap, keeper->type, field->offset);

		if (field->kind != FIELD_REF ||
		    !object_read(waits->heap, keeper, field->offset, FIELD_REF, &address) ||
		    !object_at(waits->heap, address, &worker))
			continue;
		lock->code->worker_end = waits->library->tell_end(waits, &worker);
		if (lock->code->worker_end) {
			lock->code->worker = qualified_edge(waits->heap, keeper->type, &edge);
			return;
		}
	}
}

/*
 * For a lock that is in no field, or is passed around: the calls on its type in the waiter's
 * method.
 */
static void find_local_uses(struct waits *waits, struct lock *lock)
{
	const struct place *place = lock->waiters.len ? lock->waiters.items[0]->site : NULL;
	bool is_wrapper = lock->keeper.type && lock->keeper.address == lock->address;
	struct uses all;

	if (!place)
		return;
	code_calls_of(waits->heap, lock->type, "*", &all);
	vec_for_each(site, &all.sites)
		if (is_wrapper || !strcmp(site->method, place_method(waits, place)))
			vec_push(&lock->code->uses.sites, *site);
	uses_free(&all);
}

static bool has_giver(const struct waits *waits, const struct lock *lock)
{
	vec_for_each(site, &lock->code->uses.sites)
		if (gives(waits, lock, site))
			return true;
	return false;
}

void read_lock_code(struct waits *waits, struct lock *lock)
{
	if (lock->code || !waits->library)
		return;
	lock->code = arena_alloc(&waits->arena, sizeof(*lock->code));
	if (lock->declarer && lock->field && type_is_programs(waits->heap, lock->declarer))
		code_uses_of_field(waits->heap, lock->declarer, lock->field, &lock->code->uses);
	if (lock->kind == LOCK_GATE && !has_giver(waits, lock))
		find_local_uses(waits, lock);
	vec_for_each(site, &lock->code->uses.sites)
		if (!lock->code->giver && gives(waits, lock, site))
			lock->code->giver = site;
	find_ended_worker(waits, lock);
}

static bool has_permits(const struct lock *lock)
{
	return lock->kind == LOCK_GATE || lock->kind == LOCK_CONNECTIONS;
}

static void add_code_spans(struct waits *waits, const struct lock *lock, struct spans *spans)
{
	vec_for_each(site, &lock->code->uses.sites)
		if (has_permits(lock) && calls(site, waits->library->takers))
			add_span(spans, (struct span){ site->method, site->in_lambda, site->line,
						       given_back_at(waits, lock, site) });
	vec_for_each(site, &lock->code->uses.sites)
		if (!lock->code->paired && gives(waits, lock, site))
			add_span(spans, (struct span){ site->method, site->in_lambda });
}

/* Where the lock is wrapped in a class of the program's, its holders are in the callers of that. */
static void add_callers(struct waits *waits, const struct lock *lock, struct spans *spans)
{
	for (u32 i = 0, count = spans->count; lock->code && i < count; i++) {
		char *class = xstrdup(spans->list[i].method), *dot = strrchr(class, '.');
		struct uses uses = {};

		if (dot && !spans->list[i].in_lambda) {
			*dot = '\0';
			code_calls_of(waits->heap, class, dot + 1, &uses);
		}
		vec_for_each(site, &uses.sites)
			add_span(spans, (struct span){ site->method, site->in_lambda,
						       has_permits(lock) ? site->line : 0 });
		uses_free(&uses);
		free(class);
	}
}

static void add_waiter_spans(struct waits *waits, const struct lock *lock, struct spans *spans)
{
	for (size_t i = 0;
	     (has_permits(lock) || lock->kind == LOCK_RESULT) && i < lock->waiters.len; i++)
		if (lock->waiters.items[i]->site)
			add_place(waits, spans, lock->waiters.items[i]->site);
}

/* Most contended locks have a running holder in the waiters' method, so no code need be read. */
static bool is_plainly_busy(struct waits *waits, struct lock *lock)
{
	struct spans spans = {};

	add_waiter_spans(waits, lock, &spans);
	find_holders(waits, lock, &spans);
	vec_for_each(holder, &lock->holders)
		if (actor_is_moving(waits, *holder))
			return true;
	return false;
}

static void infer_from_code(struct waits *waits, struct lock *lock)
{
	struct spans spans = {};

	read_lock_code(waits, lock);
	add_code_spans(waits, lock, &spans);
	add_waiter_spans(waits, lock, &spans);
	find_holders(waits, lock, &spans);
	if (lock->holders.len || lock->code->paired || lock->kind >= LOCK_RESULT)
		return;
	add_callers(waits, lock, &spans);
	find_holders(waits, lock, &spans);
}

static bool wants_holders(struct waits *waits, const struct lock *lock)
{
	return lock->waiters.len >= (lock->kind == LOCK_RESULT ? SOME_WAITERS : 1) &&
	       lock->holding == HELD_UNKNOWN && lock->address && lock->kind >= LOCK_GATE &&
	       lock->kind != LOCK_THREADS && !wait_looks_idle(waits, lock);
}

void infer_holders(struct waits *waits)
{
	size_t most = MIN(MAX_LOCKS, 1 + MAX_LOOKS / (1 + waits->actors.len)), kept = 0;
	struct lock_vec locks = {};

	if (!waits->has_roots || !waits->library)
		return;
	find_async_gates(waits);
	vec_for_each(lock, &waits->locks)
		if (wants_holders(waits, *lock))
			vec_push(&locks, *lock);
	sort_by_waiters(&locks);
	for (size_t i = 0; i < MIN(locks.len, most); i++)
		if (!is_plainly_busy(waits, locks.items[i]))
			locks.items[kept++] = locks.items[i];
	locks.len = kept;
	name_locks(waits, &locks);
	vec_for_each(lock, &locks)
		infer_from_code(waits, *lock);
	vec_free(&locks);
}
