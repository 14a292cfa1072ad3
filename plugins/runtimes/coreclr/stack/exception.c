/* A trace is an array of bytes: a count, the thread, and then a record for each frame. */
#include "plugins/runtimes/coreclr/stack/exception.h"

#define HEADER_SIZE  16
#define FRAME_SIZE   32
#define FRAME_METHOD 16

bool clr_trace_find(struct heap *heap, const struct object *exception, struct clr_trace *trace)
{
	struct object outer;
	s64 count;

	trace->bare = object_get_number(heap, exception, "_idxFirstFreeStackTraceEntry", &count);
	if (trace->bare) {
		trace->count = (u32)count;
		return object_get_object(heap, exception, "_corDbgStackTrace", &trace->bytes);
	}
	if (!object_get_object(heap, exception, "_stackTrace", &outer))
		return false;
	trace->bytes = outer;
	/* Where methods can be unloaded, it is the first of the objects that keep them alive. */
	if (outer.type->elem_size != 1 && !object_get_element(heap, &outer, 0, &trace->bytes))
		return false;
	return object_read(heap, &trace->bytes, trace->bytes.type->elem_offset, FIELD_U32,
			   &trace->count);
}

bool clr_trace_read(const struct heap *heap, const struct clr_trace *trace, u64 index,
		    struct clr_trace_frame *frame)
{
	u64 offset = trace->bytes.type->elem_offset + HEADER_SIZE + index * FRAME_SIZE;

	if (trace->bare) {
		*frame = (struct clr_trace_frame){};
		return index < trace->count &&
		       object_read(heap, &trace->bytes, element_offset(trace->bytes.type, index),
				   FIELD_U64, &frame->pc);
	}
	return index < trace->count &&
	       object_read(heap, &trace->bytes, offset, FIELD_U64, &frame->pc) &&
	       object_read(heap, &trace->bytes, offset + FRAME_METHOD, FIELD_U64, &frame->method);
}
