/* x86-64 instructions in our own terms. Only disasm.c knows capstone, whose versions differ. */
#ifndef TARGET_DISASM_H
#define TARGET_DISASM_H

#include "inspector/target/target.h"

#define MAX_INSN_BYTES 15
/* No register, or one that enum reg does not have. */
#define R_NONE NR_REGS

enum insn_kind {
	INSN_OTHER,
	INSN_CALL,
	INSN_JUMP,
	INSN_BRANCH, /* a conditional jump */
	INSN_RETURN,
	INSN_PUSH,
	INSN_POP,
	INSN_MOVE,
	INSN_LEA,
	INSN_ADD,
	INSN_SUB,
	INSN_DIVIDE,
	INSN_NOP, /* endbr64 too */
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_REG,
	OPERAND_IMMEDIATE, /* of a call or a jump, where it leads */
	OPERAND_MEMORY,	   /* at reg + index * scale + value; relative to rip, value alone */
};

struct operand {
	enum operand_kind kind;
	enum reg reg, index; /* the 64-bit register, whichever part of it is used */
	u8 scale;
	u8 size;	   /* in bytes */
	bool thread_local; /* the address counts from fs_base */
	s64 value;
};

struct insn {
	u64 address;
	u32 size;
	enum insn_kind kind;
	u32 writes;		    /* a bit for each register that it changes, rsp included */
	struct operand operands[4]; /* the destination first */
	u8 bytes[MAX_INSN_BYTES];
	char text[96]; /* in Intel's syntax; it differs between versions of capstone */
};

/*
 * Decode the instruction at @address; not for parallel loops. -EFAULT: its bytes are missing.
 * -EILSEQ: capstone does not know it, and @insn has the bytes that are there.
 */
int insn_decode(struct target *target, u64 address, struct insn *insn);

/* Decode the call that returns to @address, if there is one. */
bool insn_call_before(struct target *target, u64 address, struct insn *call);

/* Whether the instruction that ends at @address is a call, as one before a return address is. */
bool follows_call(struct target *target, u64 address);

#endif
