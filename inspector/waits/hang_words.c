/* The text that describes a hang and its fix. It names code, but never the heap's contents. */
#include <stdio.h>

#include "inspector/heap/type_names.h"
#include "inspector/waits/judge.h"

/* The most steps of a cycle, holders in a chain, and callers of a method that are shown. */
#define MAX_STEPS   5
#define MAX_HOLDERS 3
#define MAX_CALLERS 2

static const struct shape {
	const char *name, *lead;
} shapes[] = {
	[HANG_DEADLOCK] = { "deadlock", "Deadlock" },
	[HANG_ABANDONED] = { "abandoned-lock", "Hang on an abandoned lock" },
	[HANG_CONNECTIONS] = { "exhausted-pool", "Hang on an exhausted pool" },
	[HANG_GATE] = { "semaphore", "Hang" },
	[HANG_CONVOY] = { "slow-holder", "Hang" },
	[HANG_QUEUE] = { "full-queue", "Hang on a full queue" },
	[HANG_STARVATION] = { "starvation", "Thread pool starvation" },
	[HANG_LOOP] = { "blocked-loop", "Blocked event loop" },
	[HANG_SIGNAL] = { "no-signal", "Hang" },
};

struct speech {
	struct waits *waits;
	struct hang *hang;
	struct strbuf line;
};

#define say(speech, ...) strbuf_printf(&(speech)->line, __VA_ARGS__)

const char *hang_shape_name(enum hang_shape shape)
{
	return shapes[shape].name;
}

struct number_text format_duration(u64 ms)
{
	struct number_text out;
	u64 seconds = ms / 1000;

	if (seconds >= 2 * 3600)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " h", seconds / 3600);
	else if (seconds >= 2 * 60)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " min", seconds / 60);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " s", seconds);
	return out;
}

static void end_line(struct speech *s)
{
	say(s, ".");
	vec_push(&s->hang->lines, strbuf_keep(&s->line, &s->waits->arena));
}

static void say_method(struct speech *s, struct place place, bool in_lambda, bool with_line)
{
	const char *slash = place.file ? strrchr(place.file, '/') : NULL;

	place.file = slash ? slash + 1 : place.file;
	if (in_lambda)
		say(s, "%s lambda in ", s->line.len ? "a" : "A");
	say(s, "%s", place.function);
	if (with_line && place.file && place.line)
		say(s, " (%s:%u)", place.file, place.line);
	vec_for_each(site, &s->hang->sites)
		if (site->line == place.line && !strcmp(site->function, place.function))
			return;
	vec_push(&s->hang->sites, place);
}

static void say_place(struct speech *s, const struct place *place, bool with_line)
{
	const struct function *function = place_function(s->waits, place);

	say_method(s, (struct place){ function->method, place->file, place->line },
		   function->in_lambda, with_line);
}

/* A library's method, by its class and its name. */
static void say_call(struct speech *s, const char *method)
{
	struct strbuf bare = {};
	const char *text, *at;

	add_bare_name(&bare, method);
	text = strbuf_text(&bare);
	at = strrchr(text, '.') ?: text;
	while (at > text && !strchr(".$+", at[-1]))
		at--;
	say(s, "%s", at);
	strbuf_free(&bare);
}

/* The program's method, and those that called it: the lock may have been taken in one of them. */
static void say_site(struct speech *s, const struct actor *actor)
{
	const char *last;
	u32 callers = 0;

	if (!actor->site) {
		say(s, "%s", actor->nr_places ? "library code" : "unknown code");
		return;
	}
	say_place(s, actor->site, true);
	last = place_method(s->waits, actor->site);
	for (u32 i = site_index(actor) + 1; i < actor->nr_places && callers < MAX_CALLERS; i++) {
		const struct function *caller = place_function(s->waits, &actor->places[i]);

		if ((s->waits->library && !caller->own) || caller->in_lambda ||
		    !strcmp(caller->method, last))
			continue;
		say(s, callers++ ? " from " : " called by ");
		say_place(s, &actor->places[i], false);
		last = caller->method;
	}
}

