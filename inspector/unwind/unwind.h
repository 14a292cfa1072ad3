/*
 * The one unwinder. Native code is stepped by its call-frame information; a runtime steps the code
 * that it generated, through struct unwind_ops. A walk goes from the innermost frame outward:
 *
 *  1. Each frame is offered to step(). If it is not the runtime's, call-frame information is used.
 *  2. In a run of native frames, resume() is asked where the runtime's code was last left. The walk
 *     goes on from there if the native frames end, cannot be stepped or pass that place. Native
 *     steps that arrive in the runtime's code by themselves win, as they know more registers.
 *
 * A thread is walked once, and its stack is kept. None of this is for parallel loops.
 */
#ifndef UNWIND_UNWIND_H
#define UNWIND_UNWIND_H

#include "inspector/target/frame.h"

#define MAX_FRAMES (1u << 20)

enum stack_end {
	STACK_COMPLETE,
	STACK_NO_REGISTERS,
	STACK_NO_UNWIND_INFO, /* nothing describes the last frame's code */
	STACK_BAD_UNWIND_INFO,
	STACK_MEMORY_MISSING,
	STACK_DAMAGED, /* a step did not lead outward */
	STACK_TOO_DEEP,
};

/* Such as "its memory is not in the dump"; NULL for STACK_COMPLETE. */
const char *stack_end_text(enum stack_end end);

struct stack {
	const struct thread *thread;
	VEC(struct frame) frames; /* the innermost first */
	enum stack_end end;
};

/* One function's machine code. */
struct code_range {
	u64 start, end;
	const char *name; /* lasts as a place's strings do */
};

enum step_result {
	STEP_NOT_MINE,
	STEP_DONE,	/* the caller is filled in */
	STEP_OUTERMOST, /* the frame is the runtime's, and has no caller */
	STEP_FAILED,	/* the frame is the runtime's, but its caller cannot be found */
};

/* What the operations share during the walk of one thread. */
struct walk {
	void *context;		   /* the heap */
	const struct stack *stack; /* so far; its last frame is the one being stepped */
	u64 data[4];		   /* the runtime's, such as its next record; zero at first */
};

struct unwind_ops {
	/*
	 * If @frame is in the runtime's code, find its caller. @caller comes with the callee-saved
	 * registers of @frame and no others: set the pc, sp and those that @frame saved, and clear
	 * from ->regs.known those that are lost. It may set frame->data, caller->data and
	 * FRAME_INTERRUPTED in caller->flags, and correct frame->regs. The stack pointer must rise,
	 * unless the caller is an interrupted frame.
	 */
	enum step_result (*step)(struct walk *walk, struct frame *frame, struct frame *caller);
	/*
	 * Optional. Fill in the empty @frame from the innermost of the runtime's records of leaving
	 * its code (a transition frame, a frame anchor) whose stack pointer is above @above: that of
	 * the last frame that step() took or this gave, or 0. False if there is none. It is asked
	 * once for each run of native frames and after STEP_FAILED; the answer may go unused.
	 */
	bool (*resume)(struct walk *walk, u64 above, struct frame *frame);
	/*
	 * Name a frame that step() took: at most MAX_PLACES zeroed @places, inlined methods first.
	 * Returns how many; 0 for an unnamed one. It is asked for each frame, so cache the names.
	 */
	u32 (*describe)(void *context, const struct frame *frame, struct place *places);
	/* Optional. The method or stub whose code contains @address. */
	bool (*find_code)(void *context, u64 address, struct code_range *code);
	/*
	 * Optional. What a call of @address, or through the pointer stored at @address, leads to, if
	 * that takes more than find_code(), as with a stub that jumps to a method. Or NULL.
	 */
	const char *(*name_callee)(void *context, u64 address);
};

/* From now on, walk the runtime's code with @ops. Plugins use heap_stack(), which sees to this. */
void unwind_set_runtime(struct target *target, const struct unwind_ops *ops, void *context);
/* @context is about to be freed: drop it, and the stacks that were walked with it. */
void unwind_forget_runtime(struct target *target, const void *context);

/* The frames of @thread, one of target->threads. Never NULL. */
const struct stack *thread_stack(struct target *target, const struct thread *thread);

/* Fill in between 1 and MAX_PLACES @places, inlined functions first, and return how many. */
u32 frame_places(struct target *target, const struct frame *frame, struct place *places);
/* The function that owns @frame, for a message or a root's name; else its module. Never NULL. */
const char *frame_function(struct target *target, const struct frame *frame);

/* The function, native or the runtime's, whose code contains @address. */
bool code_find(struct target *target, u64 address, struct code_range *code);
/* What a call of or through @address leads to, or NULL. */
const char *code_callee(struct target *target, u64 address);

/*
 * Step one native frame by its call-frame information: for a runtime whose record holds the
 * registers of a native function rather than those of its caller. STACK_COMPLETE means that it
 * worked; the outermost frame then gets a @caller whose pc is unknown.
 */
enum stack_end unwind_native(struct target *target, struct frame *frame, struct frame *caller);

#endif
