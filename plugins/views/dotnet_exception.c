/* A .NET exception, as its message, its cause and the frames through which it was thrown. */
#include "inspector/heap/view.h"
#include "plugins/runtimes/coreclr/stack/exception.h"
#include "plugins/views/dotnet_delegate.h"

static const struct {
	const char *label, *field;
} properties[] = {
	{ "Message", "_message" },
	{ "InnerException", "_innerException" },
	{ "HResult", "_HResult" },
};

static void walk_frames(struct view_walk *walk, const struct clr_trace *trace)
{
	struct clr_trace_frame frame;
	bool more = true;

	for (u64 i = 0; more && clr_trace_read(walk->heap, trace, i, &frame); i++) {
		const char *method = dotnet_code_name(walk->heap, frame.pc);
		char *label =
			method ? xasprintf("at %s", method) : xasprintf("at %#" PRIx64, frame.pc);

		more = walk->visit(walk, &(struct entry){ label });
		free(label);
	}
}

static bool walk_exception(struct view_walk *walk, const struct object *exception)
{
	struct clr_trace trace;

	for (size_t i = 0; i < ARRAY_SIZE(properties); i++) {
		struct entry entry = { properties[i].label };

		if (!slot_of_field(walk->heap, exception, properties[i].field, &entry.value))
			return false;
		if (!walk->visit(walk, &entry))
			return true;
	}
	if (clr_trace_find(walk->heap, exception, &trace))
		walk_frames(walk, &trace);
	return true;
}

static const struct view_ops exception_view = {
	.type = "System.Exception",
	.walk = walk_exception,
};
REGISTER_VIEW(exception_view);
