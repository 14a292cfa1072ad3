/* Instructions in our own terms. Only capstone.c knows capstone, whose versions differ. */
#ifndef ARCH_INSN_H
#define ARCH_INSN_H

#include "inspector/arch/arch.h"
#include "inspector/base/error.h"

#define MAX_INSN_BYTES 15

enum insn_kind {
	INSN_OTHER,
	INSN_CALL,
	INSN_JUMP,
	INSN_BRANCH, /* a conditional jump */
	INSN_RETURN,
	INSN_PUSH,
	INSN_POP,
	INSN_MOVE,
	INSN_MOVE_PAIR, /* of two registers to or from memory; the second is operands[2] */
	INSN_LEA,
	INSN_PAGE,   /* as INSN_LEA, but a later instruction adds the low bits of the address */
	INSN_INSERT, /* of an immediate, into the bits of a register that operands[2] has set */
	INSN_ADD,
	INSN_SUB,
	INSN_DIVIDE,
	INSN_NOP, /* also a marker of a branch target */
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_REG,
	OPERAND_IMMEDIATE, /* of a call or a jump, where it leads */
	OPERAND_MEMORY,	   /* at reg + index * scale + value; relative to the pc, value alone */
};

/* What an instruction does with a memory operand. One that reads and then writes counts as a write. */
enum operand_access {
	ACCESS_UNKNOWN,
	ACCESS_READ,
	ACCESS_WRITE,
};

/* The part of the index register that counts. */
enum index_width {
	INDEX_64,
	INDEX_32,
	INDEX_SIGNED_32,
};

struct operand {
	enum operand_kind kind;
	u32 reg, index; /* the 64-bit register, whichever part of it is used */
	u8 scale;
	u8 size;	   /* in bytes */
	bool thread_local; /* the address counts from the thread pointer */
	s64 value;
	enum operand_access access;
	enum index_width index_width;
};

struct insn {
	u64 address;
	u32 size;
	enum insn_kind kind;
	u64 writes;		    /* a bit for each register that it changes, sp included */
	struct operand operands[4]; /* the destination first */
	u8 bytes[MAX_INSN_BYTES];
	char text[96]; /* only for display: it differs between versions of capstone */
};

struct decoder_ops {
	u32 max_size;	  /* of an instruction */
	u8 call_sizes[8]; /* the sizes that a call can have, the most common first; then 0 */

	/* NULL on failure. */
	struct decoder *(*open)(struct error *err);
	void (*close)(struct decoder *decoder);
	/*
	 * @insn comes with its address and with @size bytes. Fill in the rest and the true size, or
	 * return false and leave it unchanged.
	 */
	bool (*decode)(struct decoder *decoder, struct insn *insn);
	/* Whether the 32 bits @word, at @at in code, may help to form an address from @start to @end. */
	bool (*may_address)(u64 at, u32 word, u64 start, u64 end);
};

#endif
