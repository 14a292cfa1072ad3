/* The frames that an exception recorded as it was thrown. */
#ifndef STACK_EXCEPTION_H
#define STACK_EXCEPTION_H

#include "inspector/load/describe.h"

struct clr_trace {
	struct object bytes;
	u64 count; /* as it claims */
	bool bare; /* it has only return addresses, as in NativeAOT */
};

struct clr_trace_frame {
	u64 pc;
	u64 method; /* its MethodDesc; 0 in a bare trace */
};

/* False if @exception has none. */
bool clr_trace_find(struct heap *heap, const struct object *exception, struct clr_trace *trace);
/* The innermost is 0. False past the last. */
bool clr_trace_read(const struct heap *heap, const struct clr_trace *trace, u64 index,
		    struct clr_trace_frame *frame);

#endif
