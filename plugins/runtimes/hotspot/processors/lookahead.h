/*
 * Finds the return address of arm64 code that the JVM generated. That code has no unwind
 * information, sometimes keeps its return address in a register, and pushes registers in
 * mid-method. So its instructions are simulated from the pc, tracking the stack pointer, until the
 * frame's layout is known.
 */
#ifndef PROCESSORS_LOOKAHEAD_H
#define PROCESSORS_LOOKAHEAD_H

#include "plugins/runtimes/hotspot/processors/processor.h"

/* From the weakest evidence to the strongest. */
enum way_out {
	WAY_NONE,
	WAY_JUMP,   /* to other code, or through a register; it may be a tail call */
	WAY_RETURN, /* or a safepoint, where the frame's size gives the caller */
};

/* @after gets the registers that are known on the way out, with the return address in x30. */
enum way_out look_ahead(const struct jit_code *code, const struct frame *frame, struct regs *after);

#endif
