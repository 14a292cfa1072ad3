/* What the files of this folder share. */
#ifndef CORECLR_WAITS_INTERNAL_H
#define CORECLR_WAITS_INTERNAL_H

#include "inspector/waits/rules.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

#define THREADING  "System.Threading."
#define TASK	   THREADING "Tasks.Task"
#define COMPILER   "System.Runtime.CompilerServices."
#define FINALIZERS "finalizer queue"

#define NATIVEAOT "nativeaot"

/* For a reader that only reads objects and clr->threads, and so serves NativeAOT too. */
#define REGISTER_DOTNET_READER(order, read)                                          \
	static const struct wait_reader read##_coreclr = { "coreclr", order, read }; \
	static const struct wait_reader read##_aot = { NATIVEAOT, order, read };     \
	REGISTER_WAIT_READER(read##_coreclr);                                        \
	REGISTER_WAIT_READER(read##_aot)

/* threads.c */

enum id_kind {
	BY_MANAGED_ID,
	BY_OS_ID,
	BY_THREAD, /* the address of the runtime's Thread */
};

/* From each kind of id to the actor; to NULL for a thread that lives but is not in the dump. */
struct owners {
	struct waits *waits;
	struct hashmap by[BY_THREAD + 1];
};

void owners_init(struct owners *owners, struct waits *waits);
void owners_free(struct owners *owners);
/* Give @lock to the thread with that id, or note that it has ended. The id 0 leaves it unknown. */
void set_owner(struct owners *owners, struct lock *lock, enum id_kind kind, u64 id);
/* The object of the static field @name, which includes its class. */
bool find_static(struct waits *waits, const char *name, struct object *object);
/* A lower bound on the ms since the tick count @ticks, which is in ms modulo @mask + 1. */
u64 ms_since(const struct waits *waits, u64 ticks, u64 mask);

/* monitors.c */

struct lock *add_monitor(struct waits *waits, u64 object, enum lock_kind kind);
/* Let @state, a System.Threading.Lock, and its Condition stand for the monitor of @object. */
void alias_monitor(struct waits *waits, u64 object, const struct object *state);
/* Add the monitors that are held without contention. */
void read_thin_locks(struct owners *owners);
/* Read the owner of @lock from @state, which is a System.Threading.Lock. */
void read_lock_state(struct owners *owners, struct lock *lock, const struct object *state);

#endif
