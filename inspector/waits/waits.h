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

	bool stuck; /* after find_deadlocks(): it cannot go on */

	/* For readers. */
	u64 futex; /* the address on which the kernel has it wait, or 0 */
	u32 futex_value;
	bool has_deadline; /* @left_ms after waits.latest_ms */
	u64 blocker;	   /* the object on which its runtime says that it waits, or 0 */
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
	u64 address; /* 0 if the dump does not say which one it is */
	enum lock_kind kind;
	const char *type;
	bool is_monitor;	      /* of an object, whose type is @type */
	const struct wait_rule *rule; /* by which it was recognised, or NULL */

	enum lock_holding holding;
	bool inferred; /* the lock does not record its holders; they are told from their stacks */
	bool shared;   /* its holders are readers */
	struct actor_vec holders, waiters;
	u64 capacity;	    /* permits, connections or places; 0 if unknown */
	u64 unopened;	    /* connections that the pool may have, but has not */
	u64 quiet_ms;	    /* for how long, at least, no waiter has got it */
	const char *member; /* the type of what a pool lends, as type_is() takes it; or NULL */
	struct pool *pool;  /* of LOCK_THREADS */

	/* After waits_name_locks(). All may be NULL. */
	const char *name;   /* the field that holds it, as "Shop.Tokens._gate" */
	const char *within; /* the type of that field's object, if the lock is only a part of it */
	struct type *declarer; /* of that field */
	const char *field;
	struct object keeper; /* the object with that field */
	const char *outer;    /* the field that holds the keeper, if the waiter came through it */

	/* The rest belongs to this folder. */
	bool searched;
	u8 pace;
	u32 nr_free, visit;
	struct actor *next; /* the holder through which a wait leads on */
	struct lock_code *code;
	struct hang *hang;
};

struct lock_vec VEC_OF(struct lock *);

struct pool {
	u64 address;
	const char *name; /* its type, or "thread pool" */
	bool is_loop;	  /* an event loop or a synchronization context, which must never block */
	bool is_only;	  /* of its kind, so that it needs no field for a name */
	bool completes;	  /* tasks need one of its threads to complete */
	bool may_grow;	  /* it will start another thread for what is queued */
	struct actor_vec threads;
	u32 nr_idle;
	u64 max_threads;   /* 0 if unknown */
	s64 queued;	   /* -1 if unknown */
	u64 quiet_ms;	   /* for how long, at least, no work has left the queue */
	struct lock *lock; /* which queued work waits for; it has the name of the pool's field */
	const char *fix;   /* for its starvation, or NULL */
};

/* Threads stop one by one, so on a busy machine some may run this long after waits.latest_ms. */
#define MAX_SKEW_MS 10000

struct waits {
	struct target *target;
	struct heap *heap; /* NULL if the target has no runtime, or its objects cannot be read */
	struct actor_vec actors; /* the threads first, in the order of target->threads */
	struct lock_vec locks;
	VEC(struct pool *) pools;
	/* When the process stopped, the monotonic clock was between these. Either is 0 if unknown. */
	u64 earliest_ms, latest_ms;
	bool knows_sleep; /* the dump says for how long threads have been asleep */
	bool has_roots;
	u32 nr_unread; /* threads that may wait for a native lock, and whose stacks cannot be walked */

	/* The rest belongs to this folder. */
	bool at_work;			    /* some of the program's code runs, or is about to */
	const struct wait_library *library; /* or NULL */
	struct hashmap by_tid, by_address, lock_index, pool_index, functions, links;
	struct held_vec held;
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

/* Equal for actors that wait on one line. */
u64 actor_place_key(const struct actor *actor);
/* One of those among @actors that wait at the commonest place, and how many do; or NULL. */
struct actor *commonest_actor(const struct actor_vec *actors, size_t *count);
/* The most awaited first. */
void sort_by_waiters(struct lock_vec *locks);

/* The method of @place as the source has it: that in which a lambda or an await is written. */
const char *place_method(struct waits *waits, const struct place *place);

/* "running", "idle", "sleeping", "io", "waiting", "blocked" or "unknown". */
const char *actor_state_name(enum actor_state state);
/* Append "the SemaphoreSlim Shop.Tokens._gate"; or, while it has no name, "a SemaphoreSlim". */
void add_lock_title(struct strbuf *out, const struct lock *lock);
/* Append what @actor does: "waits for a SemaphoreSlim", "sleeps" or "waits for I/O". */
void add_activity(struct strbuf *out, const struct actor *actor);

#endif
