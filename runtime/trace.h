/*
 * Tracing, on one thread or several. Each worker has a small stack of items, and heap->work is the
 * stack that they share. An item is an object when marking, a slot when copying, or in either case
 * a slice of a big object.
 */
#ifndef TENURE_TRACE_H
#define TENURE_TRACE_H

#include "runtime/collector.h"

#define SLICE_BYTES (16 * KIB)
#define SLICE_BITS  20 /* of a slice's number */
/* A stack that is this deep is spilled. Above it there is room for the slots of one slice. */
#define STACK_DEPTH 4096
/* There is also room for this many items that a tracer has popped and pushes back. */
#define MAX_HELD 32

_Static_assert(MAX_OBJECT / SLICE_BYTES <= 1 << SLICE_BITS, "a slice fits in an item");

/* A worker's copy buffers: one for each age, 0 for generation 2, and one for its big objects. */
struct destinations {
	struct tn_buffer to[TND_MAX_AGE + 2];
	size_t copied[TND_MAX_AGE + 1];
	bool promotes_all; /* the survivor space is full */
};

#define PENDING_WORDS 128

/* Bits that a worker has yet to set in a word of heap->marks. */
struct pending_marks {
	uint64_t *word;
	uint64_t bits;
};

struct worker {
	struct heap *heap;
	pid_t tid; /* of a helper that runs; else 0 */
	void **top;
	size_t traced; /* references, in the major collection in progress */
	struct destinations destinations;
	struct pending_marks pending[PENDING_WORDS];
	void *stack[STACK_DEPTH + SLICE_BYTES / WORD + MAX_HELD];
};

#define for_each_worker(heap, worker)                                                     \
	for (struct worker **place_ = (heap)->helpers.workers, *worker = *place_; worker; \
	     worker = *++place_)

/* The collecting thread's worker. */
static inline struct worker *own_worker(const struct heap *heap)
{
	return heap->helpers.workers[0];
}

static inline bool is_full(const struct worker *worker, void *const *top)
{
	return top > worker->stack + STACK_DEPTH;
}

static inline bool is_slice(const void *item)
{
	return (uintptr_t)item & 1;
}

/* helpers.c */
/* Runs @work on this thread, and on each helper that wakes up before this thread has finished. */
void tn_run_job(struct heap *heap, void (*work)(struct worker *worker, void *arg), void *arg);

/* trace.c */
/* Moves the older half of the worker's items to the shared stack. */
void tn_spill(struct worker *worker);
/* Splits an object larger than SLICE_BYTES into slices, and pushes them on the shared stack. */
void tn_push_slices(struct heap *heap, const void *object, size_t size);

/* For work outside tn_trace(): the collecting thread's worker, with room for one object's slots. */
static inline struct worker *worker_with_room(const struct heap *heap)
{
	struct worker *worker = own_worker(heap);

	if (unlikely(is_full(worker, worker->top)))
		tn_spill(worker);
	return worker;
}

/* As for_each_slot(), but the slots of a big object are left for its slices. */
static always_inline void visit_or_slice(struct heap *heap, void *object,
					 const struct tn_method_table *table, size_t size,
					 void (*visit)(void *arg, void **slot), void *arg)
{
	if (likely(size <= SLICE_BYTES))
		for_each_slot(object, table, visit, arg);
	else if (table->ref_count || (table->elements && table->elements->ref_count))
		tn_push_slices(heap, object, size);
}

static always_inline void for_each_slot_in_slice(const struct heap *heap, const void *slice,
						 void (*visit)(void *arg, void **slot), void *arg)
{
	char *object = heap->base + ((uintptr_t)slice >> (SLICE_BITS + 1)) * WORD;
	size_t from = ((uintptr_t)slice >> 1) % (1 << SLICE_BITS) * SLICE_BYTES;
	const struct tn_method_table *table = table_of(object), *elements = table->elements;
	size_t at = table->stored.base_size, end = MIN(size_of(object, table), from + SLICE_BYTES);
	size_t stride = table->stored.component_size;

	for (uint32_t i = 0; table->stored.kind == TND_CLASS && i < table->ref_count; i++)
		if (table->refs[i] - from < SLICE_BYTES)
			visit(arg, (void **)(object + table->refs[i]));
	if (!elements || !elements->ref_count)
		return;
	for (at += at < from ? (from - at) / stride * stride : 0; at < end; at += stride)
		for (uint32_t i = 0; i < elements->ref_count; i++)
			if (at + elements->refs[i] - from < SLICE_BYTES)
				visit(arg, (void **)(object + at + elements->refs[i]));
}

#endif
