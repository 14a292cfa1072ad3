/* The instruction that the processor could not execute, and why. */
#ifndef UNWIND_TRAP_H
#define UNWIND_TRAP_H

#include "inspector/base/text.h"
#include "inspector/target/disasm.h"
#include "inspector/unwind/unwind.h"

/* An address below this is taken for a null pointer and an offset. */
#define NULL_RANGE (64 * KiB)

struct trap {
	const struct stack *stack;
	u32 frame; /* the index of the one that trapped */
	int signal;
	bool has_insn, has_address;
	struct insn insn;
	u64 address;	    /* that it could not use */
	const char *access; /* "read", "write" or "execute"; NULL if it cannot be told */
	bool stack_overflow;
	bool null_pointer;
	struct strbuf pointer; /* where the bad pointer came from, as the source has it; or empty */
};

/*
 * Find the trap behind the signal that ended the process, also where a handler took it and then
 * aborted. The caller frees trap->pointer.
 */
bool trap_find(struct target *target, struct trap *trap);

/*
 * Append the source's name for the value of @operand, a register or a word of memory, as the
 * instruction at the pc of @frame sees it: "order->customer". False if that cannot be told.
 */
bool operand_origin(struct target *target, const struct frame *frame, const struct operand *operand,
		    struct strbuf *out);

#endif
