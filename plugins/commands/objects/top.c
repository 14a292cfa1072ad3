#include "inspector/doc/pour.h"
#include "inspector/graph/dominator_view.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/common/arguments.h"
#include "plugins/commands/common/phrases.h"

#define TEXT_ROWS     40
#define DEFAULT_NODES 500

static void show_view(struct doc *doc, struct heap *heap, const struct dominator_view *view)
{
	doc_add_table(doc, NULL, dominators_table(heap, view), ALL_ROWS);
	doc_field(doc, "omitted", NULL, doc_count(view->omitted));
}

static int show_top(struct doc *doc, struct heap *heap, u32 top, u64 rows, struct error *err)
{
	struct dominator_view view;
	int ret = heap_dominator_view(heap, top, rows, &view, err);

	if (ret)
		return ret;
	show_view(doc, heap, &view);
	vec_free(&view.rows);
	return 0;
}

static void explain_groups(struct doc *doc, struct heap *heap, const struct gathered_rows *rows)
{
	bool several = false, shared = false;

	vec_for_each(row, rows) {
		if (row->node == NO_NODE || !node_is_object(heap->analysis.graph, row->node))
			continue;
		several |= row->count > 1;
		shared |= heap->analysis.dominators->idom[row->node] == SUPER_ROOT;
	}
	if (rows->len)
		doc_say(doc, DOC_FAINT,
			"'Own' includes a collection's arrays and nodes, which --raw shows.%s%s",
			several ? " A row of several objects shows the address of the largest."
				: "",
			shared ? " Shared objects are held by more than one root." : "");
}

/*
 * Text and HTML show either the grouped tree or single nodes. JSON has both, and formats with one
 * table have the nodes.
 */
static int show_trees(struct request *request, struct doc *doc, struct heap *heap, u32 top,
		      struct error *err)
{
	const struct writer_ops *writer = doc->writer;
	bool nodes_only = option_given(request, "raw") || writer->one_table || writer->only_for;
	bool with_nodes = nodes_only || !(writer->hides & DOC_FOR_PROGRAMS);
	bool is_text = writer->hides & DOC_NOT_IN_TEXT;
	u64 limit = doc_limit(doc, TEXT_ROWS);
	struct gathered_rows groups = {};
	int ret = 0;

	limit = limit == UINT64_MAX ? DEFAULT_NODES : limit;
	if (top != NO_NODE && !nodes_only)
		ret = heap_gather(heap, top, limit, is_text && !doc->limit, &groups, err);
	if (!ret && top == NO_NODE)
		show_view(doc, heap, &(struct dominator_view){});
	else if (!ret && with_nodes)
		ret = show_top(doc, heap, top, limit, err);
	if (!ret && !nodes_only) {
		doc_add_table(doc, NULL, gathered_table(heap, &groups), ALL_ROWS);
		explain_groups(doc, heap, &groups);
	}
	vec_free(&groups);
	return ret;
}

static int top_run(struct request *request, struct doc *doc, struct error *err)
{
	u32 top = SUPER_ROOT;
	struct object object;
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (!ret && request->arguments.len)
		ret = argument_object(heap, request->arguments.items[0], &object, err);
	if (!ret)
		ret = heap_dominators(heap, err);
	if (!ret && request->arguments.len)
		ret = heap_find_node(heap, object.pos, &top, err);
	if (!ret)
		ret = show_trees(request, doc, heap, top, err);
	if (!ret && top == NO_NODE)
		say_unreachable(doc, heap);
	return ret;
}

static const struct option_spec options[] = {
	{ "raw", OPTION_FLAG, NULL, "show single objects, and the internals of collections" },
	{},
};

static const struct command_ops top_command = {
	.name = "top",
	.summary = "Which objects retain the most?",
	.help = "Shows the dominator tree, or the part below ADDRESS. An object retains itself\n"
		"and everything that is reachable only through it. Siblings of the same type are\n"
		"merged into one row, and so are the nodes of a linked list. A row's retained\n"
		"size is its own size plus the rows below it. JSON has 500 rows unless --limit is\n"
		"given.",
	.options = options,
	.arguments = "[ADDRESS]",
	.max_arguments = 1,
	.run = top_run,
};
REGISTER_COMMAND(top_command);
