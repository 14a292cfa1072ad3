#include "inspector/graph/dominator_view.h"
#include "plugins/commands/common/shared.h"

#define TEXT_ROWS     30
#define DEFAULT_NODES 500

static const struct doc_column columns[] = {
	{ "retained", "Retained" },
	{ NULL, "Share" },
	{ "bytes", "Own" },
	{ "address", "Address" },
	{ "type" },
	{ "root" },
	{ "field" },
	{ "links" },
	{ NULL, "Holder" },
};

static void show_root_node(struct doc *doc, struct heap *heap, const struct dominator_row *row,
			   struct strbuf *label)
{
	const struct root *root = node_root(heap->analysis.graph, row->node);
	u64 retained = node_retained(heap, row->node);

	describe_root(root, label);
	doc_tree_row(doc, row->depth, doc_bytes(retained),
		     doc_share((double)retained / heap->analysis.graph->live_bytes), doc_bytes(0),
		     doc_null(), doc_text(root->name), doc_text(root_kind_name(root->kind)),
		     doc_null(), doc_count(1), doc_text(strbuf_text(label)));
}

static void show_object_node(struct doc *doc, struct heap *heap, const struct dominator_row *row,
			     struct strbuf *label)
{
	u32 node = row->node, idom = heap->analysis.dominators->idom[node];
	u64 retained = node_retained(heap, node);
	struct strbuf field = {};
	struct object object;

	node_object(heap->analysis.graph, node, &object);
	if (idom == heap->analysis.graph->parent[node] &&
	    node_is_object(heap->analysis.graph, idom)) {
		struct edge edge = node_edge(heap, node);

		add_edge_name(&field, heap, &edge);
		strbuf_printf(label, "%s: ", strbuf_text(&field));
	}
	strbuf_puts(label, type_name(heap, object.type));
	if (row->links > 1)
		strbuf_printf(label, " (a chain of %s)", format_count(row->links).text);
	if (idom == SUPER_ROOT)
		strbuf_puts(label, " (shared among roots)");
	doc_tree_row(doc, row->depth, doc_bytes(retained),
		     doc_share((double)retained / heap->analysis.graph->live_bytes),
		     doc_bytes(object.size), doc_address(object.address),
		     doc_text(type_name(heap, object.type)), doc_null(),
		     doc_if(field.len, doc_text(strbuf_text(&field))), doc_count(row->links),
		     doc_text(strbuf_text(label)));
	strbuf_free(&field);
}

int show_top(struct doc *doc, struct heap *heap, u32 top, u64 rows, struct error *err)
{
	struct dominator_view view;
	struct strbuf label = {};
	int ret = heap_dominator_view(heap, top, rows, &view, err);

	if (ret)
		return ret;
	doc_tree(doc, "nodes", NULL, columns);
	vec_for_each(row, &view.rows) {
		label.len = 0;
		if (node_is_object(heap->analysis.graph, row->node))
			show_object_node(doc, heap, row, &label);
		else
			show_root_node(doc, heap, row, &label);
	}
	doc_close(doc);
	doc_field(doc, "omitted", NULL, doc_count(view.omitted));
	doc_omitted(doc, view.omitted);
	strbuf_free(&label);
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
	doc_tree(doc, "nodes", NULL, columns);
	doc_close(doc);
	doc_field(doc, "omitted", NULL, doc_count(0));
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
