/*
 * The roots of one thread's managed frames, by their GCInfo, for CoreCLR and NativeAOT. The runtime's
 * step() has given each such frame its struct code.
 */
#ifndef CORECLR_STACK_SCAN_H
#define CORECLR_STACK_SCAN_H

#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

struct scan {
	struct heap *heap;
	const struct scan_ops *ops;
	const struct managed_thread *managed; /* CoreCLR's own */
	const struct thread *thread;
	const struct stack *stack;
	bool cooperative;
	bool in_doubt;	 /* the whole stack must be scanned conservatively */
	bool in_handler; /* set by scan_frames(): an exception handler is running */

	/* The rest belongs to scan.c, but the caller frees the slots. */
	struct gc_slot_vec slots;
	size_t unwound_until, maybe_unwound_until; /* indexes of frames; see pass_funclet() */
};

struct scan_ops {
	const char *(*frame_name)(struct heap *heap, const struct frame *frame);
	bool (*read_gcinfo)(struct heap *heap, const struct code *code, struct gcinfo *info);
	/* Whether @funclet is a catch or finally clause, rather than a filter. */
	enum tristate (*is_handler)(struct heap *heap, const struct code *funclet);
	/* Whether the native code that frame @index called keeps its arguments in a way that is not decoded. */
	bool (*is_binding)(const struct scan *scan, size_t index);
	/* Optional: whether a record of the runtime's confirms @frame. */
	bool (*has_transition)(const struct scan *scan, const struct frame *frame);
	/* Optional: the object that keeps running code from being unloaded, or 0. */
	u64 (*code_keeper)(const struct scan *scan, const struct code *code);
};

static inline const struct frame *frame_at(const struct scan *scan, size_t index)
{
	return &scan->stack->frames.items[index];
}

void scan_frames(struct scan *scan);
/* Words of the stack that may be references. */
void scan_unsure(struct scan *scan, u64 start, u64 end);
/* An array of variables that native code has registered with the GC. */
void scan_variables(struct scan *scan, u64 address, u32 count);
void scan_exception(struct scan *scan, u64 exception);

#endif
