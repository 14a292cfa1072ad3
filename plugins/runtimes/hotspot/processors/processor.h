/*
 * All that differs in the JVM from one processor to another. On each, a whole frame ends with its
 * caller's frame pointer and the return address, and Java code preserves no other register.
 */
#ifndef PROCESSORS_PROCESSOR_H
#define PROCESSORS_PROCESSOR_H

#include "inspector/target/frame.h"

#define MAX_ENTRY_SAVED 10

/* One piece of the code that the JVM generated: a method, a stub or the interpreter. */
struct jit_code {
	struct target *target;
	u32 jdk;
	u64 start, end;
	u64 frame_size; /* in bytes, with the return address; 0 if it has none that is fixed */
	u64 built_at;	/* the end of the prolog */
	bool is_method, is_interpreter;

	void *context;
	/* Is @pc in any generated code? */
	bool (*is_generated)(void *context, u64 pc);
	/* Does this code have an oop map for @pc? If so, its frame is complete there. */
	bool (*has_map)(void *context, u64 pc);
};

struct jvm_processor {
	const struct arch *arch;

	/* In an interpreted frame, in words from its frame pointer. */
	s32 locals_slot, bytecode_slot;
	s8 last_fixed_slot; /* monitors and then operands lie below */
	/* The interpreter sets aside room for all operands, so the stack pointer is not their top. */
	bool reserves_operands;

	/* In an entry frame: its JavaCallWrapper, and its caller's registers from there downward. */
	s8 wrapper_slot;
	u8 nr_entry_saved, entry_saved[MAX_ENTRY_SAVED];

	u8 fp_location; /* the JVM's number for the frame pointer: it numbers halves of registers */
	u8 bytecode_reg; /* in which the running interpreter has its bytecode's address, or NO_REG */

	/*
	 * Find the caller of a frame that is not at a safepoint: it was interrupted, or called
	 * native code that never stops for one. False on failure, or if the recorded frame size
	 * should be used instead.
	 */
	bool (*leave_running)(const struct jit_code *code, const struct frame *frame,
			      struct frame *caller);
	/*
	 * The next 64-bit constant of the instructions in @code; false at the end. NULL if a method
	 * lists all its objects in its table.
	 */
	bool (*next_immediate)(struct cursor *code, u64 *value);
	/* The value that a method's entry barrier compares with its thread's, or 0. */
	u32 (*entry_guard)(struct cursor code);
};

extern const struct jvm_processor jvm_x86_64, jvm_aarch64;

/* Or NULL. */
const struct jvm_processor *jvm_processor_of(const struct arch *arch);

/* The caller of a frame that ends at @cfa with the saved frame pointer and the return address. */
bool jvm_leave(struct target *target, u64 cfa, struct frame *caller);
/* The same for a frame whose frame pointer leads to those two. */
bool jvm_leave_by_fp(struct target *target, const struct frame *frame, struct frame *caller);

static inline u64 frame_fp(const struct frame *frame)
{
	return frame->regs.value[frame->regs.arch->fp];
}

static inline bool returns_to_generated(const struct jit_code *code, const struct frame *caller)
{
	return code->is_generated(code->context, frame_pc(caller));
}

#endif