static void say_count(struct speech *s, const struct actor_vec *actors, const char *more)
{
	size_t threads = 0;
	const char *noun = "call";

	vec_for_each(actor, actors)
		threads += (*actor)->kind == ACTOR_THREAD;
	if (threads == actors->len)
		noun = "thread";
	else if (!threads && s->waits->library)
		noun = s->waits->library->task_noun;
	say(s, "%s %s%s%s", format_count(actors->len).text, more, noun,
	    actors->len == 1 ? "" : "s");
}

static const char *verb_ending(size_t count)
{
	return count == 1 ? "s" : "";
}

/* Name the library's call, unless the lock's type already implies it. */
static void say_how(struct speech *s, const struct actor *actor)
{
	const struct lock *lock = actor->awaits;
	u32 end = site_index(actor);
	const char *outermost =
		end && actor->site ? place_method(s->waits, &actor->places[end - 1]) : NULL;
	const char *call = actor->call;

	if (lock && (lock->kind == LOCK_INIT || lock->kind == LOCK_GATE))
		return;
	if (lock && lock->kind == LOCK_MUTEX && !lock->shared && actor->site)
		call = lock->within || !lock->declarer ||
				       !type_is_programs(s->waits->heap, lock->declarer)
			       ? outermost
			       : NULL;
	if (!call)
		return;
	say(s, " in ");
	say_call(s, call);
	if (actor->state == ACTOR_IO && outermost && strcmp(outermost, call) != 0) {
		say(s, " under ");
		say_call(s, outermost);
	}
}

static void say_awaited(struct speech *s, const struct lock *lock)
{
	if (lock->kind == LOCK_ROOM)
		say(s, "room in ");
	else if (lock->kind != LOCK_MUTEX && lock->is_monitor)
		say(s, "a signal on ");
	else if (lock->rule && lock->rule->role == RULE_TAKES)
		say(s, "an item from ");
	else if (lock->kind == LOCK_THREADS)
		say(s, "a thread of ");
	add_lock_title(&s->line, lock);
}

static void say_activity(struct speech *s, const struct actor *actor)
{
	if (actor->awaits) {
		say(s, "waits");
		say_how(s, actor);
		say(s, " for ");
		say_awaited(s, actor->awaits);
		return;
	}
	add_activity(&s->line, actor);
	if (actor->state != ACTOR_RUNNING)
		say_how(s, actor);
	if (actor->state == ACTOR_SLEEPING && actor->waited_ms + actor->left_ms >= LONG_WAIT_MS)
		say(s, " for at least %s", format_duration(actor->waited_ms + actor->left_ms).text);
}

static void say_lead(struct speech *s)
{
	if (s->hang->sure)
		say(s, "%s", shapes[s->hang->shape].lead);
	else
		say(s, s->hang->lock->pace == PACE_MOVING ? "Contention" : "Possible stall");
	if (s->hang->quiet_ms >= LONG_WAIT_MS && !s->hang->cycle)
		say(s, ", for at least %s", format_duration(s->hang->quiet_ms).text);
	say(s, ": ");
}

static void say_pool(struct speech *s, const struct pool *pool, size_t busy)
{
	if (pool->threads.len == 1)
		say(s, "the only thread of ");
	else
		say(s, "all %s %sthreads of ", format_count(busy).text,
		    busy < pool->threads.len ? "working " : "");
	add_lock_title(&s->line, pool->lock);
}

static void say_queued(struct speech *s, const struct pool *pool)
{
	if (pool->queued > 0)
		say(s, ", while %s task%s wait%s in its queue", format_count(pool->queued).text,
		    pool->queued == 1 ? "" : "s", verb_ending(pool->queued));
}

/* Deadlocks. */

static const char *unit_of(const struct lock *lock)
{
	return lock_may_idle(lock) || (lock->rule && (lock->rule->flags & RULE_OBJECTS))
		       ? "object"
		       : "connection";
}

