/* Offsets in the notes of a Linux core. They are the same for every 64-bit processor. */
#ifndef FORMATS_CORE_NOTES_H
#define FORMATS_CORE_NOTES_H

#include "inspector/arch/arch.h"

/* NT_PRSTATUS. The general registers are followed by a flag that an NT_FPREGSET comes next. */
#define PRSTATUS_SIGNAL		0
#define PRSTATUS_CURRENT_SIGNAL 12
#define PRSTATUS_TID		32
#define PRSTATUS_REGS		112

static inline u32 prstatus_size(const struct arch *arch)
{
	return PRSTATUS_REGS + arch->regsets.general_size + sizeof(u64);
}

/* NT_PRPSINFO. */
#define PRPSINFO_STATE	   1
#define PRPSINFO_PID	   24
#define PRPSINFO_NAME	   40
#define PRPSINFO_ARGUMENTS 56
#define PRPSINFO_SIZE	   136
#define PRPSINFO_NAME_SIZE (PRPSINFO_ARGUMENTS - PRPSINFO_NAME)

#endif
