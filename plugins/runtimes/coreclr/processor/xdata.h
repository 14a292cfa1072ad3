/*
 * On arm64, managed code is described by the .xdata records of Windows, on Linux too. A record has a
 * code for each instruction of the prolog, the last one first, and of each epilog, in their order.
 */
#ifndef CORECLR_PROCESSOR_XDATA_H
#define CORECLR_PROCESSOR_XDATA_H

#include "inspector/unwind/unwind.h"

/* A header has one or two words. */
#define XDATA_HEAD_SIZE 8

/* The bytes that the record takes, without the address of its handler; 0 if @head is damaged. */
u32 xdata_size(struct cursor head);
/* The bytes of code that it describes; 0 if @head is damaged. */
u32 xdata_code_size(struct cursor head);

/*
 * Turn @regs into those of the caller, by undoing what is in effect at @offset in the function. Only
 * a frame that was @interrupted can be in an epilog, or have its return address still in lr. False if
 * the record is damaged or the stack cannot be read.
 */
bool xdata_unwind(struct cursor record, u64 offset, bool interrupted, struct target *target,
		  struct regs *regs);

#endif