static void say_held(struct speech *s, const struct lock *lock)
{
	static const char *const verbs[] = {
		[LOCK_INIT] = "is in",
		[LOCK_ROOM] = "should empty",
		[LOCK_RESULT] = "should finish",
		[LOCK_SIGNAL] = "should signal",
	};

	if (lock->kind == LOCK_CONNECTIONS)
		say(s, " holds one %s of ", unit_of(lock));
	else
		say(s, " %s ", lock->shared ? "holds the read lock of" : verbs[lock->kind] ?: "holds");
	add_lock_title(&s->line, lock);
	say(s, verbs[lock->kind] && lock->kind != LOCK_INIT ? ", but" : " and");
}

static bool reads_the_same(const struct lock *a, const struct lock *b)
{
	return a->kind == b->kind && !strcmp(a->type, b->type) &&
	       !strcmp(a->name ?: "", b->name ?: "") && !strcmp(a->outer ?: "", b->outer ?: "");
}

static void say_step(struct speech *s, const struct cycle *cycle, size_t i)
{
	const struct actor *actor = cycle->actors.items[i], *next = actor->awaits->next;
	const struct lock *held = cycle->locks.items[i];
	bool follows = i && held->kind == LOCK_RESULT;

	if (actor->kind == ACTOR_QUEUED)
		return;
	say(s, "%s", follows ? "That is run by " : "");
	say_site(s, actor);
	if (follows)
		say(s, ", which");
	else if (held->kind != LOCK_THREADS)
		say_held(s, held);
	if (actor->awaits->kind == LOCK_THREADS) {
		say(s, " needs that thread to resume");
	} else if (actor->awaits != held && held->kind == LOCK_MUTEX &&
		   reads_the_same(actor->awaits, held)) {
		say(s, " waits for another such lock");
	} else if (actor->awaits != held) {
		say(s, " ");
		say_activity(s, actor);
	} else if (held->shared) {
		say(s, " waits for its write lock, an upgrade that a reader can never get");
	} else {
		say(s, " waits");
		say_how(s, actor);
		say(s, " for %s",
		    held->kind == LOCK_ROOM	     ? "room in it"
		    : held->kind == LOCK_CONNECTIONS ? "another"
						     : "it again");
	}
	if (next->kind == ACTOR_QUEUED)
		say(s, ", whose work is queued on %s",
		    next->awaits == held ? "the same pool" : "that pool");
	end_line(s);
}

/* Threads that run the same code have the same sentence. */
static void merge_lines(struct speech *s, size_t first)
{
	struct hang *hang = s->hang;
	size_t steps = hang->lines.len - first;

	for (size_t i = first + 1; i < hang->lines.len; i++)
		if (strcmp(hang->lines.items[i], hang->lines.items[first]) != 0)
			return;
	if (steps < 2)
		return;
	hang->lines.items[first] =
		arena_printf(&s->waits->arena, "In each, %s", hang->lines.items[first]);
	hang->lines.len = first + 1;
}

static const char *deadlock_fix(const struct cycle *cycle)
{
	const struct lock *first = cycle->locks.items[0];
	u32 kinds = 0;

	vec_for_each(lock, &cycle->locks) {
		if ((*lock)->pool && (*lock)->pool->fix)
			return (*lock)->pool->fix;
		kinds |= BIT((*lock)->kind);
	}
	if (kinds & BIT(LOCK_THREADS))
		return "Do not let a pool's task wait for work on that pool. Chain the tasks, or "
		       "give the inner work a pool of its own.";
	if (kinds & BIT(LOCK_INIT))
		return "Do not let static initialization wait for another thread, or for a class "
		       "that needs this one. Move that work out of it.";
	if (kinds & (BIT(LOCK_RESULT) | BIT(LOCK_SIGNAL) | BIT(LOCK_ROOM)))
		return "Do not wait for other work while holding something that it needs. Release "
		       "that first.";
	if (cycle->locks.len > 1)
		return "Take these locks in the same order everywhere, or use one lock for both.";
	if (first->kind == LOCK_CONNECTIONS)
		return "Pass on the connection that the call already has, or return it before "
		       "taking another.";
	if (first->shared)
		return "Release the read lock before taking the write lock, and then check again.";
	return "This lock is not reentrant. Take it once, and call a method that does not take it.";
}

