/* `locks`: who holds which lock, and who waits. */
#include "plugins/commands/threads/any_target.h"
#include "plugins/commands/threads/frames.h"
#include "plugins/commands/threads/show_hangs.h"

#define LOCKS_FOR_PEOPLE 20
#define POOLS_FOR_PEOPLE 10
/* Of one lock: holders, and places at which its waiters are. */
#define LINES_FOR_PEOPLE 4
#define IDS_FOR_PEOPLE	 6

static const char *const kind_names[] = {
	[LOCK_MUTEX] = "lock",	     [LOCK_INIT] = "initializer", [LOCK_GATE] = "semaphore",
	[LOCK_CONNECTIONS] = "pool", [LOCK_ROOM] = "queue",	  [LOCK_RESULT] = "result",
	[LOCK_SIGNAL] = "signal",    [LOCK_THREADS] = "threads",
};

static const char *const holding_names[] = {
	[HELD_UNKNOWN] = "unknown", [HELD_BY_NONE] = "free",	   [HELD_BY_ALL] = "held",
	[HELD_BY_ANY] = "held",	    [HELD_BY_ENDED] = "abandoned",
};

/* A call that awaits its own task, or a library's idle thread, is not what the user asks about. */
static bool is_listed(const struct lock *lock)
{
	if (lock->kind == LOCK_THREADS)
		return lock->hang && lock->hang->cycle;
	if (lock->kind == LOCK_MUTEX)
		return lock->waiters.len || lock->holders.len || lock->holding == HELD_BY_ENDED;
	if (lock->kind == LOCK_RESULT && lock->waiters.len == 1 && !lock->hang)
		return lock->waiters.items[0]->thread && lock->waiters.items[0]->site;
	return lock->waiters.len && (lock->kind != LOCK_SIGNAL || lock->waiters.items[0]->site);
}

static void add_where(struct strbuf *out, struct waits *waits, const struct actor *actor)
{
	const struct place *place = actor->site ?: actor->nr_places ? actor->places : NULL;

	if (!place)
		return;
	strbuf_puts(out, " in ");
	format_place(out, waits->target,
		     &(struct place){ place_method(waits, place), place->file, place->line }, 0);
}

static void say_holder(struct doc *doc, struct waits *waits, const struct lock *lock,
		       const struct actor *holder)
{
	struct strbuf line = {};

	if (holder->thread)
		format_thread(&line, holder->thread);
	else
		strbuf_printf(&line, "%s 0x%" PRIx64,
			      holder->kind == ACTOR_QUEUED ? "queued work" : "task",
			      holder->address);
	add_where(&line, waits, holder);
	strbuf_puts(&line, ", which ");
	add_activity(&line, holder);
	doc_say(doc, DOC_PLAIN, "%s%s by %s", lock->inferred ? "Probably held" : "Held",
		lock->shared ? " for reading" : "", strbuf_text(&line));
	strbuf_free(&line);
}

/* Say those of @rest that wait at the commonest place, and take them out. */
static void say_waiters(struct doc *doc, struct waits *waits, struct actor_vec *rest)
{
	size_t count, kept = 0, ids = 0;
	const struct actor *usual = commonest_actor(rest, &count);
	struct strbuf line = {};

	add_where(&line, waits, usual);
	vec_for_each(waiter, rest) {
		if (actor_place_key(*waiter) != actor_place_key(usual))
			rest->items[kept++] = *waiter;
		else if ((*waiter)->thread && ids++ < IDS_FOR_PEOPLE)
			strbuf_printf(&line, "%s%u", ids > 1 ? ", " : ": thread ",
				      (*waiter)->thread->tid);
	}
	doc_say(doc, DOC_PLAIN, "%s waiting%s%s", format_count(rest->len - kept).text,
		strbuf_text(&line), ids > IDS_FOR_PEOPLE ? ", ..." : "");
	rest->len = kept;
	strbuf_free(&line);
}

static void say_lock(struct doc *doc, struct waits *waits, const struct lock *lock)
{
	struct actor_vec rest = {};

	for (size_t i = 0; i < MIN(lock->holders.len, LINES_FOR_PEOPLE); i++)
		say_holder(doc, waits, lock, lock->holders.items[i]);
	if (lock->holders.len > LINES_FOR_PEOPLE)
		doc_say(doc, DOC_FAINT, "and by %s more",
			format_count(lock->holders.len - LINES_FOR_PEOPLE).text);
	if (lock->holding == HELD_BY_ENDED)
		doc_say(doc, DOC_PLAIN, "Held by a thread that has ended");
	else if (!lock->holders.len && lock->kind == LOCK_MUTEX)
		doc_say(doc, DOC_PLAIN,
			lock->holding == HELD_BY_NONE ? "Just released" : "Owner unknown");
	vec_for_each(waiter, &lock->waiters)
		vec_push(&rest, *waiter);
	for (u32 i = 0; rest.len && i < LINES_FOR_PEOPLE; i++)
		say_waiters(doc, waits, &rest);
	if (rest.len)
		doc_say(doc, DOC_FAINT, "%s waiting elsewhere", format_count(rest.len).text);
	vec_free(&rest);
}

