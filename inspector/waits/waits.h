/*
 * The wait graph: what each thread and each suspended call waits for, and who can end that wait.
 *
 * An actor waits for at most one lock, and a lock has holders. "Lock" is meant widely: a task is held
 * by the thread that runs it, and a pool by its threads. Readers (reader.h) fill the graph. Lock
 * words may be damaged or half written, so a holder is always one of the actors, or else unknown.
 */
#ifndef WAITS_WAITS_H
#define WAITS_WAITS_H

#include "inspector/stats/frame_holds.h"
#include "inspector/target/frame.h"

enum actor_state {
	ACTOR_UNKNOWN,
	ACTOR_RUNNING, /* or ready to run */
	ACTOR_IDLE,    /* it waits for work, as a pool's thread or a queue's consumer does */
	ACTOR_SLEEPING,
	ACTOR_IO,
	ACTOR_WAITING, /* for a result, a signal, a permit or room in a queue */
	ACTOR_BLOCKED, /* on a lock that has an owner */
	NR_ACTOR_STATES,
};

enum actor_kind {
	ACTOR_THREAD,
	ACTOR_TASK,   /* a struct task: async calls, or a virtual thread that is not mounted */
	ACTOR_QUEUED, /* work that has not started; it waits for a thread of its pool */
};

struct actor {
	enum actor_kind kind;
	enum actor_state state;
	const struct thread *thread; /* of an ACTOR_THREAD */
	u64 address;		     /* of a task, or of a thread's object; or 0 */
	/* The innermost first. A thread with frames of a runtime has only those here. */
	const struct place *places;
	const u32 *frames; /* of a thread: for each place, the number that root.frame has */
	u32 nr_places;
	const struct place *site; /* the innermost of the program's own, or NULL */
	const char *call;	  /* the library's method in which it waits, or NULL */
	struct lock *awaits;	  /* or NULL */
	struct pool *pool;	  /* or NULL */
	bool serves;		  /* a request, so that someone waits for its answer */

	/* Times are in ms. Each is a lower bound, and 0 if unknown. */
	enum tristate timed;
	u64 left_ms, waited_ms;

	u64 futex;  /* the address on which the kernel has it wait, or 0 */
	bool stuck; /* belongs to deadlocks.c */
};

struct actor_vec VEC_OF(struct actor *);

enum lock_kind {
	LOCK_MUTEX,	  /* a monitor, a mutex, or a lock for readers and writers */
	LOCK_INIT,	  /* a class or a lazy value that is being initialised */
	LOCK_GATE,	  /* a semaphore's permits */
	LOCK_CONNECTIONS, /* a pool of connections or other objects */
	LOCK_ROOM,	  /* in a bounded queue */
	LOCK_RESULT,	  /* a task, a future, or the end of a thread */
	LOCK_SIGNAL,	  /* a latch, an event, a barrier or a condition */
	LOCK_THREADS,	  /* of a pool */
};

enum lock_holding {
	HELD_UNKNOWN,
	HELD_BY_NONE,
	HELD_BY_ALL,   /* every one of the holders must let go, as one owner or all readers do */
	HELD_BY_ANY,   /* one is enough, as with permits */
	HELD_BY_ENDED, /* its owner is no longer among the threads */
};

struct lock {
	u64 address;
	enum lock_kind kind;
	const char *type;
	const char *name;      /* after waits_name_locks(): the field that holds it, or NULL */
	struct object keeper;  /* the object with that field; its type is NULL if there is none */
	struct type *declarer; /* of that field, or NULL */
	const char *field;

	enum lock_holding holding;
	bool inferred; /* the lock does not record its holders; they are told from their stacks */
	bool shared;   /* its holders are readers */
	struct actor_vec holders, waiters;
	u64 capacity;		      /* permits, connections or places; 0 if unknown */
	u64 quiet_ms;		      /* for how long, at least, no waiter has got it */
	const struct wait_rule *rule; /* by which it was recognised, or NULL */

	u32 nr_stuck, visit; /* belong to deadlocks.c */
};

struct pool {
	u64 address;
	const char *name; /* "the thread pool", or its type */
	bool is_loop;	  /* an event loop or a synchronization context, which must never block */
	struct actor_vec threads;
	u32 nr_idle;
	u64 max_threads;   /* beyond which it starts no thread for queued work; 0 if unknown */
	s64 queued;	   /* -1 if unknown */
	u64 quiet_ms;	   /* for how long, at least, no work has left the queue */
	struct lock *lock; /* which queued work waits for; it has the name of the pool's field */
};

struct waits {
	struct target *target;
	struct heap *heap; /* NULL if the target has no runtime, or its objects cannot be read */
	struct actor_vec actors; /* the threads first, in the order of target->threads */
	VEC(struct lock *) locks;
	VEC(struct pool *) pools;
	u64 now_ms; /* the monotonic clock was at most this when the process stopped; or 0 */

	/* The rest belongs to this folder. */
	struct hashmap by_tid, by_address, lock_index, pool_index, own_functions;
	struct held_vec held;
	bool has_roots, held_listed, named;
	struct arena arena;
};

/* List the locks that nobody waits for too, which may take a pass over the heap. */
#define WAITS_ALL_LOCKS 0x1u

/*
 * @heap may be NULL. It need not be walked, and what cannot be read of it is left unknown. The
 * result lasts until waits_free(), and no longer than @heap.
 */
void waits_read(struct waits *waits, struct target *target, struct heap *heap, u32 flags);
void waits_free(struct waits *waits);
/* Find the field that holds each lock and pool. This takes a few passes over the heap. */
void waits_name_locks(struct waits *waits);

/* These are NULL if there is none. @address is that of a struct task, or of a thread's object. */
struct actor *actor_of_thread(const struct waits *waits, u32 tid);
struct actor *actor_at(const struct waits *waits, u64 address);

/* The one actor that holds @lock, or NULL. */
static inline struct actor *lock_owner(const struct lock *lock)
{
	return lock->holding == HELD_BY_ALL && lock->holders.len == 1 ? lock->holders.items[0]
								      : NULL;
}

/* "running", "idle", "sleeping", "io", "waiting", "blocked" or "unknown". */
const char *actor_state_name(enum actor_state state);
/* Append "the SemaphoreSlim Shop.Tokens._gate"; or, while it has no name, "a SemaphoreSlim". */
void add_lock_title(struct strbuf *out, const struct lock *lock);
/* Append what @actor does: "waits for a SemaphoreSlim", "sleeps" or "waits for I/O in Socket.Receive". */
void add_activity(struct strbuf *out, const struct actor *actor);

#endif
