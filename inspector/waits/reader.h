/*
 * How the wait graph is filled. Every thread first gets a state from the system call that it is in.
 * Then the readers run in their order, and each refines what those before it found.
 *
 * To add a kind of lock: if the method that waits for it tells enough, add a row to a table of rules
 * under plugins/waits/. Otherwise REGISTER_WAIT_READER() a reader.
 */
#ifndef WAITS_READER_H
#define WAITS_READER_H

#include "inspector/waits/waits.h"

enum read_order {
	READ_RUNTIME, /* the runtime's own structures, such as monitors */
	READ_POOLS,
	READ_LIBRARIES,
	READ_NATIVE,
	NR_READ_ORDERS,
};

struct wait_reader {
	const char *runtime; /* as runtime_ops names it; NULL for any target */
	enum read_order order;
	void (*read)(struct waits *waits, u32 flags);
};

DECLARE_REGISTRY(wait_reader);
#define REGISTER_WAIT_READER(ops) REGISTER(wait_reader, ops)

/* The lock at @address, which is added if it is new. With a NULL @type, it has that of the object. */
struct lock *waits_lock(struct waits *waits, u64 address, enum lock_kind kind, const char *type);
struct lock *waits_find_lock(const struct waits *waits, u64 address);
/* The same for a pool. */
struct pool *waits_pool(struct waits *waits, u64 address, const char *name);
/* An actor for the work at @address, which waits in the queue of @pool. */
struct actor *waits_add_queued(struct waits *waits, u64 address, struct pool *pool);

/* Let actor_at() find @actor by @address too. */
void actor_set_address(struct waits *waits, struct actor *actor, u64 address);
/* Replace what @actor waits for. Its state follows from the kind of @lock. */
void actor_await(struct actor *actor, struct lock *lock);
void actor_join_pool(struct actor *actor, struct pool *pool);
/* A NULL @owner leaves it unknown. */
void lock_set_owner(struct lock *lock, struct actor *owner);

/* Is @place in the program's own code? */
bool place_is_own(struct waits *waits, const struct place *place);

/* syscalls.c: set the state, futex and times of each thread, and waits->now_ms. */
void read_syscalls(struct waits *waits);

#endif
