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

/* The registers that hold an address which earlier instructions have built. Begin with zeros. */
struct built_addresses {
	u64 known;
	u64 before_epilog; /* known too, but for loads from the stack */
	u64 constant;	   /* these hold a number, which may be the first part of an address */
	u64 loaded;	   /* these were loaded from the address in @value */
	u64 value[MAX_REGS];
};

/*
 * Give the instructions of a function in their order. Where one completes an address that an
 * INSN_PAGE or an INSN_INSERT began, or calls a pointer that was loaded from one, its operand becomes
 * absolute, as on a processor that needs no such steps, and the result is true. Branches are ignored, so this is for names and not for a fault's address.
 */
bool insn_resolve(const struct arch *arch, struct built_addresses *built, struct insn *insn);

/* Decode the call that returns to @address, if there is one. */
bool insn_call_before(struct target *target, u64 address, struct insn *call);

/* Whether the instruction that ends at @address is a call, as one before a return address is. */
bool follows_call(struct target *target, u64 address);

#endif
