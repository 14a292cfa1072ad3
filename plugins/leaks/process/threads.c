/*
 * Hundreds of similar threads. Their stacks are outside the heap, so this is reported at any size.
 * One bounded pool is not a leak, however large. Many pools are, and so are threads that each have
 * their own object which the program no longer refers to.
 */
#include "inspector/stats/ledger.h"
#include "plugins/leaks/process/holders.h"
#include "plugins/leaks/process/likely_sites.h"
#include "plugins/leaks/process/thread_kinds.h"

#define MANY_THREADS 200
/* It takes this many where they may be a server's connections, or were started with the program. */
#define CROWD_THREADS 400
/* Or this many that take work from one queue, as those of a pool do. */
#define HUGE_POOL 1000
/* A service may well have a few dozen pools, one for each thing that it calls. */
#define MANY_POOLS 50
#define SURE_POOLS 100
/* A pool with a limit this high counts as unbounded. */
#define NO_LIMIT 10000
/* An object is a thread's own, or its pool's, if at most one thread in this many holds it. */
#define OWN_SHARE 20
/* How far behind a thread's own objects a collection of the program's may point. */
#define OWN_DEPTH 4

/* Threads that run the same function. */
struct crowd {
	const char *entry;
	const struct thread_kind *kind; /* or NULL */
	struct actor_vec actors;
};

/* An object that some of them hold. */
struct hold_count {
	u64 pos;
	u32 first_tid, last_tid, nr_threads;
	bool in_wait; /* by a library's frame within the program's innermost one */
	struct type *type;
};

struct inquest {
	struct suspect *suspect;
	struct heap *heap;
	struct waits *waits;
	const struct crowd *crowd;
	u64 count;

	struct hashmap tids; /* to the actor */
	VEC(struct hold_count) held;
	struct piece_vec own;
	struct type *owner; /* of the object that each thread, or each pool of them, has; or NULL */
	u64 nr_owners;
	const char *site; /* the program's method that most of them are in, or NULL */
	struct holder holder;
};

static void note_hold(struct inquest *q, struct hashmap *index, const struct hold *hold)
{
	const struct root *root = &q->heap->roots.list.items[hold->root];
	const struct actor *actor = root->tid ? hashmap_pointer(&q->tids, root->tid) : NULL;
	struct object object;
	struct hold_count *held;
	size_t i;

	if (!actor || hold->flags & HOLD_WEAK)
		return;
	i = hashmap_index(index, hold->pos, q->held.len);
	if (i >= q->held.len) {
		object_load(q->heap, hold->pos, &object);
		vec_push(&q->held,
			 (struct hold_count){ hold->pos, root->tid, .type = object.type });
	}
	held = &q->held.items[i];
	/* A thread's stack roots come together, so this counts it once or, with its statics, twice. */
	held->nr_threads += held->last_tid != root->tid;
	held->last_tid = root->tid;
	held->in_wait |= root->frame && actor->site &&
			 root->frame < actor->frames[actor->site - actor->places];
}

static void list_held(struct inquest *q)
{
	struct hashmap index = {};

	vec_for_each(actor, &q->crowd->actors)
		*hashmap_pointer_slot(&q->tids, (*actor)->thread->tid) = *actor;
	vec_for_each(hold, &q->heap->roots.holds)
		note_hold(q, &index, hold);
	vec_for_each(held, &q->held)
		if (held->nr_threads <= q->count / OWN_SHARE)
			vec_push(&q->own, (struct piece){ held->pos, held->first_tid });
	hashmap_free(&index);
}

/* The key that has the highest value, or NULL. */
static const struct strmap_entry *most_common(const struct strmap *counts)
{
	const struct strmap_entry *most = NULL;

	vec_for_each(entry, &counts->entries)
		if (!most || entry->value > most->value)
			most = entry;
	return most;
}

