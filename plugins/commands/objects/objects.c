#include "inspector/doc/pour.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/common/arguments.h"

#define TEXT_ROWS 30

/* The name that all the selected types have, or NULL. */
static const char *only_name(struct heap *heap, const bool *selected)
{
	const char *name = NULL;

	for_each_type(type, heap) {
		if (!type->count || !selected[type->id])
			continue;
		if (name && strcmp(name, type_name(heap, type)) != 0)
			return NULL;
		name = type_name(heap, type);
	}
	return name;
}

static void show_objects(struct request *request, struct doc *doc, struct heap *heap,
			 const struct instances *found, const char *type)
{
	bool summaries = !doc->writer->all_rows || option_given(request, "values");
	struct object_listing listing;

	doc_field(doc, "count", found->retained ? "Live objects" : "Objects",
		  doc_count(found->count));
	doc_field(doc, "bytes", "Bytes", doc_bytes(found->bytes));
	if (type)
		doc_field(doc, NULL, "Type", doc_text(type));
	doc_add_table(
		doc, NULL,
		objects_table(&listing, heap, found,
			      (type ? LISTING_ONE_TYPE : 0) | (summaries ? LISTING_SUMMARIES : 0)),
		ALL_ROWS);
}

static int objects_run(struct request *request, struct doc *doc, struct error *err)
{
	bool retained = option_given(request, "retained");
	u64 limit = doc_limit(doc, TEXT_ROWS);
	enum object_filter filter;
	struct instances found;
	bool *selected = NULL;
	struct heap *heap;
	int ret = option_filter(request, &filter, err);

	if (!ret)
		ret = request_heap(request, &heap, err);
	if (!ret && !retained)
		ret = prepare_filter(heap, filter, err);
	if (!ret)
		ret = argument_types(heap, request->arguments.items[0], &selected, err);
	if (!ret)
		ret = retained ? heap_retaining_instances(heap, selected, limit, &found, err)
			       : heap_instances(heap, selected, filter, limit, &found, err);
	if (!ret) {
		show_objects(request, doc, heap, &found, only_name(heap, selected));
		instances_free(&found);
	}
	free(selected);
	return ret;
}

static const struct option_spec objects_options[] = {
	{ "live", OPTION_FLAG, NULL, "only live objects (reachable from a GC root)" },
	{ "dead", OPTION_FLAG, NULL, "only garbage" },
	{ "retained", OPTION_FLAG, NULL, "only live objects, sorted by retained size" },
	{ "values", OPTION_FLAG, NULL, "include the value summaries in JSON and CSV too" },
	{},
};

static const struct command_ops objects_command = {
	.name = "objects",
	.summary = "Which instances of a type are there?",
	.help = "Lists them, largest first, each with a summary of its value or its fields.\n" TYPE_ARGUMENT_HELP,
	.arguments = "TYPE",
	.min_arguments = 1,
	.max_arguments = 1,
	.options = objects_options,
	.run = objects_run,
};
REGISTER_COMMAND(objects_command);
