/*
 * Stacks as a runtime's list_roots() needs them, and roots found by scanning memory for words that
 * look like references. A root's name never holds a thread id or an address, so it is the same in
 * every dump of the program.
 */
#ifndef LOAD_STACK_ROOTS_H
#define LOAD_STACK_ROOTS_H

#include "inspector/load/describe.h"

/* thread_stack(), with the frames of the heap's runtime. */
const struct stack *heap_stack(struct heap *heap, const struct thread *thread);

/*
 * For a runtime with exact roots, where it cannot decode them. Any word that points into an object
 * holds it, as a ROOT_CONSERVATIVE root named "stack of FUNCTION (conservative)". These add a
 * warning, and tell heap_lacks() of a stack that is not in the dump.
 */

/* The registers, and the stack from the red zone up to @base; 0 means to the end of its mapping. */
void scan_thread(struct heap *heap, const struct thread *thread, u64 base);
/* The known registers and the words of frame @index; all the rest, if the walk failed there. */
void scan_frame(struct heap *heap, const struct stack *stack, u32 index);
/* The words from @start to @end of the thread's stack, each under the frame in which it lies. */
void scan_stack_range(struct heap *heap, const struct thread *thread, u64 start, u64 end);

/*
 * For a runtime whose collector itself scans conservatively, and which gives the very ranges that
 * it would scan. Each word that points into an object pins it, and is named from DWARF:
 *
 *	local "cart" in checkout() at shop.c:42		ROOT_STACK
 *	stale slot in checkout()			ROOT_STACK, ROOT_CONSERVATIVE
 *	registry.slots[3].owner				ROOT_STATIC
 *	session.user					ROOT_THREAD_STATIC
 *
 * Memory that is not in the dump is told to heap_lacks().
 */
struct variable_scan {
	struct heap *heap;
	/* Optional: an address within the object that the collector takes @word to hold, or 0. */
	u64 (*resolve)(struct heap *heap, u64 word);
};

/* The words from @start to @end of the thread's stack, and with @registers those too, vector registers included. */
void scan_locals(const struct variable_scan *scan, const struct thread *thread, u64 start, u64 end,
		 bool registers);
void scan_globals(const struct variable_scan *scan, u64 start, u64 end);
/* @start is that of one module's block of thread-local storage, or of several side by side. */
void scan_thread_locals(const struct variable_scan *scan, const struct thread *thread, u64 start,
			u64 end);

#endif
