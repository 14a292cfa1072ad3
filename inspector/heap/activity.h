/* What a runtime says that its program was doing: finalizing, dying, or waiting in tasks. */
#ifndef HEAP_ACTIVITY_H
#define HEAP_ACTIVITY_H

#include "inspector/base/vec.h"

struct place;

enum tristate {
	UNKNOWN,
	NO,
	YES,
};

/* An object that frees what another has, once that other is garbage. These are addresses. */
struct cleaner {
	u64 action, subject;
};

struct finalizers {
	VEC(struct cleaner) cleaners; /* those whose subject has not been collected yet */
	struct u64_vec pending;	   /* addresses of objects that wait for their finalizer to run */
	struct u64_vec registered; /* of those with one, neither pending nor suppressed */
	u32 tid;		   /* of the finalizer thread, or 0 */
	enum tristate blocked;
	const char *running;	/* the type whose finalizer the thread is in, or NULL */
	const char *waiting_in; /* the call on which it is blocked, or NULL */
};

enum death_kind {
	DEATH_UNKNOWN,
	DEATH_EXCEPTION, /* one that nothing caught */
	DEATH_OUT_OF_MEMORY,
	DEATH_STACK_OVERFLOW,
	DEATH_FAIL_FAST, /* the program asked to be ended */
	DEATH_NATIVE_FAULT,
};

/* Here and in struct task, strings and places last as long as the heap: use heap->arena. */
struct exception {
	u64 address;
	const char *type;
	const char *message;	    /* or NULL; shown only with --values */
	const struct place *places; /* where it was thrown, the innermost first */
	u32 nr_places;
};

/* Why the process died. */
struct death {
	enum death_kind kind;
	u32 tid;	     /* of the thread that it happened on, or 0 */
	const char *detail;  /* the runtime's own words, never the program's; or NULL */
	const char *message; /* the program's, or NULL; shown only with --values */
	VEC(struct exception) exceptions; /* the outermost, and then its inner ones */
};

/* Work that is suspended on no thread, such as a chain of async methods that await each other. */
struct task {
	u64 address;		    /* of the object that holds the innermost method's state */
	const struct place *places; /* the innermost first */
	u32 nr_places;
};

struct task_vec VEC_OF(struct task);

#endif
