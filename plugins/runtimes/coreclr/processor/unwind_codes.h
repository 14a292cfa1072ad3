/*
 * On x86-64, managed code is described by the unwind codes of Windows, on Linux too: a list of what the
 * prolog did, the last step first. Epilogs are not described, and are read from the code.
 */
#ifndef CORECLR_PROCESSOR_UNWIND_CODES_H
#define CORECLR_PROCESSOR_UNWIND_CODES_H

#include "inspector/arch/x86_64.h"
#include "inspector/unwind/unwind.h"

/* A header and 255 codes. */
#define UNWIND_CODES_MAX_SIZE 516
/* Enough code for any epilog, from its first pop on. */
#define EPILOG_MAX_SIZE 32

/* The core's number for a register as the processor numbers it; NR_X86_REGS if there is none. */
enum x86_64_reg reg_from_processor(u64 number);

/* The bytes that the record at the start of @codes takes, padding included; 0 if it is cut short. */
u32 unwind_codes_size(struct cursor codes);

/*
 * Turn @regs into those of the caller, by undoing as much of the prolog as has run at @offset in
 * the function. False if the codes are damaged or the stack cannot be read.
 */
bool unwind_prolog(struct cursor codes, u64 offset, struct target *target, struct regs *regs);

/* Whether @code, at @address in a method that spans @method, is an epilog that has freed the locals. */
bool is_epilog(struct cursor code, u64 address, const struct code_range *method);
/* Turn @regs into those of the caller, by running such an epilog. */
bool unwind_epilog(struct cursor code, struct target *target, struct regs *regs);

#endif