static void find_common_site(struct inquest *q)
{
	const struct strmap_entry *most;
	struct strmap sites = {};

	vec_for_each(actor, &q->crowd->actors)
		if ((*actor)->site)
			strmap_add(&sites, (*actor)->site->function)->value++;
	most = most_common(&sites);
	if (most && most->value > q->count / 4 * 3)
		q->site = suspect_text(q->suspect, "%s", most->key);
	strmap_free(&sites);
}

static u64 count_in_state(const struct inquest *q, enum actor_state state)
{
	u64 count = 0;

	vec_for_each(actor, &q->crowd->actors)
		count += (*actor)->state == state;
	return count;
}

/* An hprof file has no system calls, but its frames tell. */
static bool wait_for_io(const struct inquest *q)
{
	u64 count = 0;

	vec_for_each(each, &q->crowd->actors) {
		const struct actor *actor = *each;
		bool io = actor->state == ACTOR_IO;

		for (u32 i = 0; i < actor->nr_places && &actor->places[i] != actor->site; i++)
			io |= strstr(actor->places[i].function ?: "", "Socket") != NULL;
		count += io;
	}
	return count > q->count / 2;
}

static bool is_source_of_work(struct heap *heap, struct type *type)
{
	static const char *const words[] = { "Queue",	"Deque",     "BlockingCollection",
					     "Channel", "Semaphore", "ServerSocket" };
	const char *name = type_name(heap, type);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strstr(name, words[i]) && !strstr(name, "QueuedSynchronizer"))
			return true;
	return type_is_programs(heap, type) || name_matches(name, "java.lang.Object") ||
	       name_matches(name, "java.util.LinkedList") ||
	       name_matches(name, "java.util.ArrayList");
}

/* Do they all wait on one queue, monitor or condition variable? */
static bool share_work(struct inquest *q)
{
	struct hashmap futexes = {};
	bool shared = false;

	vec_for_each(held, &q->held)
		shared |= held->in_wait && held->nr_threads > q->count / 2 &&
			  is_source_of_work(q->heap, held->type);
	/* The waiters of a condition variable are in two groups, on neighbouring words. */
	vec_for_each(actor, &q->crowd->actors)
		shared |= (*actor)->futex &&
			  ++*hashmap_slot(&futexes, (*actor)->futex >> 1) > q->count / 4;
	hashmap_free(&futexes);
	return shared;
}

/* Prefer the class whose method the threads run. A closure is no use as an owner. */
static u32 rank_as_owner(struct inquest *q, struct type *type)
{
	const char *name = type_name(q->heap, type);

	if (type->elem_size || strstr(name, "$$Lambda") || strstr(name, "+<"))
		return 0;
	if (starts_with(q->crowd->entry, name) || starts_with(q->site ?: "", name))
		return 2;
	return type_is_programs(q->heap, type);
}

static void find_owner(struct inquest *q)
{
	struct hashmap counts = {};
	u32 best = 0;

	vec_for_each(held, &q->held)
		*hashmap_slot(&counts, held->type->id) += held->nr_threads <= q->count / OWN_SHARE;
	vec_for_each(held, &q->held) {
		u64 *count = hashmap_slot(&counts, held->type->id);
		u32 rank = *count >= MANY_POOLS ? rank_as_owner(q, held->type) : 0;

		if (rank > best) {
			best = rank;
			q->owner = held->type;
			q->nr_owners = MIN(*count, q->count);
		}
		*count = 0;
	}
	hashmap_free(&counts);
}

/* Returns whether a pool has no limit. */
static bool count_pools(struct inquest *q)
{
	const struct thread_kind *kind = q->crowd->kind;
	struct u32_vec nodes = {};
	bool unlimited = false;

	vec_for_each(held, &q->held) {
		struct object pool;
		s64 limit;

		if (!type_is(q->heap, held->type, kind->pool))
			continue;
		q->owner = q->owner ?: held->type;
		q->nr_owners++;
		object_load(q->heap, held->pos, &pool);
		unlimited |= kind->limit && held->nr_threads > q->count / 2 &&
			     object_get_number(q->heap, &pool, kind->limit, &limit) &&
			     limit >= NO_LIMIT;
	}
	if (kind->unheld) {
		suspect_find_nodes(q->suspect, kind->pool, &nodes);
		q->owner = nodes.len ? node_type(q->heap->analysis.graph, nodes.items[0]) : NULL;
		q->nr_owners = MIN(nodes.len, q->count);
	}
	vec_free(&nodes);
	return unlimited;
}

