/* Call-frame information: how to get from a native frame to its caller. */
#ifndef UNWIND_CFI_H
#define UNWIND_CFI_H

#include "inspector/unwind/unwind.h"

struct cfi_rules;

/* The rules for the instruction at @address, or NULL. They last as long as the target. */
struct cfi_rules *cfi_find(struct target *target, u64 address);

/* As unwind_native(). It sets frame->cfa, and the flags that a signal frame calls for. */
enum stack_end cfi_step(struct target *target, const struct cfi_rules *rules, struct frame *frame,
			struct frame *caller);

#endif
