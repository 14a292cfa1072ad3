/* The state of java.util.concurrent's locks, semaphores and futures, and of pools of objects. */
#include "inspector/heap/type_names.h"
#include "plugins/runtimes/hotspot/waits/internal.h"

#define MAX_THREAD_LOCALS (1u << 16)

static void set_owner(struct waits *waits, struct lock *lock, const struct object *thread)
{
	lock_add_holder(lock, actor_at(waits, thread->address));
	if (!lock->holders.len && !waits->heap->moving &&
	    java_thread_has_ended(waits->heap, thread))
		lock->holding = HELD_BY_ENDED;
}

/* All readers but the first count their holds in a ThreadLocal. */
static bool reads(struct heap *heap, const struct object *thread, u64 holds)
{
	struct object table, entry, key;
	s64 count;

	if (!follow_object(heap, thread, "threadLocals table", &table))
		return false;
	for (u32 i = 0; i < MIN(table.length, MAX_THREAD_LOCALS); i++)
		if (object_get_element(heap, &table, i, &entry) &&
		    object_get_object(heap, &entry, "referent", &key) && key.address == holds)
			return follow_number(heap, &entry, "value count", &count) && count;
	return false;
}

static void read_readers(struct waits *waits, struct lock *lock, const struct object *sync)
{
	struct object holds, thread;

	if (!object_get_object(waits->heap, sync, "readHolds", &holds))
		return;
	lock->shared = true;
	if (object_get_object(waits->heap, sync, "firstReader", &thread))
		lock_add_holder(lock, actor_at(waits, thread.address));
	vec_for_each(actor, &waits->actors)
		if (current_thread(waits, *actor, &thread) &&
		    reads(waits->heap, &thread, holds.address))
			lock_add_holder(lock, *actor);
	if (!lock->holders.len)
		lock_lost_readers(waits, lock);
}

static void read_mutex(struct waits *waits, struct lock *lock, const struct object *sync)
{
	struct object owner;
	s64 state;

	if (type_is(waits->heap, sync->type, LOCKS "ReentrantLock$Sync"))
		lock->type = LOCKS "ReentrantLock";
	else if (type_is(waits->heap, sync->type, LOCKS "ReentrantReadWriteLock$Sync"))
		lock->type = LOCKS "ReentrantReadWriteLock";
	if (object_get_object(waits->heap, sync, "exclusiveOwnerThread", &owner))
		set_owner(waits, lock, &owner);
	else if (object_get_number(waits->heap, sync, "state", &state) && !state)
		lock->holding = HELD_BY_NONE;
	else
		read_readers(waits, lock, sync);
}

/* For a generic object pool, take the members' type from the first object that it created. */
static void read_members(struct heap *heap, struct lock *lock, const struct object *pool)
{
	struct u64_vec entries = {};
	struct object object;

	if (lock->member || !object_get_object(heap, pool, "allObjects", &object))
		return;
	list_entries(heap, &object, 1, &entries);
	if (entries.len && object_at(heap, entries.items[0], &object) &&
	    follow_object(heap, &object, "object", &object) &&
	    !name_is_library(heap, type_name(heap, object.type)))
		lock->member = type_name(heap, object.type);
	vec_free(&entries);
}

static void read_lock(struct waits *waits, struct lock *lock, const struct object *object)
{
	struct heap *heap = waits->heap;
	struct object other;
	s64 permits;

	if (lock->kind == LOCK_MUTEX && !lock->is_monitor)
		read_mutex(waits, lock, object);
	else if (lock->kind == LOCK_CONNECTIONS)
		read_members(heap, lock, object);
	else if (lock->kind == LOCK_GATE && object_get_number(heap, object, "state", &permits) &&
		 permits > 0)
		lock->holding = HELD_BY_NONE;
	else if (lock->kind == LOCK_RESULT && object_get_object(heap, object, "runner", &other))
		lock_add_holder(lock, actor_at(waits, other.address));
}

static void read_locks(struct waits *waits, u32 flags)
{
	struct object object;

	if (flags & WAITS_ALL_LOCKS) {
		add_held_locks(waits, LOCKS "ReentrantLock$Sync", "state");
		add_held_locks(waits, LOCKS "ReentrantReadWriteLock$Sync", "state");
	}
	vec_for_each(lock, &waits->locks)
		if (object_at(waits->heap, (*lock)->address, &object))
			read_lock(waits, *lock, &object);
	/* A thread keeps its blocker for a moment after it has got the lock. */
	vec_for_each(actor, &waits->actors) {
		if ((*actor)->awaits && !(*actor)->awaits->shared &&
		    (*actor)->awaits->kind == LOCK_MUTEX &&
		    lock_owner((*actor)->awaits) == *actor) {
			(*actor)->awaits = NULL;
			(*actor)->state = ACTOR_RUNNING;
		}
	}
}

static const struct wait_reader lock_reader = { "hotspot", ORDER_OWNERS, read_locks };
REGISTER_WAIT_READER(lock_reader);
