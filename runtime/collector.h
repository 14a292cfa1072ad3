/* What the parts of a collection share. All of it runs with the lock held and threads stopped. */
#ifndef TENURE_COLLECTOR_H
#define TENURE_COLLECTOR_H

#include <ucontext.h>

#include "runtime/internal.h"

struct collection {
	bool major;
	bool thorough;	/* compact whatever can be compacted */
	bool requested; /* by the program, not by a budget */
	void (*audit)(const void *object, void *arg);
	void *audit_arg;
	size_t survived; /* out: bytes that a minor collection kept */
};

/* How a collection treats the objects of handles. */
struct tracer {
	struct heap *heap;
	/* Keeps an object where it is. All calls come before any of keep(). */
	void (*pin)(struct tracer *tracer, void *object);
	/* Keeps an object and all that it reaches. Returns its new address. */
	void *(*keep)(struct tracer *tracer, void *object);
	/* The new address of an object that has been kept, or NULL. */
	void *(*survivor)(struct tracer *tracer, void *object);
	bool young_only;
};

/* Cached in each thread's own storage, so that it dies with the thread. */
struct stack_bounds {
	uintptr_t low, high;
};

struct stopped_thread {
	pid_t tid;
	uint32_t state;
	uintptr_t thread_pointer, sp;
	const ucontext_t *context; /* NULL for the thread that collects */
	struct stack_bounds *stack;
	/* If sp is outside the thread's stack, the end of the memory that it is in. */
	uintptr_t foreign_end;
	uintptr_t coroutine_end; /* of the registered stack that sp is in, or 0 */
	void *fake_stack;	 /* AddressSanitizer's, or NULL */
};

/* collect.c */
void tn_budgets_init(struct heap *heap);
void tn_fit_budgets(struct heap *heap);
bool tn_major_is_due(const struct heap *heap);
int tn_run_collection(struct heap *heap, struct collection *collection);

/* roots/world.c */
int tn_world_init(struct world *world);
/* Fills world->threads with this thread, whose roots start at @sp, and all the others, stopped. */
int tn_stop_world(struct world *world, uintptr_t sp);
void tn_start_world(struct world *world);

/* roots/control_blocks.c */
/* Asks glibc where it keeps its threads. Takes the loader's lock. */
void tn_describe_threads(struct tnd_threads *threads);

/* roots/asan.c */
bool tn_has_asan(void);

/* roots/roots.c */
/* Brings world->segments up to date with what is loaded. */
int tn_list_segments(struct world *world);
/* How far below a thread pointer glibc may put thread-locals, or 0. Takes the loader's lock. */
size_t tn_static_tls_size(void);
/* Lists in world->ranges all memory that is scanned conservatively. */
int tn_list_roots(struct world *world);

/* roots/scan.c */
/* Pins what those ranges and the pinned handles point to. */
void tn_pin_roots(struct tracer *tracer);
/* Wipes dead frames and scratch registers, whose stale pointers would keep garbage alive. */
void tn_forget_pointers(void);

/* handle.c; these see the handles in the young list. */
void tn_list_all_handles(struct heap *heap);
void tn_pin_handles(struct tracer *tracer);
void tn_keep_handles(struct tracer *tracer);
/* Clears weak handles, resurrects what must be finalized, and prunes the young list. */
void tn_settle_handles(struct tracer *tracer);

void tn_minor(struct heap *heap, struct collection *collection);
void tn_major(struct heap *heap, struct collection *collection);
/* Slides the marked objects of sparse blocks together, if that pays. Their marks move along. */
void tn_compact(struct heap *heap, bool thorough);
/* Aborts with a message at the first fault. */
void tn_verify(struct heap *heap);

#endif
