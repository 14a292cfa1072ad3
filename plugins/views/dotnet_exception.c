/* A .NET exception, as its message, its cause and the frames through which it was thrown. */
#include "inspector/heap/view.h"
#include "plugins/views/dotnet_delegate.h"

/*
 * The bytes of _stackTrace are a header that begins with the number of frames, and then a record
 * for each that begins with its instruction pointer.
 */
#define TRACE_HEADER_SIZE 16
#define TRACE_FRAME_SIZE  32

static const struct {
	const char *label, *field;
} properties[] = {
	{ "Message", "_message" },
	{ "InnerException", "_innerException" },
	{ "HResult", "_HResult" },
};

/* From .NET 9 on, the bytes may be the first element of an array that keeps methods alive. */
static bool find_trace(struct heap *heap, const struct object *exception, struct object *trace)
{
	struct slot first;

	if (!object_get_object(heap, exception, "_stackTrace", trace))
		return false;
	if (trace->type->elem_size == 1)
		return true;
	return slot_of_element(heap, trace, 0, "", &first) && slot_get_object(heap, &first, trace);
}

static void walk_frames(struct view_walk *walk, const struct object *trace)
{
	u64 offset = trace->type->elem_offset, count, ip;
	bool more = true;

	if (!object_read(walk->heap, trace, offset, FIELD_U32, &count))
		return;
	for (offset += TRACE_HEADER_SIZE;
	     more && count-- && object_read(walk->heap, trace, offset, FIELD_U64, &ip);
	     offset += TRACE_FRAME_SIZE) {
		const char *method = dotnet_code_name(walk->heap, ip);
		char *label = method ? xasprintf("at %s", method) : xasprintf("at %#" PRIx64, ip);

		more = walk->visit(walk, &(struct entry){ label });
		free(label);
	}
}

static bool walk_exception(struct view_walk *walk, const struct object *exception)
{
	struct object trace;

	for (size_t i = 0; i < ARRAY_SIZE(properties); i++) {
		struct entry entry = { properties[i].label };

		if (!slot_of_field(walk->heap, exception, properties[i].field, &entry.value))
			return false;
		if (!walk->visit(walk, &entry))
			return true;
	}
	if (find_trace(walk->heap, exception, &trace))
		walk_frames(walk, &trace);
	return true;
}

static const struct view_ops exception_view = {
	.type = "System.Exception",
	.walk = walk_exception,
};
REGISTER_VIEW(exception_view);
