#include "inspector/graph/instances.h"
#include "plugins/commands/common/shared.h"

#define TEXT_ROWS 30

static void show_instances(struct doc *doc, struct heap *heap, const struct instances *found)
{
	static const struct doc_column columns[] = {
		{ "address", "Address" },
		{ "bytes", "Bytes" },
		{ "generation", "Space" },
		{ "type", "Type" },
	};

	doc_field(doc, "count", "Objects", doc_count(found->count));
	doc_field(doc, "bytes", "Bytes", doc_bytes(found->bytes));
	doc_table(doc, "objects", NULL, columns);
	for (u64 i = 0; i < found->nr_largest && !doc_stopped(doc); i++) {
		struct object object;

		object_load(heap, found->largest[i], &object);
		doc_row(doc, doc_address(object.address), doc_bytes(object.size),
			generation_of(heap, &object), doc_text(type_name(heap, object.type)));
	}
	doc_close(doc);
	doc_omitted(doc, found->count - found->nr_largest);
}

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
	show_instances(doc, heap, &found);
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