/* The name of a type of the program's that lies behind the threads' own objects, such as a task. */
static const char *nearest_own_class(struct inquest *q)
{
	const struct graph *graph = q->heap->analysis.graph;
	const struct group_tree *tree = q->suspect->tree;

	if (q->holder.exists == YES && type_is_programs(q->heap, q->holder.member))
		return type_name(q->heap, q->holder.member);
	for (u32 group = 1; q->owner && group < tree->nr_groups; group++) {
		const struct path_group *below = &tree->groups[group];
		u32 node = below->first_node;

		if (!below->type || below->count < q->nr_owners / 2 ||
		    !type_is_programs(q->heap, below->type))
			continue;
		for (u32 up = 0; up < 2 * OWN_DEPTH && node_is_object(graph, node);
		     up++, node = graph->parent[node])
			if (node_type(graph, node) == q->owner)
				return type_name(q->heap, below->type);
	}
	return NULL;
}

static void add_sites(struct inquest *q, const struct adder *makers, const char *near,
		      const char *class)
{
	struct uses calls = {};

	find_calls(q->heap, makers, &calls);
	/* A call names the class that it is made on, which may be a subclass of Thread. */
	if (class && makers == thread_starters)
		find_calls(q->heap, (struct adder[MAX_ADDERS]){ { class, "start" } }, &calls);
	suspect_add_likeliest(q->suspect, &calls, near, class);
	uses_free(&calls);
}

static bool all_run_once(struct heap *heap, const struct site *sites, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!site_runs_once(heap, &sites[i], ONCE_IN_MAIN))
			return false;
	return count;
}

/* Where each object starts its own thread, what matters is where those objects are made. */
static bool started_once(struct inquest *q)
{
	const struct suspect *suspect = q->suspect;
	const char *owner = q->owner ? type_name(q->heap, q->owner) : NULL;
	struct uses makers;
	bool once;

	if (q->holder.exists == YES && type_is_programs(q->heap, q->holder.member))
		owner = type_name(q->heap, q->holder.member);
	if (!owner || !suspect->sites.len || !starts_with(suspect->sites.items[0].method, owner))
		return all_run_once(q->heap, suspect->sites.items, suspect->sites.len);
	code_calls_of(q->heap, owner, NULL, &makers);
	once = all_run_once(q->heap, makers.sites.items, makers.sites.len);
	uses_free(&makers);
	return once;
}

static void tell_holder(struct inquest *q, const char *noun)
{
	struct suspect *suspect = q->suspect;
	const struct holder *holder = &q->holder;

	if (holder->exists == YES)
		suspect_add_evidence(
			suspect,
			suspect_text(suspect, "%s holds them through %s%s.", holder->name,
				     type_name(q->heap, holder->member),
				     holder->never_shrinks ? ", and nothing removes from it" : ""));
	else if (holder->exists == NO && noun)
		suspect_add_evidence(
			suspect,
			suspect_text(
				suspect,
				"No collection in the program holds these %s objects; their own threads keep them alive.",
				noun));
}

/* "a lambda in Shop.Poller.Start" for "Shop.Poller+<>c.<Start>b__0" or "Shop.Poller.lambda$start$0". */
static const char *written_name(struct suspect *suspect, const char *function)
{
	const char *java = strstr(function, ".lambda$"), *dotnet = strstr(function, ".<");
	const char *closure = strstr(function, "+<>c"), *method;

	if (java)
		method = java + strlen(".lambda$");
	else if (dotnet && strstr(dotnet, ">b__"))
		method = dotnet + strlen(".<");
	else
		return function;
	return suspect_text(suspect, "a lambda in %.*s.%.*s", (int)((java ?: closure ?: dotnet) - function), function,
			    (int)strcspn(method, "$>"), method);
}

