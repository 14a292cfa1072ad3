/* Decoding the instructions in a target's memory. */
#ifndef TARGET_DISASM_H
#define TARGET_DISASM_H

#include "inspector/arch/insn.h"
#include "inspector/target/target.h"

/*
 * Decode the instruction at @address; not for parallel loops. -EFAULT: its bytes are missing.
 * -EILSEQ: the decoder does not know it, and @insn has the bytes that are there.
 */
int insn_decode(struct target *target, u64 address, struct insn *insn);

/* Decode the call that returns to @address, if there is one. */
bool insn_call_before(struct target *target, u64 address, struct insn *call);

/* Whether the instruction that ends at @address is a call, as one before a return address is. */
bool follows_call(struct target *target, u64 address);

#endif
