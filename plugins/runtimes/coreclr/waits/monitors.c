/*
 * Monitors. An uncontended one is a thin lock in its object's header. Otherwise the object has a sync
 * block, which has the monitor itself up to .NET 10, and the handle of a Lock from .NET 11 on.
 */
#include "plugins/runtimes/coreclr/waits/internal.h"

#define THIN_OWNER 0xffffu

/* In a sync block, up to .NET 10. */
#define BLOCK_STATE	   0
#define BLOCK_OWNER	   8
#define BLOCK_WAITER_START 48
#define STATE_HELD	   1u

#define FIRST_WITH_OWNER_ID	10 /* in a sync block, rather than a Thread */
#define FIRST_WITH_MANAGED_LOCK 11 /* a Lock has a managed id, rather than the system's */

/* In the record of what a thread waits for: 1 for Monitor.Wait(). */
#define PENDING_KIND 16

void read_lock_state(struct owners *owners, struct lock *lock, const struct object *state)
{
	struct heap *heap = owners->waits->heap;
	bool managed = clr_of(heap)->aot || clr_of(heap)->layout->major >= FIRST_WITH_MANAGED_LOCK;
	s64 bits, owner, start;

	if (!object_get_number(heap, state, "_state", &bits) ||
	    !object_get_number(heap, state, "_owningThreadId", &owner))
		return;
	if (!(bits & STATE_HELD)) {
		lock->holding = HELD_BY_NONE;
		return;
	}
	set_owner(owners, lock, managed ? BY_MANAGED_ID : BY_OS_ID, (u32)owner);
	if (object_get_number(heap, state, "_waiterStartTimeMs", &start))
		lock->quiet_ms = ms_since(owners->waits, start, UINT16_MAX);
}

struct lock *add_monitor(struct waits *waits, u64 object, enum lock_kind kind)
{
	struct lock *lock = waits_lock(waits, object, kind, NULL);

	lock->is_monitor = true;
	return lock;
}

static void read_block(struct owners *owners, const struct sync_entry *entry, u32 flags)
{
	struct waits *waits = owners->waits;
	struct clr *clr = clr_of(waits->heap);
	struct reader r = clr_reader(clr);
	struct lock *lock = waits_find_lock(waits, entry->object, LOCK_MUTEX);
	bool held = read_u32(&r, entry->block + BLOCK_STATE) & STATE_HELD;

	if (r.failed || (!lock && !(held && (flags & WAITS_ALL_LOCKS))))
		return;
	lock = add_monitor(waits, entry->object, LOCK_MUTEX);
	if (!held) {
		lock->holding = HELD_BY_NONE;
		return;
	}
	if (clr->layout->major >= FIRST_WITH_OWNER_ID)
		set_owner(owners, lock, BY_MANAGED_ID, read_u32(&r, entry->block + BLOCK_OWNER));
	else
		set_owner(owners, lock, BY_THREAD, read_u64(&r, entry->block + BLOCK_OWNER));
	lock->quiet_ms =
		ms_since(waits, read_u32(&r, entry->block + BLOCK_WAITER_START), UINT32_MAX);
}

static bool read_lock_of(struct waits *waits, const struct sync_entry *entry, struct object *state)
{
	struct reader r = { waits->target };

	return object_at(waits->heap, read_u64(&r, read_u64(&r, entry->block)), state) &&
	       type_is(waits->heap, state->type, THREADING "Lock");
}

/* The rules find the Lock or its Condition in a waiter's frames. */
void alias_monitor(struct waits *waits, u64 object, const struct object *state)
{
	struct object condition, waiter;
	s64 bits;

	if (object_get_number(waits->heap, state, "_state", &bits) && bits)
		waits_alias_lock(waits, add_monitor(waits, object, LOCK_MUTEX), state->address);
	if (object_get_object(waits->heap, state, "_waitEventOrCondition", &condition) &&
	    object_get_object(waits->heap, &condition, "_waitersHead", &waiter))
		waits_alias_lock(waits, add_monitor(waits, object, LOCK_SIGNAL), condition.address);
}

static void read_pending(struct waits *waits, const struct clr_thread *thread,
			 const struct sync_entries *entries)
{
	struct clr *clr = clr_of(waits->heap);
	struct actor *actor = actor_of_thread(waits, thread->tid);
	struct reader r = clr_reader(clr);
	u64 record = read_u64(&r, thread->address + clr->layout->thread.pending_sync);
	u64 block = read_u64(&r, record);
	u32 kind = read_u32(&r, record + PENDING_KIND);
	size_t after = vec_upper_bound(entries, block, block);

	if (r.failed || !actor || !actor->futex || !after ||
	    entries->items[after - 1].block != block)
		return;
	if (kind)
		actor->blocker = entries->items[after - 1].object;
	else
		actor_await(actor,
			    add_monitor(waits, entries->items[after - 1].object, LOCK_MUTEX));
}

static void read_waiters(struct waits *waits, u32 flags)
{
	struct clr *clr = clr_of(waits->heap);
	struct sync_entries entries = {};
	struct object state;

	clr_list_sync_blocks(clr, &entries);
	vec_sort(&entries, compare_u64);
	vec_for_each(thread, &clr->threads)
		if (thread->tid && clr->layout->thread.pending_sync)
			read_pending(waits, thread, &entries);
	vec_for_each(entry, &entries)
		if (!clr->layout->thread.pending_sync && read_lock_of(waits, entry, &state))
			alias_monitor(waits, entry->object, &state);
	vec_free(&entries);
}

static const struct wait_reader waiter_reader = { "coreclr", ORDER_RUNTIME, read_waiters };
REGISTER_WAIT_READER(waiter_reader);

void read_thin_locks(struct owners *owners)
{
	struct waits *waits = owners->waits;
	struct reader r = { waits->target };
	struct object object;

	for_each_object(object, waits->heap, ALL_OBJECTS) {
		u32 header;

		if (object.type->flags & TYPE_CHUNK)
			continue;
		/* Within a page, the bytes before an object are next to it in our memory too. */
		header = object.address % waits->target->page_size
				 ? load32(object.data - sizeof(header))
				 : read_u32(&r, object.address - sizeof(header));

		if ((header & THIN_OWNER) && !(header & CLR_HEADER_IN_USE) &&
		    !(object.type->flags & TYPE_FREE))
			set_owner(owners, add_monitor(waits, object.address, LOCK_MUTEX),
				  BY_MANAGED_ID, header & THIN_OWNER);
	}
}

static void read_owners(struct waits *waits, u32 flags)
{
	struct clr *clr = clr_of(waits->heap);
	struct sync_entries entries = {};
	struct owners owners;

	owners_init(&owners, waits);
	clr_list_sync_blocks(clr, &entries);
	vec_for_each(entry, &entries) {
		struct lock *lock = waits_find_lock(waits, entry->object, LOCK_MUTEX);
		struct object state;

		if (clr->layout->thread.pending_sync)
			read_block(&owners, entry, flags);
		else if (lock && read_lock_of(waits, entry, &state))
			read_lock_state(&owners, lock, &state);
	}
	if ((flags & WAITS_ALL_LOCKS) && !waits->heap->moving)
		read_thin_locks(&owners);
	vec_free(&entries);
	owners_free(&owners);
}

static const struct wait_reader owner_reader = { "coreclr", ORDER_OWNERS, read_owners };
REGISTER_WAIT_READER(owner_reader);