/* What to call the threads' wait, as a clause. */
static const char *wait_clause(struct inquest *q)
{
	if (!q->site || !strcmp(q->site, q->crowd->entry))
		return "";
	return suspect_text(q->suspect, ", and are in %s", written_name(q->suspect, q->site));
}

static enum confidence judge_pools(struct inquest *q)
{
	const struct thread_kind *kind = q->crowd->kind;
	struct suspect *suspect = q->suspect;
	const char *noun = kind->noun ?: type_name(q->heap, q->owner);

	q->holder = suspect_trace_holder(suspect, &q->own, OWN_DEPTH, q->nr_owners / 2);
	add_sites(q, kind->makers, q->site, nearest_own_class(q));
	if (q->holder.exists == YES && !q->holder.only_grows && started_once(q) &&
	    q->count < CROWD_THREADS)
		return UNJUDGED;
	suspect->what = suspect_text(suspect, "%s threads belong to %s %s that %s%s",
				     format_count(q->count).text, format_count(q->nr_owners).text,
				     noun, kind->state, wait_clause(q));
	suspect->fix = kind->fix;
	tell_holder(q, noun);
	return q->nr_owners >= SURE_POOLS || q->holder.exists == NO ? LIKELY : UNDECIDED;
}

static enum confidence judge_unlimited_pool(struct inquest *q)
{
	struct suspect *suspect = q->suspect;
	bool may_end = wait_for_io(q) || count_in_state(q, ACTOR_RUNNING) > q->count / 2;

	/* Idle threads of such a pool end by themselves. */
	if (!q->site || (may_end && q->count < CROWD_THREADS))
		return UNJUDGED;
	suspect->what = suspect_text(suspect, "%s threads of a %s without a limit are in %s",
				     format_count(q->count).text, type_name(q->heap, q->owner),
				     written_name(suspect, q->site));
	suspect_add_evidence(
		suspect, "The pool starts a thread for each task, and these tasks have not ended.");
	suspect->fix =
		"Make the tasks end, with a time-out or by cancelling them, and limit the pool.";
	return may_end || q->count < CROWD_THREADS ? UNDECIDED : LIKELY;
}

static enum confidence weigh_plain(struct inquest *q, bool shared, bool io)
{
	bool crowded = q->count >= CROWD_THREADS;

	if (shared || io || count_in_state(q, ACTOR_BLOCKED) > q->count / 2)
		return crowded ? UNDECIDED : UNJUDGED;
	if (q->holder.only_grows)
		return LIKELY;
	if (!q->suspect->sites.len)
		return crowded ? LIKELY : UNDECIDED;
	if (!started_once(q))
		return LIKELY;
	if (q->owner && q->holder.exists == NO)
		return crowded ? LIKELY : UNDECIDED;
	return crowded ? UNDECIDED : UNJUDGED;
}

static bool looks_like_pool(const char *function)
{
	return strstr(function, "Pool") || strstr(function, "Executor") ||
	       strstr(function, "Scheduler") || strstr(function, "Dispatcher");
}

static bool is_own_entry(const struct inquest *q)
{
	const struct actor *first = q->crowd->actors.items[0];

	for (u32 i = 0; i < first->nr_places; i++)
		if (!strcmp(first->places[i].function ?: "", q->crowd->entry))
			return method_is_programs(q->heap, &first->places[i]);
	return false;
}

static enum confidence judge_plain(struct inquest *q)
{
	const char *entry = q->crowd->entry, *owner = NULL;
	const struct actor *first = q->crowd->actors.items[0];
	bool own = is_own_entry(q);
	bool shared = share_work(q) || (!own && looks_like_pool(entry)), io = wait_for_io(q);
	struct suspect *suspect = q->suspect;

