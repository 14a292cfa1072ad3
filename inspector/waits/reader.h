/*
 * How the wait graph is filled. Every thread first gets a state from the system call that it is in.
 * Then the readers run in their order, and each refines what those before it found.
 *
 * To add a kind of lock: if the method that waits for it tells enough, add a rule (rules.h) to the
 * runtime's table. Otherwise REGISTER_WAIT_READER() a reader.
 */
#ifndef WAITS_READER_H
#define WAITS_READER_H

#include "inspector/waits/waits.h"

enum read_order {
	ORDER_RUNTIME, /* the runtime's own structures, such as monitors; then the rules are applied */
	ORDER_OWNERS, /* of the locks that the rules found */
	ORDER_POOLS,  /* then results are matched with the actors that work on them */
	ORDER_NATIVE,
};

struct wait_reader {
	const char *runtime; /* as runtime_ops names it; NULL for any target */
	enum read_order order;
	void (*read)(struct waits *waits, u32 flags);
};

DECLARE_REGISTRY(wait_reader);
#define REGISTER_WAIT_READER(ops) REGISTER(wait_reader, ops)

/* waits.c */

/* The lock at @address, which is added if it is new. With a NULL @type, it has that of the object. */
struct lock *waits_lock(struct waits *waits, u64 address, enum lock_kind kind, const char *type);
struct lock *waits_find_lock(const struct waits *waits, u64 address, enum lock_kind kind);
/* For a lock that cannot be identified. All that wait on one line of code share it. */
struct lock *waits_unknown_lock(struct waits *waits, const struct actor *waiter,
				enum lock_kind kind, const char *type);
/* Let @lock be found by the @address of one of its parts too. */
void waits_alias_lock(struct waits *waits, struct lock *lock, u64 address);
/* As waits_lock(). */
struct pool *waits_pool(struct waits *waits, u64 address, const char *name);
/* An actor for the work at @address, which waits in the queue of @pool. */
struct actor *waits_add_queued(struct waits *waits, u64 address, struct pool *pool);

/* Let actor_at() find @actor by @address too. */
void actor_set_address(struct waits *waits, struct actor *actor, u64 address);
/* Replace what @actor waits for. Its state follows from the kind of @lock. */
void actor_await(struct actor *actor, struct lock *lock);
void actor_join_pool(struct actor *actor, struct pool *pool);
/* @holder is one of those who must all let go. NULL changes nothing. */
void lock_add_holder(struct lock *lock, struct actor *holder);
/* @lock has readers, and none was found: they have ended, unless one is just taking or leaving it. */
void lock_lost_readers(struct waits *waits, struct lock *lock);

/* syscalls.c: set the state, futex and times of each thread, and waits->latest_ms. */
void read_syscalls(struct waits *waits);

/* objects.c */

/*
 * Read through @path, whose steps are fields with spaces between them; "" is @object itself. The
 * first of several paths with '|' between them that can be read counts. A step "#" counts a collection.
 */
bool follow_object(struct heap *heap, const struct object *object, const char *path,
		   struct object *found);
bool follow_number(struct heap *heap, const struct object *object, const char *path, s64 *value);
/* Append the addresses of the objects whose type is @pattern, as type_is() takes it. */
void list_instances(struct heap *heap, const char *pattern, struct u64_vec *addresses);
/* Add the locks whose type is @pattern and whose field @state is not zero. */
void add_held_locks(struct waits *waits, const char *pattern, const char *state);
/* Append the addresses of the first @max entries of a collection that has a view, or of an array. */
void list_entries(struct heap *heap, const struct object *collection, u64 max,
		  struct u64_vec *addresses);

/* The innermost object of @type that the places of @actor from @first to before @end hold. */
bool actor_find_object(struct waits *waits, const struct actor *actor, u32 first, u32 end,
		       const char *type, struct object *found);
/* Is given each word of the native frames above a thread's first frame of the runtime's. */
typedef bool word_test(void *context, u64 word);
/* The first word, from the innermost frame on, that passes @test; or 0. */
u64 find_native_word(struct waits *waits, const struct actor *actor, word_test *test,
		     void *context);

/* Returns false to end the walk. */
typedef bool link_visitor(void *context, const struct object *object);
/* Visit the object at @address, and a bounded number of those that wait_library.links lead on to. */
void walk_links(struct waits *waits, u64 address, link_visitor *visit, void *context);
/* @actor works on the task at @address, and so holds its result and those that depend on it. */
void hold_results(struct waits *waits, struct actor *actor, u64 address);

#endif
