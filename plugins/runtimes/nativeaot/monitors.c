/*
 * Monitors. An uncontended one is a thin lock, as in CoreCLR. Otherwise a table in the heap gives its
 * object a Lock, on which threads wait. The other kinds of waits are read as they are for CoreCLR.
 */
#include "plugins/runtimes/coreclr/waits/internal.h"

/* From each Lock of the table to the object whose monitor it is. */
static void list_monitors(struct waits *waits, struct hashmap *monitors)
{
	struct reader r = { waits->target };
	struct heap *heap = waits->heap;
	struct field lock, owner;
	struct object table;

	if (!waits->has_roots || !find_static(waits, THREADING "SyncTable.s_entries", &table) ||
	    !type_find_element_field(heap, table.type, "Lock", &lock) ||
	    !type_find_element_field(heap, table.type, "Owner._handle", &owner))
		return;
	for (u32 i = 0; i < table.length; i++) {
		u64 entry = element_offset(table.type, i), state, handle;

		if (object_read(heap, &table, entry + lock.offset, FIELD_REF, &state) && state &&
		    ~state && object_read(heap, &table, entry + owner.offset, FIELD_U64, &handle) &&
		    read_u64(&r, handle))
			*hashmap_slot(monitors, state) = read_u64(&r, handle);
	}
}

/* Up to .NET 10 only a Condition points to its Lock, and not the other way. */
static void alias_conditions(struct waits *waits, const struct hashmap *monitors)
{
	struct object condition, state, waiter;
	struct u64_vec conditions = {};

	list_instances(waits->heap, THREADING "Condition", &conditions);
	vec_for_each(address, &conditions) {
		const u64 *object;

		if (!object_at(waits->heap, *address, &condition) ||
		    !object_get_object(waits->heap, &condition, "_waitersHead", &waiter) ||
		    !object_get_object(waits->heap, &condition, "_lock", &state))
			continue;
		object = hashmap_find(monitors, state.address);
		if (object)
			waits_alias_lock(waits, add_monitor(waits, *object, LOCK_SIGNAL), *address);
	}
	vec_free(&conditions);
}

static void read_waiters(struct waits *waits, u32 flags)
{
	struct hashmap monitors = {};
	struct object state;

	list_monitors(waits, &monitors);
	hashmap_for_each(slot, &monitors)
		if (object_at(waits->heap, hashmap_key(slot), &state))
			alias_monitor(waits, slot->value, &state);
	if (monitors.len)
		alias_conditions(waits, &monitors);
	hashmap_free(&monitors);
}

static const struct wait_reader waiter_reader = { NATIVEAOT, ORDER_RUNTIME, read_waiters };
REGISTER_WAIT_READER(waiter_reader);

static void read_owners(struct waits *waits, u32 flags)
{
	struct hashmap monitors = {};
	struct owners owners;
	struct object state;

	owners_init(&owners, waits);
	list_monitors(waits, &monitors);
	hashmap_for_each(slot, &monitors) {
		struct lock *lock = waits_find_lock(waits, slot->value, LOCK_MUTEX);

		if (lock && object_at(waits->heap, hashmap_key(slot), &state))
			read_lock_state(&owners, lock, &state);
	}
	if ((flags & WAITS_ALL_LOCKS) && !waits->heap->moving)
		read_thin_locks(&owners);
	hashmap_free(&monitors);
	owners_free(&owners);
}

static const struct wait_reader owner_reader = { NATIVEAOT, ORDER_OWNERS, read_owners };
REGISTER_WAIT_READER(owner_reader);