	if (shared && q->count < HUGE_POOL)
		return UNJUDGED;
	find_owner(q);
	if (q->owner)
		owner = type_name(q->heap, q->owner);
	if (first->nr_places)
		q->holder = suspect_trace_holder(suspect, &q->own, OWN_DEPTH,
						 (q->nr_owners ?: q->count) / 2);
	if (own)
		add_sites(q, thread_starters, entry, owner);
	suspect->what = suspect_text(suspect, "%s threads run %s%s", format_count(q->count).text,
				     written_name(suspect, entry), wait_clause(q));
	tell_holder(q, owner);
	if (shared || io)
		suspect_add_evidence(
			suspect,
			shared ? "They all wait for the same thing, so they may be a pool."
			       : "They wait for I/O, so each may serve a connection that is in use.");
	suspect->fix =
		owner ? suspect_text(
				suspect,
				"Share one %s, or close each when it is no longer needed, so that its thread ends.",
				owner)
		      : "End each thread when its work is done, or use a pool with a limit.";
	return weigh_plain(q, shared, io);
}

static enum confidence judge(struct inquest *q)
{
	bool unlimited;

	list_held(q);
	find_common_site(q);
	if (!q->crowd->kind)
		return judge_plain(q);
	unlimited = count_pools(q);
	if (q->nr_owners >= MANY_POOLS)
		return judge_pools(q);
	return unlimited ? judge_unlimited_pool(q) : UNJUDGED;
}

static void measure(struct inquest *q)
{
	struct suspect *suspect = q->suspect;
	struct target *target = q->heap->target;
	u64 stacks = ledger_stacks_of(target, &q->tids);

	suspect->count = q->count;
	suspect->type = q->owner ? type_name(q->heap, q->owner) : NULL;
	suspect->owner = suspect->owner ?: suspect_text(suspect, "threads of %s", q->crowd->entry);
	suspect->native = stacks;
	suspect->lead = "Many threads, but one dump cannot tell if they leak";
	suspect->command = "stacks";
	if (stacks)
		suspect_add_evidence(suspect,
				     suspect_text(suspect, "Their stacks take %s%s.",
						  resident_is_measured(target) ? "" : "about ",
						  format_bytes(stacks).text));
}

static bool examine(struct suspect *suspect, struct waits *waits, const struct crowd *crowd)
{
	struct inquest q = { suspect, suspect->heap, waits, crowd, crowd->actors.len };

	suspect->confidence = judge(&q);
	if (suspect->confidence)
		measure(&q);
	else
		suspect_start_over(suspect);
	hashmap_free(&q.tids);
	vec_free(&q.held);
	vec_free(&q.own);
	return suspect->confidence;
}

static int largest_first(const void *left, const void *right)
{
	const struct crowd *a = left, *b = right;

	return COMPARE(b->actors.len, a->actors.len) ?: strcmp(a->entry, b->entry);
}

static bool find_threads(struct suspect *suspect)
{
	struct target *target = suspect->heap->target;
	VEC(struct crowd) crowds = {};
	struct strmap entries = {};
	struct waits waits;
	bool found = false;

	if (target->threads.len < MANY_THREADS)
		return false;
	waits_read(&waits, target, suspect->heap, 0);
	for (size_t i = 0; i < target->threads.len; i++) {
		struct actor *actor = waits.actors.items[i];
		const struct thread_kind *kind = thread_kind_of(actor);
		const char *entry = kind ? kind->function : thread_entry(&waits, actor);
		u32 index;

		if (!entry || (kind && !kind->pool))
			continue;
		index = strmap_index(&entries, entry);
		if (index >= crowds.len)
			vec_push(&crowds, (struct crowd){ entry, kind });
		vec_push(&crowds.items[index].actors, actor);
	}
	vec_sort(&crowds, largest_first);
	vec_for_each(crowd, &crowds) {
		found = found ||
			(crowd->actors.len >= MANY_THREADS && examine(suspect, &waits, crowd));
		vec_free(&crowd->actors);
	}
	vec_free(&crowds);
	strmap_free(&entries);
	waits_free(&waits);
	return found;
}

static const struct leak_ops threads_leak = {
	.name = "threads",
	.rank = RANK_CAUSE,
	.find = find_threads,
};
REGISTER_LEAK(threads_leak);
