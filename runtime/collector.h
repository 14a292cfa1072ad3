/* Internals of a collection. All of it runs with the lock held and threads stopped. */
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
	size_t survived; /* out: bytes of the young generations that were kept */
	size_t traced;	 /* out: the references that a major collection followed */
};

/* The operations in which minor and major collections differ. trace.h describes work items. */
struct tracer {
	struct heap *heap;
	/* Keeps an object alive and in place. All calls to it come before the first keep(). */
	void (*pin)(struct tracer *tracer, void *object);
	/* Keeps an object, and returns its new address. tn_trace() then keeps all that it reaches. */
	void *(*keep)(struct tracer *tracer, void *object);
	/* The new address of an object that has been kept, or NULL. */
	void *(*survivor)(struct tracer *tracer, void *object);
	/* Called on the items that a worker has just taken from the shared stack. */
	void (*prepare)(struct worker *worker);
	/* Handles up to @count of the worker's items, and stops early if its stack is full. */
	void (*drain)(struct tracer *tracer, struct worker *worker, size_t count);
	/*
	 * The same in parallel with other workers. Returns false if one thread must finish alone.
	 */
	bool (*drain_shared)(struct tracer *tracer, struct worker *worker, size_t count);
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

/* budget.c */
void tn_budgets_init(struct heap *heap);
/* Ends pretenuring and early promotion. */
void tn_end_stretches(struct heap *heap);
/* After a change of settings. */
void tn_reset_budgets(struct heap *heap);
void tn_fit_budgets(struct heap *heap);
bool tn_major_is_due(const struct heap *heap);
/* Before a major collection: the bytes in holes that were too small to use, or 0 if few. */
size_t tn_useless_holes(const struct heap *heap);
/* Before a major collection: whether much hole space was too small or was not needed. */
bool tn_holes_go_unused(const struct heap *heap);
/* Whether the limit leaves too little for eden, even with @free_blocks more. */
bool tn_eden_lacks_room(const struct heap *heap, size_t free_blocks);
/* After a minor collection that promoted @promoted of the @aged bytes in the survivor space. */
void tn_adapt_promotion(struct heap *heap, size_t aged, size_t promoted);
void tn_adapt_eden(struct heap *heap, size_t allocated, size_t survived);
void tn_adapt_old(struct heap *heap, const struct collection *collection, size_t useless);

/* helpers.c */
int tn_helpers_init(struct heap *heap);
/* Starts a detached thread that takes none of the program's signals. Returns 0 or -ENOMEM. */
int tn_start_thread(void *(*run)(void *arg), void *arg);
/* Threads must not be stopped yet. */
void tn_start_helpers(struct heap *heap);
/* Calls @visit for each block in use, on several threads at once. */
void tn_visit_blocks(struct heap *heap, void (*visit)(struct heap *heap, struct block *block));

/* trace.c */
/* Traces everything reachable from the objects pinned or kept so far. */
void tn_trace(struct tracer *tracer);

/* collect.c */
int tn_run_collection(struct heap *heap, struct collection *collection);

/* roots/world.c */
int tn_world_init(struct world *world);
/* Lists this thread, whose roots start at @sp, and stops and lists all others but the helpers. */
int tn_stop_world(struct heap *heap, uintptr_t sp);
void tn_start_world(struct world *world);

/* roots/control_blocks.c */
/* Asks glibc where it keeps its threads. Takes the loader's lock. */
void tn_describe_threads(struct tnd_threads *threads);
/* Whether glibc's lists have exactly @count threads. This works without /proc. */
bool tn_has_only_threads(size_t count);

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

/* handle.c; these visit only the handles in the young list. */
void tn_list_all_handles(struct heap *heap);
void tn_pin_handles(struct tracer *tracer);
/* Keeps the targets of strong handles, and finishes the trace from the roots. */
void tn_keep_handles(struct tracer *tracer);
/* Clears weak handles, resurrects what must be finalized, and prunes the young list. */
void tn_settle_handles(struct tracer *tracer);

void tn_minor(struct heap *heap, struct collection *collection);
/* Sweeps what the last major collection left, and lists the open holes anew. */
void tn_finish_sweeps(struct heap *heap);
void tn_major(struct heap *heap, struct collection *collection);
/* Slides the live objects of sparse blocks together, with their marks. False if not worth it. */
bool tn_compact(struct heap *heap, bool thorough);
/* Aborts with a message at the first fault. */
void tn_verify(struct heap *heap);

#endif
