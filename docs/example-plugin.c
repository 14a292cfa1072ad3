/* A plugin with one command and one leak shape. plugins.md says how to build and use it. */
#include "inspector/cli/plugin.h"

HEAPSCOPE_PLUGIN;

static int sum_run(struct request *request, struct doc *doc, struct error *err)
{
	const char *type = request->arguments.items[0], *field = request->arguments.items[1];
	enum object_filter filter = option_given(request, "all") ? ALL_OBJECTS : LIVE_OBJECTS;
	struct object object;
	struct heap *heap;
	s64 sum = 0, value;
	u64 count = 0;
	int ret = request_heap(request, &heap, err);

	if (!ret)
		ret = heap_mark(heap, err);
	if (ret)
		return ret;
	for_each_object(object, heap, filter) {
		if (!type_is(heap, object.type, type))
			continue;
		if (!object_get_number(heap, &object, field, &value))
			return error_set(err, -EINVAL, "%s has no number '%s'", type, field);
		sum += value;
		count++;
	}
	doc_field(doc, "objects", "Objects", doc_count(count));
	doc_field(doc, "sum", "Sum", doc_integer(sum));
	return 0;
}

static const struct option_spec sum_options[] = {
	{ "all", OPTION_FLAG, NULL, "count garbage too" },
	{},
};

static const struct command_ops sum_command = {
	.name = "sum",
	.summary = "What does a field add up to?",
	.arguments = "TYPE FIELD",
	.min_arguments = 2,
	.max_arguments = 2,
	.options = sum_options,
	.run = sum_run,
};
REGISTER_COMMAND(sum_command);

/* We know our own code better than the general shape "collection" does, so we outrank it. */
static bool match_sessions(struct suspect *suspect)
{
	int sessions = hop_find(suspect, 0, "Corpus.Session");

	if (sessions == NO_HOP)
		return false;
	suspect_blame(suspect, suspect->holder, sessions);
	suspect->what =
		suspect_text(suspect, "%s sessions never ended", hop_count(suspect, sessions));
	return true;
}

static const struct leak_ops sessions_leak = {
	.name = "open-sessions",
	.rank = RANK_CAUSE,
	.fix = "End each session when its connection closes.",
	.match = match_sessions,
};
REGISTER_LEAK(sessions_leak);
