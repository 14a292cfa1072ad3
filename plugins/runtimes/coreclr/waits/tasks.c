/* What each suspended async call awaits, and what becomes of the tasks that threads block on. */
#include "plugins/runtimes/coreclr/stack/task.h"
#include "plugins/runtimes/coreclr/waits/internal.h"

#define MAX_AWAITERS 16
#define MAX_WRAPPERS 8

#define CHANNELS THREADING "Channels."

/* What an awaited object says about the call. The first that matches counts. */
static const struct awaitable {
	const char *type;
	enum actor_state state;
} awaitables[] = {
	{ TASK "+DelayPromise", ACTOR_SLEEPING },
	{ THREADING "PeriodicTimer+State", ACTOR_SLEEPING },
	{ TASK, ACTOR_WAITING },
	{ CHANNELS "*", ACTOR_IDLE },
	{ "System.Net.*", ACTOR_IO },
	{ "System.IO.*", ACTOR_IO },
	{ "Microsoft.AspNetCore.Server.*", ACTOR_IO },
	{ "Microsoft.Win32.SafeHandles.*", ACTOR_IO },
};

/* Objects that keep lists of the operations that wait for them. */
static const struct waiter_list {
	const char *type, *first;
	const char *capacity;
	enum lock_kind kind;
} waiter_lists[] = {
	{ THREADING "SemaphoreSlim", "m_asyncHead", "m_maxCount", LOCK_GATE },
	{ CHANNELS "BoundedChannel", "_blockedWritersHead|_blockedWriters _array",
	  "_bufferedCapacity", LOCK_ROOM },
	{ CHANNELS "BoundedChannel", "_waitingWritersHead|_waitingWritersTail", "_bufferedCapacity",
	  LOCK_ROOM },
};

/* What is known of one type, as a box and as an awaited object. */
struct task_type {
	u32 count, offsets[MAX_AWAITERS]; /* of the references in its awaiters */
	bool is_task, is_wrapper, is_listed;
	enum actor_state state;
};

struct search {
	struct waits *waits;
	struct hashmap types;	/* by id */
	struct hashmap awaited; /* by actor: what a continuation of the runtime's awaits */
	struct hashmap listed;	/* by the address of an operation: its lock */
	bool lists_read[ARRAY_SIZE(waiter_lists)];
};

static void find_awaiters(struct heap *heap, struct type *type, struct task_type *found)
{
	for (const struct ref_run *run = type->refs; run < type->refs + type->nr_refs; run++) {
		for (u32 i = 0; i < run->count && found->count < MAX_AWAITERS; i++) {
			u32 offset = run->offset + i * sizeof(u64);

			if (strstr(type_edge(heap, type, offset).name ?: "", "<>u__"))
				found->offsets[found->count++] = offset;
		}
	}
}

static const struct task_type *task_type(struct search *search, struct type *type)
{
	void **slot = hashmap_pointer_slot(&search->types, type->id);
	struct heap *heap = search->waits->heap;
	struct task_type *found = *slot;

	if (found)
		return found;
	*slot = found = arena_alloc(&search->waits->arena, sizeof(*found));
	find_awaiters(heap, type, found);
	found->is_task = type_is(heap, type, TASK);
	found->is_wrapper = type_is(heap, type, TASK "+CancellationPromise");
	found->is_listed = type_is(heap, type, THREADING "SemaphoreSlim+TaskNode") ||
			   (type_is(heap, type, CHANNELS "*") &&
			    !strstr(type_name(heap, type), "ReadAsyncOperation"));
	for (size_t i = 0; i < ARRAY_SIZE(awaitables) && !found->state; i++)
		if (type_is(heap, type, awaitables[i].type))
			found->state = awaitables[i].state;
	return found;
}

/* A state machine clears each awaiter as it resumes, so only that of the present await is set. */
static bool find_awaited(struct search *search, const struct actor *actor, struct object *awaited)
{
	const u64 *known = hashmap_find(&search->awaited, pointer_key(actor));
	struct heap *heap = search->waits->heap;
	const struct task_type *type;
	struct object machine;
	u64 address;

	if (known)
		return object_at(heap, *known, awaited);
	if (actor->nr_places &&
	    starts_with(place_method(search->waits, actor->places), COMPILER "AsyncHelpers.Await"))
		return actor_find_object(search->waits, actor, 0, 1, TASK, awaited);
	if (!object_at(heap, actor->address, &machine))
		return false;
	if (!task_type(search, machine.type)->count)
		follow_object(heap, &machine, "StateMachine|", &machine);
	type = task_type(search, machine.type);
	for (u32 i = 0; i < type->count; i++)
		if (object_read(heap, &machine, type->offsets[i], FIELD_REF, &address) &&
		    object_at(heap, address, awaited))
			return true;
	return false;
}

/* From .NET 11 on: a record of what is awaited comes before the continuation of each method. */
static void list_continuations(struct search *search, const char *type)
{
	struct heap *heap = search->waits->heap;
	struct object record, next, other;
	struct u64_vec addresses = {};

	list_instances(heap, type, &addresses);
	vec_for_each(address, &addresses) {
		struct actor *actor;

		if (!object_at(heap, *address, &record) ||
		    !object_get_object(heap, &record, "Next", &next))
			continue;
		actor = actor_at(search->waits, next.address);
		if (actor && follow_object(heap, &record, "Task|Source", &other))
			*hashmap_slot(&search->awaited, pointer_key(actor)) = other.address;
	}
	vec_free(&addresses);
}

