/*
 * Monitors. An uncontended one is a thin lock, as in CoreCLR. Otherwise a table in the heap gives its
 * object a Lock, on which threads wait. A static constructor runs under a Lock too. The other kinds of
 * waits are read as they are for CoreCLR.
 */
#include "plugins/runtimes/coreclr/waits/internal.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define CONSTRUCTOR "..cctor"
/* In one table. */
#define MAX_CONSTRUCTORS 64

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

static void read_constructor(struct owners *owners, const struct object *table, u32 index,
			     const struct field *fields)
{
	struct waits *waits = owners->waits;
	struct clr *clr = clr_of(waits->heap);
	struct reader r = clr_reader(clr);
	u64 entry = table->address + element_offset(table->type, index);
	struct lock *plain =
		waits_find_lock(waits, read_u64(&r, entry + fields[0].offset), LOCK_MUTEX);
	u64 context = read_u64(&r, entry + fields[1].offset);
	const char *method = plain ? clr->aot->place_at(clr, read_u64(&r, context)).function : NULL;
	struct lock *lock;

	if (!method || !ends_with(method, CONSTRUCTOR))
		return;
	lock = waits_lock(waits, context, LOCK_INIT, "static constructor");
	lock->name = arena_printf(&waits->arena, "of %.*s",
				  (int)(strlen(method) - strlen(CONSTRUCTOR)), method);
	set_owner(owners, lock, BY_MANAGED_ID, read_u32(&r, entry + fields[2].offset));
	/* Its waiters use timed waits to check for a cycle of constructors, but never time out. */
	vec_for_each(actor, &waits->actors) {
		if ((*actor)->awaits != plain)
			continue;
		actor_await(*actor, lock);
		(*actor)->timed = NO;
	}
}

/* Tables list the constructors that are running. Each context begins with the address of its method. */
static void read_constructors(struct owners *owners)
{
	static const char *const names[] = { "Lock", "_pContext", "HoldingThread" };
	struct heap *heap = owners->waits->heap;
	struct field fields[ARRAY_SIZE(names)];
	struct object tables, table;

	if (!owners->waits->has_roots ||
	    !find_static(owners->waits, COMPILER "ClassConstructorRunner.s_cctorArrays", &tables))
		return;
	for (u32 i = 0; object_get_element(heap, &tables, i, &table); i++) {
		for (size_t k = 0; k < ARRAY_SIZE(names); k++)
			if (!type_find_element_field(heap, table.type, names[k], &fields[k]))
				return;
		for (u32 k = 0; k < MIN(table.length, MAX_CONSTRUCTORS); k++)
			read_constructor(owners, &table, k, fields);
	}
}

static void tell_of_unread_owners(struct waits *waits)
{
	vec_for_each(lock, &waits->locks) {
		if ((*lock)->kind != LOCK_MUTEX)
			continue;
		heap_lacks(
			waits->heap, LACKS_FIELDS,
			"threads wait for locks whose owners cannot be read without the debug file, so there may be a deadlock");
		heap_rely_on(waits->heap, LACKS_FIELDS);
		return;
	}
}

static void read_owners(struct waits *waits, u32 flags)
{
	struct hashmap monitors = {};
	struct owners owners;
	struct object state;

	if (!aot_dwarf(aot_of(waits->heap))->dwarf) {
		tell_of_unread_owners(waits);
		return;
	}
	owners_init(&owners, waits);
	list_monitors(waits, &monitors);
	hashmap_for_each(slot, &monitors) {
		struct lock *lock = waits_find_lock(waits, slot->value, LOCK_MUTEX);

		if (lock && object_at(waits->heap, hashmap_key(slot), &state))
			read_lock_state(&owners, lock, &state);
	}
	read_constructors(&owners);
	if ((flags & WAITS_ALL_LOCKS) && !waits->heap->moving)
		read_thin_locks(&owners);
	hashmap_free(&monitors);
	owners_free(&owners);
}

static const struct wait_reader owner_reader = { NATIVEAOT, ORDER_OWNERS, read_owners };
REGISTER_WAIT_READER(owner_reader);
