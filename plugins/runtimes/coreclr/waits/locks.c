/* The owners of each Lock and ReaderWriterLockSlim. */
#include "plugins/runtimes/coreclr/waits/internal.h"

#define READER_MASK 0x0fffffffu
/* A thread has one record for each lock that it holds at a time. */
#define MAX_RECORDS 4096

static bool reads(struct heap *heap, struct object record, s64 lock_id)
{
	s64 id, count;

	for (u32 i = 0; i < MAX_RECORDS; i++) {
		if (object_get_number(heap, &record, "lockID", &id) && id == lock_id)
			return object_get_number(heap, &record, "readercount", &count) && count;
		if (!follow_object(heap, &record, "next", &record))
			break;
	}
	return false;
}

static void add_reader(struct lock *lock, struct actor *actor)
{
	/* A reader that waits to write is the upgradeable one, and does not wait for itself. */
	if (actor && actor->awaits != lock)
		lock_add_holder(lock, actor);
}

static void read_readers(struct waits *waits, struct lock *lock, s64 id)
{
	const struct root_set *roots = &waits->heap->roots;
	struct object record;

	vec_for_each(hold, &roots->holds) {
		const struct root *root = &roots->list.items[hold->root];

		if (root->kind != ROOT_THREAD_STATIC ||
		    !starts_with(root->name, THREADING "ReaderWriterLockSlim."))
			continue;
		object_load(waits->heap, hold->pos, &record);
		if (reads(waits->heap, record, id))
			add_reader(lock, actor_of_thread(waits, root->tid));
	}
}

static void read_shared_lock(struct owners *owners, struct lock *lock, const struct object *object)
{
	struct waits *waits = owners->waits;
	s64 id, state, writer, upgrader;

	if (!object_get_number(waits->heap, object, "_lockID", &id) ||
	    !object_get_number(waits->heap, object, "_owners", &state) ||
	    !object_get_number(waits->heap, object, "_writeLockOwnerId", &writer) ||
	    !object_get_number(waits->heap, object, "_upgradeLockOwnerId", &upgrader))
		return;
	if (writer > 0) {
		set_owner(owners, lock, BY_MANAGED_ID, writer);
		return;
	}
	lock->shared = state & READER_MASK;
	if (!lock->shared) {
		lock->holding = HELD_BY_NONE;
		return;
	}
	if (upgrader > 0)
		add_reader(lock, hashmap_pointer(&owners->by[BY_MANAGED_ID], upgrader));
	read_readers(waits, lock, id);
	if (!lock->holders.len && upgrader <= 0)
		lock_lost_readers(waits, lock);
}

static void read_locks(struct waits *waits, u32 flags)
{
	struct heap *heap = waits->heap;
	struct owners owners;
	struct object object;

	if (flags & WAITS_ALL_LOCKS) {
		add_held_locks(waits, THREADING "Lock", "_owningThreadId");
		add_held_locks(waits, THREADING "ReaderWriterLockSlim", "_owners");
	}
	owners_init(&owners, waits);
	vec_for_each(each, &waits->locks) {
		struct lock *lock = *each;

		if (lock->kind != LOCK_MUTEX || lock->is_monitor ||
		    !object_at(heap, lock->address, &object))
			continue;
		if (type_is(heap, object.type, THREADING "Lock"))
			read_lock_state(&owners, lock, &object);
		else
			read_shared_lock(&owners, lock, &object);
	}
	owners_free(&owners);
}

REGISTER_DOTNET_READER(ORDER_OWNERS, read_locks);