static const struct lock *cycle_pool(const struct cycle *cycle)
{
	vec_for_each(lock, &cycle->locks)
		if ((*lock)->kind == LOCK_THREADS || (*lock)->kind == LOCK_CONNECTIONS)
			return *lock;
	return NULL;
}

static void say_cycle_head(struct speech *s, const struct cycle *cycle)
{
	const struct lock *pool = cycle_pool(cycle);
	const struct hang *hang = s->hang;

	say_lead(s);
	if (pool && pool->pool) {
		say(s, "%s", pool->pool->is_loop ? "" : "thread pool starvation, as ");
		say_pool(s, pool->pool, pool->holders.len);
		say(s, " wait%s for work that is queued behind %s", verb_ending(pool->holders.len),
		    pool->holders.len == 1 ? "it" : "them");
	} else if (pool) {
		say(s, "the %s pool is exhausted by ", unit_of(pool));
		say_count(s, &pool->holders, "");
		say(s, " that cannot continue");
	} else {
		say_count(s, &hang->actors, "");
		say(s, hang->actors.len == 1 ? " waits for itself" : " wait for each other");
	}
	end_line(s);
}

static void describe_deadlock(struct speech *s, const struct cycle *cycle)
{
	bool timed = false;

	say_cycle_head(s, cycle);
	for (size_t i = 0; i < MIN(cycle->actors.len, MAX_STEPS); i++)
		say_step(s, cycle, i);
	merge_lines(s, 1);
	vec_for_each(actor, &cycle->actors)
		timed |= (*actor)->timed == YES;
	if (timed) {
		say(s, "Only a timeout ends it");
		end_line(s);
	}
	s->hang->fix = deadlock_fix(cycle);
}

/* Waits for one lock. */

static void say_giver(struct speech *s, const struct lock *lock, const char *verb)
{
	const struct site *giver = lock->code ? lock->code->giver : NULL;
	const struct place *site = lock->waiters.len ? lock->waiters.items[0]->site : NULL;
	bool waiters_own = giver && site && !strcmp(giver->method, place_method(s->waits, site));

	if (!giver)
		return;
	say(s, "%sIt is %s in ", s->line.len ? ". " : "", verb);
	say_method(s, (struct place){ giver->method, giver->file, giver->line }, giver->in_lambda,
		   true);
	if (lock->kind != LOCK_GATE && lock->inferred && !waiters_own)
		say(s, ", which is not running");
}

static const char *say_no_connection(struct speech *s, const struct lock *lock)
{
	if (lock->unopened) {
		say(s, "The pool has opened only %s of its %s connections",
		    format_count(lock->capacity - lock->unopened).text,
		    format_count(lock->capacity).text);
		return "Check that the server can be reached, and accepts more connections.";
	}
	say(s, "All %s%sof its %ss are taken, and no call was found using one%s",
	    lock->capacity ? format_count(lock->capacity).text : "", lock->capacity ? " " : "",
	    unit_of(lock), s->hang->sure ? ": they leaked" : "");
	return "Always close, dispose or return what you take from the pool, even on exceptions.";
}

/* Returns the fix. */
static const char *say_no_holder(struct speech *s, struct lock *lock)
{
	const char *fix =
		"Always signal or complete it, even on failure, and give the wait a timeout.";

	read_lock_code(s->waits, lock);
	if (lock->kind == LOCK_CONNECTIONS) {
		fix = say_no_connection(s, lock);
	} else if (lock->kind == LOCK_GATE) {
		say(s, "No call was found holding a permit");
		if (lock->code && lock->code->paired)
			say(s, ", so one was never released");
		say_giver(s, lock, "released");
		fix = "Release the semaphore in a finally block, so that no exception or return skips it.";
	} else if (lock->kind == LOCK_ROOM) {
		say(s, "The queue is full, and no consumer was found");
		say_giver(s, lock, "emptied");
		fix = "Keep the consumer alive: catch its exceptions. Give the producers a timeout.";
	} else if (lock->kind == LOCK_MUTEX) {
		say(s, "The dump does not say who holds it");
		fix = "Find the holder: 'heapscope stacks' shows who else is in that code.";
	} else {
		say_giver(s, lock, lock->kind == LOCK_RESULT ? "completed" : "signalled");
	}
	if (lock->code && lock->code->worker && lock->kind >= LOCK_ROOM)
		say(s, "%s%s %s", s->line.len ? ". " : "", lock->code->worker,
		    lock->code->worker_end);
	if (s->line.len)
		end_line(s);
	return fix;
}