static void show_lock(struct doc *doc, struct waits *waits, const struct lock *lock)
{
	const struct actor *owner = lock->shared ? NULL : lock_owner(lock);
	struct strbuf title = {};

	add_lock_title(&title, lock);
	title.items[0] = title.items[0] == 't' ? 'T' : 'A';
	if (lock->address)
		strbuf_printf(&title, ", at 0x%" PRIx64, lock->address);
	doc_section(doc, NULL, strbuf_text(&title));
	doc_field(doc, "address", NULL, doc_if(lock->address, doc_address(lock->address)));
	doc_field(doc, "kind", NULL,
		  doc_text(lock->is_monitor && lock->kind == LOCK_MUTEX ? "monitor"
									: kind_names[lock->kind]));
	doc_field(doc, "type", NULL, doc_text(lock->type));
	doc_field(doc, "name", NULL, doc_text(lock->name));
	doc_field(doc, "state", NULL, doc_text(holding_names[lock->holding]));
	doc_field(doc, "owner", NULL, owner ? actor_id(owner) : doc_null());
	show_actor_ids(doc, "holders", &lock->holders);
	doc_field(doc, "inferred", NULL, doc_bool(lock->inferred));
	show_actor_ids(doc, "waiters", &lock->waiters);
	say_lock(doc, waits, lock);
	doc_close(doc);
	strbuf_free(&title);
}

static void show_locks(struct doc *doc, struct waits *waits, const struct lock_vec *locks)
{
	u64 shown = MIN(doc_limit(doc, LOCKS_FOR_PEOPLE), locks->len);

	doc_list(doc, "locks", NULL);
	for (u64 i = 0; i < shown && !doc_stopped(doc); i++)
		show_lock(doc, waits, locks->items[i]);
	doc_close(doc);
	doc_omitted(doc, locks->len - shown);
	if (!locks->len && waits->nr_unread)
		doc_say(doc, DOC_PLAIN, UNREAD_WAITS);
	else if (!locks->len)
		doc_say(doc, DOC_PLAIN, "No held or awaited locks were found.");
}

static void show_deadlocks(struct doc *doc, const struct hangs *hangs)
{
	doc_open(doc, &(struct doc_block){ DOC_LIST, "deadlocks", NULL, DOC_FOR_PROGRAMS });
	vec_for_each(cycle, &hangs->cycles) {
		if (!cycle->sure)
			continue;
		doc_section(doc, NULL, NULL);
		show_actor_ids(doc, "threads", &cycle->actors);
		doc_list(doc, "locks", NULL);
		vec_for_each(lock, &cycle->locks)
			doc_field(doc, "locks", NULL, doc_address((*lock)->address));
		doc_close(doc);
		doc_close(doc);
	}
	doc_close(doc);
}

static void show_pools(struct doc *doc, const struct waits *waits)
{
	static const struct doc_column columns[] = {
		{ "threads", "Threads" },
		{ "idle", "Idle" },
		{ "max", "Limit" },
		{ "queued", "Queued" },
		{ "address" },
		{ "type" },
		{ "name" },
		{ NULL, "Pool" },
	};
	u64 shown = MIN(doc_limit(doc, POOLS_FOR_PEOPLE), waits->pools.len);

	doc_open(doc,
		 &(struct doc_block){ DOC_TABLE, "pools", "Thread pools",
				      shown ? 0 : DOC_FOR_PROGRAMS, columns, ARRAY_SIZE(columns) });
	for (u64 i = 0; i < shown; i++) {
		const struct pool *pool = waits->pools.items[i];

		doc_row(doc, doc_count(pool->threads.len), doc_count(pool->nr_idle),
			doc_if(pool->max_threads, doc_count(pool->max_threads)),
			doc_if(pool->queued >= 0, doc_count(pool->queued)),
			doc_address(pool->address), doc_text(pool->name),
			doc_text(pool->lock->name), doc_text(pool->lock->name ?: pool->name));
	}
	doc_close(doc);
	doc_omitted(doc, waits->pools.len - shown);
}

static int locks_run(struct request *request, struct doc *doc, struct error *err)
{
	struct lock_vec listed = {};
	struct target *target;
	struct waits waits;
	struct hangs hangs;
	struct heap *heap;
	int ret = request_any_target(request, doc, &target, &heap, err);

	if (ret)
		return ret;
	waits_read(&waits, target, heap, WAITS_ALL_LOCKS);
	if (heap) {
		heap_rely_on(heap, LACKS_OBJECTS);
		doc->incomplete |= !waits.has_roots;
		if (!waits.has_roots)
			doc_warn(
				doc,
				"the heap's references cannot be followed, so some locks and all names are missing");
	}
	warn_of_unread_waits(doc, &waits);
	waits_name_locks(&waits);
	find_hangs(&waits, &hangs);
	vec_for_each(lock, &waits.locks)
		if (is_listed(*lock))
			vec_push(&listed, *lock);
	sort_by_waiters(&listed);
	show_hangs(doc, &hangs, 0);
	show_deadlocks(doc, &hangs);
	show_locks(doc, &waits, &listed);
	show_pools(doc, &waits);
	vec_free(&listed);
	hangs_free(&hangs);
	waits_free(&waits);
	return 0;
}

static const struct command_ops locks_command = {
	.name = "locks",
	.summary = "Who holds which lock, and who waits?",
	.help = "Explains each deadlock or other hang. Then lists each lock that is held or\n"
		"waited for, with the field that refers to it, its owner and its waiters. Thread\n"
		"pools are listed with their queues. It works on a core of any program that uses\n"
		"pthread mutexes.\n",
	.run = locks_run,
};
REGISTER_COMMAND(locks_command);
