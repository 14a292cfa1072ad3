/*
 * Where arm64 code that the JVM generated will return to. That code has no unwind information, keeps
 * its return address in a register at times, and pushes registers in mid-method. So its instructions
 * are followed from the pc, with their effect on the stack pointer, until the frame's state is plain.
 */
#ifndef PROCESSORS_LOOKAHEAD_H
#define PROCESSORS_LOOKAHEAD_H

#include "plugins/runtimes/hotspot/processors/processor.h"

/* In rising order of what they prove. */
enum way_out {
	WAY_NONE,
	WAY_JUMP,   /* to other code, or through a register; it may be a tail call */
	WAY_RETURN, /* or a safepoint, from which the frame's size leads out */
};

/* @after gets the registers that are known on the way out, with the return address in x30. */
enum way_out look_ahead(const struct jit_code *code, const struct frame *frame, struct regs *after);

#endif