static const char *holder_fix(const struct lock *lock, const struct actor *holder)
{
	if (lock->kind == LOCK_ROOM)
		return "Keep the consumer from blocking, and give the producers a timeout.";
	if (lock->kind == LOCK_RESULT || lock->kind == LOCK_SIGNAL || lock->kind == LOCK_INIT)
		return "Add a timeout to that work and to the waits for it.";
	if (holder->state == ACTOR_IDLE)
		return "Release the lock in a finally block, and before waiting for work.";
	if (holder->state == ACTOR_RUNNING)
		return "Look for a long or endless loop there, and move slow work out of the lock.";
	if (lock->kind == LOCK_CONNECTIONS)
		return "Return the connection before slow work, and give that work a timeout.";
	return "Do not sleep, block or do I/O while holding the lock, and give that call a timeout.";
}

static void say_holder(struct speech *s, const struct lock *lock)
{
	static const char *const roles[] = {
		[LOCK_INIT] = "run",	     [LOCK_ROOM] = "emptied",
		[LOCK_RESULT] = "run",	     [LOCK_SIGNAL] = "to be signalled",
		[LOCK_THREADS] = "occupied",
	};

	say(s, "%s is %s%s by ", lock == s->hang->lock ? "It" : "That", lock->inferred ? "probably " : "",
	    lock->shared ? "held for reading" : roles[lock->kind] ?: "held");
	if (lock->holders.len > 1) {
		say_count(s, &lock->holders, "");
		say(s, ", such as one in ");
	}
	say_site(s, lock->next);
	say(s, ", which ");
	say_activity(s, lock->next);
	end_line(s);
}

/* Where to look for the release that is missing. */
static void say_takers(struct speech *s, struct lock *lock)
{
	u32 count = 0;

	read_lock_code(s->waits, lock);
	for (size_t i = 0; lock->code && i < lock->code->uses.sites.len && count < MAX_HOLDERS;
	     i++) {
		const struct site *site = &lock->code->uses.sites.items[i];

		if (!site->callee || !name_has_prefix(site->callee, s->waits->library->takers))
			continue;
		say(s, count++ ? ", " : ". It is taken in ");
		say_method(s, (struct place){ site->method, site->file, site->line },
			   site->in_lambda, true);
	}
}

/* Returns the fix. */
static const char *say_chain(struct speech *s, struct lock *first)
{
	struct lock *lock = first;
	const char *fix = NULL;

	for (u32 i = 0; lock && i < MAX_HOLDERS; i++, lock = lock->next->awaits) {
		if (lock_is_abandoned(lock)) {
			say(s, "Its %s %s without releasing it", lock->shared ? "reader" : "owner",
			    lock->next ? "thread went back to its pool" : "thread has ended");
			say_takers(s, lock);
			end_line(s);
			return "Release the lock in a finally block, on the thread that took it.";
		}
		if (lock->holding == HELD_BY_NONE || (i && lock == first))
			break;
		if (!lock->next) {
			const char *own = say_no_holder(s, lock);

			return lock->kind == LOCK_GATE || lock->kind == LOCK_ROOM ? own : fix ?: own;
		}
		if (lock->next->kind == ACTOR_QUEUED) {
			say(s, "Its work is queued on ");
			add_lock_title(&s->line, lock->next->awaits);
			end_line(s);
			break;
		}
		say_holder(s, lock);
		if (lock->kind == LOCK_MUTEX && lock->next->state == ACTOR_IDLE) {
			say(s, "A release may have been skipped");
			say_takers(s, lock);
			end_line(s);
		}
		fix = fix ?: holder_fix(lock, lock->next);
	}
	return fix ?: "Give the wait a timeout.";
}

