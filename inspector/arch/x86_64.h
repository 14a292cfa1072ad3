/* x86-64's registers by name: for this folder, and for runtimes that have checked target->arch. */
#ifndef ARCH_X86_64_H
#define ARCH_X86_64_H

#include "inspector/arch/arch.h"

/* DWARF's numbers. */
/* clang-format off */
enum x86_64_reg {
	R_AX, R_DX, R_CX, R_BX, R_SI, R_DI, R_BP, R_SP,
	R_8, R_9, R_10, R_11, R_12, R_13, R_14, R_15,
	R_IP,
	NR_X86_REGS,
};
/* clang-format on */

extern const struct arch arch_x86_64;
extern const struct decoder_ops x86_64_decoder;

#endif