/* The task of those continuations has the list of them, which may begin with such a record. */
static void list_runtime_tasks(struct waits *waits)
{
	struct u64_vec addresses = {};
	struct object task, first;

	list_instances(waits->heap, COMPILER "AsyncHelpers+RuntimeAsyncTask", &addresses);
	vec_for_each(address, &addresses) {
		if (!object_at(waits->heap, *address, &task) ||
		    !object_get_object(waits->heap, &task, "m_stateObject", &first))
			continue;
		if (!actor_at(waits, first.address))
			follow_object(waits->heap, &first, "Next|", &first);
		if (actor_at(waits, first.address))
			actor_set_address(waits, actor_at(waits, first.address), task.address);
	}
	vec_free(&addresses);
}

static void read_list(struct search *search, const struct waiter_list *list, u64 address)
{
	struct heap *heap = search->waits->heap;
	struct u64_vec operations = {};
	struct object owner, node;
	struct lock *lock;
	s64 capacity;

	if (!object_at(heap, address, &owner) || !follow_object(heap, &owner, list->first, &node))
		return;
	lock = waits_lock(search->waits, address, list->kind, NULL);
	if (object_get_number(heap, &owner, list->capacity, &capacity) && capacity < INT32_MAX)
		lock->capacity = MAX(capacity, 0);
	if (node.type->nr_elem_refs)
		list_entries(heap, &node, UINT32_MAX, &operations);
	vec_for_each(operation, &operations)
		*hashmap_pointer_slot(&search->listed, *operation) = lock;
	vec_free(&operations);
	while (!hashmap_find(&search->listed, node.address)) {
		*hashmap_pointer_slot(&search->listed, node.address) = lock;
		if (!follow_object(heap, &node, "Next", &node))
			break;
	}
}

/* Each list takes a pass over the heap, so only those of @kind are read. */
static struct lock *listed_lock(struct search *search, u64 operation, enum lock_kind kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(waiter_lists); i++) {
		struct u64_vec owners = {};

		if (waiter_lists[i].kind != kind || search->lists_read[i])
			continue;
		search->lists_read[i] = true;
		list_instances(search->waits->heap, waiter_lists[i].type, &owners);
		vec_for_each(owner, &owners)
			read_list(search, &waiter_lists[i], *owner);
		vec_free(&owners);
	}
	return hashmap_pointer(&search->listed, operation);
}

/* The timer's whole due time is taken as the time left, since its start is not read. */
static bool read_timer(struct heap *heap, struct actor *actor, const struct object *task)
{
	s64 due;

	if (!follow_number(heap, task, "_timer _dueTime", &due))
		return false;
	actor->timed = YES;
	actor->left_ms = (u32)due == UINT32_MAX ? 0 : (u32)due;
	return true;
}

/* Task.WaitAsync() wraps a task in one that a timer or a token can also end. */
static void unwrap(struct search *search, struct actor *actor, struct object *task)
{
	struct heap *heap = search->waits->heap;

	for (u32 i = 0; i < MAX_WRAPPERS && task_type(search, task->type)->is_wrapper &&
			clr_task_is_unfinished(heap, task);
	     i++) {
		read_timer(heap, actor, task);
		follow_object(heap, task, "_task|", task);
	}
}

static void read_await(struct search *search, struct actor *actor)
{
	struct waits *waits = search->waits;
	const struct task_type *type;
	struct object awaited;
	struct lock *lock;

	if (!find_awaited(search, actor, &awaited))
		return;
	unwrap(search, actor, &awaited);
	type = task_type(search, awaited.type);
	if (type->is_task && !clr_task_is_unfinished(waits->heap, &awaited)) {
		actor->state = ACTOR_RUNNING;
		actor->awaits = NULL;
		return;
	}
	if (actor->state != ACTOR_UNKNOWN)
		return;
	actor->state = type->state ?: ACTOR_WAITING;
	lock = type->is_listed
		       ? listed_lock(search, awaited.address, type->is_task ? LOCK_GATE : LOCK_ROOM)
		       : NULL;
	if (lock)
		actor_await(actor, lock);
	else if (type->is_listed && type->is_task)
		actor->state = ACTOR_RUNNING;
	else if (type->is_task && type->state == ACTOR_SLEEPING &&
		 !read_timer(waits->heap, actor, &awaited))
		actor->state = ACTOR_IDLE;
	else if (type->state == ACTOR_WAITING && actor->site == actor->places)
		actor_await(actor, waits_lock(waits, awaited.address, LOCK_RESULT, TASK));
}

/* A wait for a permit that is free, or for a task that is done or on a timer, is about to end. */
static void read_state(struct search *search, struct lock *lock)
{
	struct heap *heap = search->waits->heap;
	struct object object;
	s64 count;

	if (!object_at(heap, lock->address, &object))
		return;
	if (lock->kind == LOCK_GATE && object_get_number(heap, &object, "m_currentCount", &count) &&
	    count > 0)
		lock->holding = HELD_BY_NONE;
	if (lock->kind == LOCK_RESULT && task_type(search, object.type)->is_task &&
	    (!clr_task_is_unfinished(heap, &object) ||
	     follow_number(heap, &object, "_timer _dueTime", &count)))
		lock->holding = HELD_BY_NONE;
}

static void read_tasks(struct waits *waits, u32 flags)
{
	struct search search = { waits };

	if (!waits->has_roots)
		return;
	list_runtime_tasks(waits);
	list_continuations(&search, COMPILER "RuntimeAsyncTaskContinuation");
	list_continuations(&search, COMPILER "AsyncHelpers+ValueTaskSourceContinuation");
	vec_for_each(actor, &waits->actors)
		if ((*actor)->kind == ACTOR_TASK)
			read_await(&search, *actor);
	vec_for_each(lock, &waits->locks)
		read_state(&search, *lock);
	hashmap_free(&search.types);
	hashmap_free(&search.awaited);
	hashmap_free(&search.listed);
}

REGISTER_DOTNET_READER(ORDER_OWNERS, read_tasks);