/* Mention waiters on another line, such as the one writer that all the readers queue behind. */
static void say_others(struct speech *s, const struct actor *usual)
{
	struct actor_vec rest = {};
	size_t count;

	vec_for_each(actor, &s->hang->actors)
		if ((*actor)->site && actor_place_key(*actor) != actor_place_key(usual))
			vec_push(&rest, *actor);
	usual = commonest_actor(&rest, &count);
	if (usual) {
		say(s, "%s of them %s in ", format_count(count).text, count == 1 ? "is" : "are");
		say_site(s, usual);
		if (usual->awaits && usual->awaits->shared)
			say_how(s, usual);
		end_line(s);
	}
	vec_free(&rest);
}

static void describe_wait(struct speech *s)
{
	struct hang *hang = s->hang;
	size_t count;
	const struct actor *usual = commonest_actor(&hang->actors, &count);
	bool mixed = count < hang->actors.len;

	say_lead(s);
	say_count(s, &hang->actors, "");
	if (mixed)
		say(s, ", %s of them", format_count(count).text);
	say(s, " in ");
	say_site(s, usual);
	say(s, "%s%s wait%s", mixed ? "," : "",
	    hang->actors.len > hang->lock->waiters.len ? " each" : "",
	    verb_ending(hang->actors.len));
	say_how(s, usual);
	say(s, " for ");
	if (!usual->awaits) {
		say(s, "I/O");
		end_line(s);
		hang->fix = "Check the peer that they wait for, and give that call a timeout.";
		return;
	}
	say_awaited(s, hang->lock);
	end_line(s);
	say_others(s, usual);
	hang->fix = say_chain(s, hang->lock);
}

/* Pools. */

static void describe_starvation(struct speech *s)
{
	struct hang *hang = s->hang;
	const struct pool *pool = hang->lock->pool;
	size_t count;
	const struct actor *usual = commonest_actor(&hang->actors, &count);
	bool on_task = usual->awaits && usual->awaits->kind == LOCK_RESULT;

	say_lead(s);
	say_pool(s, pool, hang->actors.len);
	say(s, " %s blocked", pool->threads.len == 1 ? "is" : "are");
	say_queued(s, pool);
	end_line(s);
	if (hang->actors.len > 1)
		say(s, "In %s of them, ",
		    count < hang->actors.len ? format_count(count).text : "each");
	say_site(s, usual);
	say(s, " ");
	say_activity(s, usual);
	end_line(s);
	if (usual->awaits && usual->awaits->holding != HELD_BY_NONE &&
	    !(on_task && pool->completes))
		say_chain(s, usual->awaits);
	if (pool->fix)
		hang->fix = pool->fix;
	else if (on_task && pool->completes)
		hang->fix = "Await the task instead of blocking on it (sync over async), and make "
			    "the callers async too.";
	else if (pool->is_loop)
		hang->fix = "Never block an event loop: hand that call to another pool.";
	else
		hang->fix =
			"Give that call a timeout, and keep blocking work on a pool of its own.";
}

static void say_extent(struct speech *s)
{
	const struct hang *hang = s->hang;

	if (hang->repeats) {
		say(s, "The same happens %s more time%s", format_count(hang->repeats).text,
		    hang->repeats == 1 ? "" : "s");
		end_line(s);
	} else if (hang->victims.len && hang->cycle) {
		say_count(s, &hang->victims, "more ");
		say(s, " wait%s because of this", verb_ending(hang->victims.len));
		end_line(s);
	}
	if (hang->filled && hang->filled->lock != hang->lock) {
		say(s, "The waits occupy ");
		say_pool(s, hang->filled, hang->filled->threads.len - hang->filled->nr_idle);
		say(s, " (%s)",
		    hang->filled->is_loop ? "an event loop" : "an exhausted thread pool");
		say_queued(s, hang->filled);
		end_line(s);
	}
}

void describe_hang(struct waits *waits, struct hang *hang)
{
	struct speech speech = { waits, hang };

	if (hang->cycle)
		describe_deadlock(&speech, hang->cycle);
	else if (hang->lock->pool)
		describe_starvation(&speech);
	else
		describe_wait(&speech);
	say_extent(&speech);
	if (hang->filled && hang->filled->fix && !hang->cycle)
		hang->fix = hang->filled->fix;
}
