#include "inspector/doc/pour.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/common/arguments.h"

#define TEXT_ROWS 30

static int objects_run(struct request *request, struct doc *doc, struct error *err)
{
	enum object_filter filter;
	struct instances found;
	bool *selected = NULL;
	struct heap *heap;
	int ret = option_filter(request, &filter, err);

	if (!ret)
		ret = request_heap(request, &heap, err);
	if (!ret)
		ret = prepare_filter(heap, filter, err);
	if (!ret)
		ret = argument_types(heap, request->arguments.items[0], &selected, err);
	if (!ret)
		ret = heap_instances(heap, selected, filter, doc_limit(doc, TEXT_ROWS), &found,
				     err);
	free(selected);
	if (ret)
		return ret;
	doc_field(doc, "count", "Objects", doc_count(found.count));
	doc_field(doc, "bytes", "Bytes", doc_bytes(found.bytes));
	doc_add_table(doc, NULL, objects_table(heap, &found), ALL_ROWS);
	instances_free(&found);
	return 0;
}

static const struct option_spec objects_options[] = {
	{ "live", OPTION_FLAG, NULL, "only objects that a root reaches" },
	{ "dead", OPTION_FLAG, NULL, "only garbage" },
	{},
};

static const struct command_ops objects_command = {
	.name = "objects",
	.summary = "Which instances of a type are there?",
	.help = "Lists them, largest first.\n" TYPE_ARGUMENT_HELP,
	.arguments = "TYPE",
	.min_arguments = 1,
	.max_arguments = 1,
	.options = objects_options,
	.run = objects_run,
};
REGISTER_COMMAND(objects_command);
