/* arm64's registers by name: for this folder, and for runtimes that have checked target->arch. */
#ifndef ARCH_AARCH64_H
#define ARCH_AARCH64_H

#include "inspector/arch/arch.h"

/* DWARF's numbers, which for x0 to x30 are also those in an instruction. */
enum aarch64_reg {
	A64_X0,
	A64_X8 = 8,
	A64_X19 = 19, /* the first that a callee saves */
	A64_X28 = 28,
	A64_FP,
	A64_LR,
	A64_SP,
	A64_PC,
	NR_A64_REGS,
};

#define A64_INSN_SIZE 4

struct insn;

extern const struct arch arch_aarch64;
extern const struct decoder_ops aarch64_decoder;

/* Fill in the kind, operands and written registers of @insn, from its address and bytes. */
void aarch64_classify(struct insn *insn);

#endif
