#include "inspector/graph/dominator_view.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/common/arguments.h"
#include "plugins/commands/common/phrases.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS     30
#define DEFAULT_NODES 500

static void show_view(struct doc *doc, struct heap *heap, const struct dominator_view *view)
{
	doc_add_table(doc, NULL, dominators_table(heap, view), ALL_ROWS);
	doc_field(doc, "omitted", NULL, doc_count(view->omitted));
}

int show_top(struct doc *doc, struct heap *heap, u32 top, u64 rows, struct error *err)
{
	struct dominator_view view;
	int ret = heap_dominator_view(heap, top, rows, &view, err);

	if (ret)
		return ret;
	show_view(doc, heap, &view);
	vec_free(&view.rows);
	return 0;
}

static int top_run(struct request *request, struct doc *doc, struct error *err)
{
	u64 rows = doc_limit(doc, TEXT_ROWS);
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
	if (ret)
		return ret;
	if (top != NO_NODE)
		return show_top(doc, heap, top, rows == UINT64_MAX ? DEFAULT_NODES : rows, err);
	show_view(doc, heap, &(struct dominator_view){});
	say_unreachable(doc, heap);
	return 0;
}

static const struct command_ops top_command = {
	.name = "top",
	.summary = "Which objects retain the most?",
	.help = "Shows the largest nodes of the dominator tree, or of the part below ADDRESS.\n"
		"Each node retains itself and all that can be reached only through it. A linked\n"
		"list is folded into its head. JSON has 500 nodes unless --limit is given.",
	.arguments = "[ADDRESS]",
	.max_arguments = 1,
	.run = top_run,
};
REGISTER_COMMAND(top_command);
