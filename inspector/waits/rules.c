#include "inspector/waits/judge.h"

#include "inspector/heap/type_names.h"

/* A pool with a higher limit has none in practice. */
#define MAX_CAPACITY 1000000

static void describe_function(struct waits *waits, const struct place *place,
			      struct function *function)
{
	const struct wait_library *library = waits->library;
	struct strbuf method = {};

	function->method = place->function;
	if (!library)
		return;
	library->add_method(&method, place->function, &function->in_lambda);
	function->own = method.len && method_is_programs(waits->heap, place);
	if (method.len)
		function->method = strbuf_keep(&method, &waits->arena);
	strbuf_free(&method);
	for (size_t i = 0; i < library->nr_rules && !function->rule; i++)
		if (name_matches(function->method, library->rules[i].method))
			function->rule = &library->rules[i];
}

const struct function *place_function(struct waits *waits, const struct place *place)
{
	static const struct function unknown = { "an unknown function" };
	void **slot;

	if (!place->function)
		return &unknown;
	slot = hashmap_pointer_slot(&waits->functions, pointer_key(place->function));
	if (!*slot) {
		*slot = arena_alloc(&waits->arena, sizeof(struct function));
		describe_function(waits, place, *slot);
	}
	return *slot;
}

const char *place_method(struct waits *waits, const struct place *place)
{
	return place_function(waits, place)->method;
}

const struct wait_rule *actor_rule(struct waits *waits, const struct actor *actor,
				   enum rule_role role, u32 *index)
{
	for (*index = actor->nr_places; (*index)--;) {
		const struct wait_rule *rule = place_function(waits, &actor->places[*index])->rule;

		if (rule && rule->role == role)
			return rule;
	}
	return NULL;
}

/*
 * An outer rule usually wins, but not over a wait for a mutex, and a pool that is in I/O is not
 * waiting for a connection.
 */
static bool overrides(const struct wait_rule *outer, const struct wait_rule *inner)
{
	if (!outer || outer->role >= RULE_SERVES)
		return false;
	if (!inner || outer->role == RULE_IDLE)
		return true;
	if (inner->role == RULE_WAITS)
		return inner->kind != LOCK_MUTEX;
	return outer->role != RULE_WAITS || inner->role <= RULE_IDLE;
}

static void measure_lock(struct heap *heap, struct lock *lock, const struct object *object)
{
	const struct wait_rule *rule = lock->rule;
	s64 capacity, size;

	if (!rule->capacity || !follow_number(heap, object, rule->capacity, &capacity))
		return;
	if (capacity > 0 && capacity <= MAX_CAPACITY)
		lock->capacity = capacity;
	else if (lock->kind == LOCK_CONNECTIONS)
		lock->holding = HELD_BY_NONE;
	if (rule->size && follow_number(heap, object, rule->size, &size) && size >= 0)
		lock->unopened = lock->capacity - MIN(lock->capacity, (u64)size);
}

static struct lock *find_lock(struct waits *waits, const struct actor *actor,
			      const struct wait_rule *rule, u32 index)
{
	u32 end = MAX(index + 1, site_index(actor));
	struct object object = { actor->blocker };
	struct lock *lock;

	if (!rule->object || !actor_find_object(waits, actor, 0, end, rule->object, &object))
		object = (struct object){ actor->blocker };
	if (object.address)
		lock = waits_lock(waits, object.address, rule->kind, rule->type);
	else
		lock = waits_unknown_lock(waits, actor, rule->kind, rule->type ?: rule->object);
	if (lock->rule)
		return lock;
	lock->rule = rule;
	lock->member = rule->member;
	lock->is_monitor |= rule->flags & RULE_MONITOR;
	if (object.type)
		measure_lock(waits->heap, lock, &object);
	return lock;
}

static void tell_time(struct waits *waits, const struct actor *actor, u32 period_ms)
{
	u64 deadline = waits->latest_ms + actor->left_ms;

	if (period_ms && actor->has_deadline && deadline > period_ms)
		waits->earliest_ms =
			MIN(waits->latest_ms, MAX(waits->earliest_ms, deadline - period_ms));
}

static void apply_rule(struct waits *waits, struct actor *actor, const struct wait_rule *rule,
		       u32 index)
{
	static const enum actor_state states[] = {
		[RULE_TAKES] = ACTOR_IDLE,
		[RULE_IDLE] = ACTOR_IDLE,
		[RULE_SLEEPS] = ACTOR_SLEEPING,
		[RULE_IO] = ACTOR_IO,
	};
	bool borrows = (rule->role == RULE_TAKES || (rule->flags & RULE_MAY_IDLE)) &&
		       actor_seems_to_borrow(waits, actor);
	struct lock *lock;

	actor->call = rule->call ?: place_method(waits, &actor->places[index]);
	if (rule->role > RULE_TAKES || (rule->role == RULE_TAKES && !borrows && !actor->serves)) {
		actor->state = states[rule->role];
		tell_time(waits, actor, rule->period_ms);
	} else if (actor->state == ACTOR_WAITING || actor->state == ACTOR_UNKNOWN) {
		lock = find_lock(waits, actor, rule, index);
		if (borrows && lock->kind == LOCK_SIGNAL)
			lock->kind = LOCK_CONNECTIONS;
		actor_await(actor, lock);
	}
}

static void classify(struct waits *waits, struct actor *actor)
{
	const struct wait_rule *chosen = NULL;
	u32 index = 0, end = site_index(actor);

	if (actor->state == ACTOR_RUNNING || actor->state == ACTOR_BLOCKED)
		return;
	for (u32 i = 0; i < end; i++) {
		const struct wait_rule *rule = place_function(waits, &actor->places[i])->rule;

		if (overrides(rule, chosen)) {
			chosen = rule;
			index = i;
		}
	}
	if (chosen)
		apply_rule(waits, actor, chosen, index);
	else if (end && actor->site)
		actor->call = place_method(waits, &actor->places[end - 1]);
}

void apply_rules(struct waits *waits)
{
	u32 index;

	vec_for_each(actor, &waits->actors) {
		(*actor)->serves = (*actor)->site && actor_rule(waits, *actor, RULE_SERVES, &index);
		classify(waits, *actor);
	}
}

static void hold_running(struct waits *waits, struct actor *actor)
{
	for (u32 i = 0; i < actor->nr_places; i++) {
		const struct wait_rule *rule = place_function(waits, &actor->places[i])->rule;
		struct object task;

		if (rule && rule->role == RULE_RUNS &&
		    actor_find_object(waits, actor, i, i + 1, rule->object, &task))
			hold_results(waits, actor, task.address);
	}
}

void link_results(struct waits *waits)
{
	bool wanted = false;

	vec_for_each(lock, &waits->locks) {
		if ((*lock)->kind != LOCK_RESULT || (*lock)->holding != HELD_UNKNOWN)
			continue;
		lock_add_holder(*lock, actor_at(waits, (*lock)->address));
		wanted |= (*lock)->address && !(*lock)->holders.len;
	}
	if (!wanted)
		return;
	hashmap_for_each(slot, &waits->by_address)
		if (((struct actor *)slot->pointer)->kind == ACTOR_TASK)
			hold_results(waits, slot->pointer, hashmap_key(slot));
	vec_for_each(actor, &waits->actors)
		if ((*actor)->kind == ACTOR_THREAD)
			hold_running(waits, *actor);
}
