#include "inspector/table/root_tables.h"

#include "inspector/heap/classes.h"
#include "inspector/heap/reading.h"

static const struct doc_column root_columns[] = {
	{ "retained", "Retained" }, { NULL, "Share" },	{ "objects", "Holds" }, { "kind", "Kind" },
	{ "tid", "Thread" },	    { "conservative" }, { "name", "Root" },
};

static void read_root(const struct table *table, u64 index, struct table_row *row)
{
	const struct root_usage *usage = table->source;
	const struct root_row *item = &usage->rows.items[index];
	const struct root *root = item->root;

	row_set(row, doc_bytes(item->retained), doc_share((double)item->retained / usage->live),
		doc_count(item->holds), doc_text(root_kind_name(root->kind)),
		doc_if(root->tid, doc_integer(root->tid)),
		doc_bool(root->flags & ROOT_CONSERVATIVE), doc_text(root->name));
}

struct table roots_table(const struct root_usage *usage)
{
	static const struct table_ops ops = { "roots", TABLE_COLUMNS(root_columns), read_root };

	return (struct table){ &ops, NULL, usage, usage->rows.len };
}

static const struct doc_column hold_columns[] = {
	{ "kind", "Kind" },	{ "tid", "Thread" }, { "weak", "Weak" },
	{ "pinned", "Pinned" }, { "name", "Root" },
};

static void read_hold(const struct table *table, u64 index, struct table_row *row)
{
	const struct hold *hold = ((const struct hold *const *)table->source)[index];
	const struct root *root = &table->heap->roots.list.items[hold->root];

	row_set(row, doc_text(root_kind_name(root->kind)),
		doc_if(root->tid, doc_integer(root->tid)), doc_bool(hold->flags & HOLD_WEAK),
		doc_bool(hold->flags & HOLD_PINNED), doc_text(root->name));
}

struct table holds_table(struct heap *heap, const struct hold_list *found)
{
	static const struct table_ops ops = { "roots", TABLE_COLUMNS(hold_columns), read_hold };

	return (struct table){ &ops, heap, found->first.items, found->first.len,
			       found->count - found->first.len };
}

static const struct doc_column path_hold_columns[] = {
	{ "kind", "Kind" }, { "tid", "Thread" }, { "name", "Root" },
	{ "address" },	    { "type", "Holds" },
};

static void read_path_hold(const struct table *table, u64 index, struct table_row *row)
{
	const struct hold *hold = ((const struct hold *const *)table->source)[index];
	const struct root *root = &table->heap->roots.list.items[hold->root];
	struct object object;

	object_load(table->heap, hold->pos, &object);
	row_set(row, doc_text(root_kind_name(root->kind)),
		doc_if(root->tid, doc_integer(root->tid)), doc_text(root->name),
		doc_address(object.address), doc_text(type_name(table->heap, object.type)));
}

struct table path_holds_table(struct heap *heap, const struct hold_list *found)
{
	static const struct table_ops ops = { "also_held_by", TABLE_COLUMNS(path_hold_columns),
					      read_path_hold };

	return (struct table){ &ops, heap, found->first.items, found->first.len,
			       found->count - MIN(found->count, found->first.len) };
}

static const struct doc_column step_columns[] = {
	{ "type" }, { "field" }, { "repeat" }, { "address" }, { NULL, "Path" },
};

static void read_step(const struct table *table, u64 index, struct table_row *row)
{
	const struct path_step *step = (const struct path_step *)table->source + index;
	struct strbuf *line = &row->texts[0];
	struct heap *heap = table->heap;
	struct object object;
	const char *type;

	node_object(heap->analysis.graph, step->node, &object);
	type = step->mixed ? "(objects of various types)" : type_name(heap, object.type);
	strbuf_printf(line, "-> %s", type);
	if (step->field && !step->mixed)
		strbuf_printf(line, " %s%s", edge_takes_dot(&step->edge) ? "." : "", step->field);
	if (step->repeat > 1)
		strbuf_printf(line, "  x %s", format_count(step->repeat).text);
	row_set(row, doc_text(type), doc_text(step->field), doc_count(step->repeat),
		doc_address(object.address), doc_text(strbuf_text(line)));
}

struct table steps_table(struct heap *heap, const struct path *path)
{
	static const struct table_ops ops = { "steps", TABLE_COLUMNS(step_columns), read_step,
					      TABLE_BARE };

	return (struct table){ &ops, heap, path->steps.items, path->steps.len };
}

static const struct doc_column node_columns[] = {
	{ "retained", "Retained" },
	{ NULL, "Share" },
	{ "bytes", "Own" },
	{ "address", "Address" },
	{ "type" },
	{ "root" },
	{ "field" },
	{ "links" },
	{ NULL, "Holder" },
	{ NULL }, /* a root's title, for a flame graph */
};

static void read_root_node(struct heap *heap, const struct dominator_row *item,
			   struct table_row *row)
{
	struct strbuf *label = &row->texts[0], *title = &row->texts[1];
	const struct root *root = node_root(heap->analysis.graph, item->node);
	u64 retained = node_retained(heap, item->node);

	add_root_title(title, root);
	describe_root(root, label);
	row_set(row, doc_bytes(retained),
		doc_share((double)retained / heap->analysis.graph->live_bytes), doc_bytes(0),
		doc_null(), doc_text(root->name), doc_text(root_kind_name(root->kind)), doc_null(),
		doc_count(1), doc_text(strbuf_text(label)), doc_text(strbuf_text(title)));
}

static void read_object_node(struct heap *heap, const struct dominator_row *item,
			     struct table_row *row)
{
	struct strbuf *label = &row->texts[0], *field = &row->texts[1];
	u32 node = item->node, idom = heap->analysis.dominators->idom[node];
	u64 retained = node_retained(heap, node);
	struct object object;

	node_object(heap->analysis.graph, node, &object);
	if (idom == heap->analysis.graph->parent[node] &&
	    node_is_object(heap->analysis.graph, idom)) {
		struct edge edge = node_edge(heap, node);

		add_edge_name(field, heap, &edge);
		strbuf_printf(label, "%s: ", strbuf_text(field));
	}
	strbuf_puts(label, type_name(heap, object.type));
	if (item->links > 1)
		strbuf_printf(label, " (a chain of %s)", format_count(item->links).text);
	if (idom == SUPER_ROOT)
		strbuf_puts(label, " (shared among roots)");
	row_set(row, doc_bytes(retained),
		doc_share((double)retained / heap->analysis.graph->live_bytes),
		doc_bytes(object.size), doc_address(object.address),
		doc_text(type_name(heap, object.type)), doc_null(),
		doc_if(field->len, doc_text(strbuf_text(field))), doc_count(item->links),
		doc_text(strbuf_text(label)), doc_null());
}

static void read_node(const struct table *table, u64 index, struct table_row *row)
{
	const struct dominator_row *item = (const struct dominator_row *)table->source + index;

	row->depth = item->depth;
	if (node_is_object(table->heap->analysis.graph, item->node))
		read_object_node(table->heap, item, row);
	else
		read_root_node(table->heap, item, row);
}

struct table dominators_table(struct heap *heap, const struct dominator_view *view)
{
	static const struct table_ops ops = { "nodes", TABLE_COLUMNS(node_columns), read_node,
					      TABLE_TREE };

	return (struct table){ &ops, heap, view->rows.items, view->rows.len, view->omitted };
}

static const struct doc_column group_columns[] = {
	{ "retained", "Retained" },
	{ NULL, "Share" },
	{ "bytes", "Own" },
	{ "address", "Address" },
	{ "count" },
	{ "type" },
	{ "root" },
	{ "field" },
	{ "links" },
	{ NULL, "Holder" },
};

/* A class's name is no content of the heap, and tells one Class from another. */
static void add_class_of(struct strbuf *label, struct heap *heap, const struct object *object)
{
	const struct class_ops *ops = object->type->runtime->ops->classes;
	u64 key;

	if (!ops || !ops->class_of(heap, object, &key))
		return;
	strbuf_puts(label, " of ");
	ops->name_class(heap, key, label);
}

static void add_group_label(struct strbuf *label, struct heap *heap,
			    const struct gathered_row *group, const struct object *object)
{
	const struct graph *graph = heap->analysis.graph;
	u64 entries;

	if (group->field)
		strbuf_printf(label, "%s: ", group->field);
	if (group->count > 1)
		strbuf_printf(label, "%s × ", format_count(group->count).text);
	if (!object->type) {
		struct root root = *node_root(graph, group->node);

		if (group->count > 1) {
			root.name = root.group_name;
			root.tid = 0;
		}
		describe_root(&root, label);
		return;
	}
	strbuf_puts(label, type_name(heap, object->type));
	if (group->count == 1)
		add_class_of(label, heap, object);
	if (group->links > group->count)
		strbuf_printf(label, " (%s linked)", format_count(group->links).text);
	else if (group->count == 1 && !object->type->elem_size &&
		 count_quickly(heap, object, &entries))
		strbuf_printf(label, " (%s)", format_count(entries).text);
	if (heap->analysis.dominators->idom[group->node] == SUPER_ROOT)
		strbuf_puts(label, " (shared)");
}

static void read_group(const struct table *table, u64 index, struct table_row *row)
{
	const struct gathered_row *group = (const struct gathered_row *)table->source + index;
	const struct graph *graph = table->heap->analysis.graph;
	bool is_rest = group->node == NO_NODE;
	struct strbuf *label = &row->texts[0];
	const struct root *root = NULL;
	struct object object = {};
	const char *type = NULL;

	if (is_rest) {
		strbuf_printf(label, "%s other%s", format_count(group->count).text,
			      group->count == 1 ? "" : "s");
	} else if (node_is_object(graph, group->node)) {
		node_object(graph, group->node, &object);
		type = type_name(table->heap, object.type);
	} else {
		root = node_root(graph, group->node);
		type = group->count > 1 ? root->group_name : root->name;
	}
	if (!is_rest)
		add_group_label(label, table->heap, group, &object);
	row->depth = group->depth;
	row_set(row, doc_bytes(group->retained),
		doc_share((double)group->retained / graph->live_bytes),
		doc_if(!is_rest, doc_bytes(group->bytes)),
		doc_if(object.type, doc_address(object.address)), doc_count(group->count),
		doc_text(type), doc_if(root, doc_text(root_kind_name(root->kind))),
		doc_text(group->field), doc_count(group->links), doc_text(strbuf_text(label)));
}

struct table gathered_table(struct heap *heap, const struct gathered_rows *rows)
{
	static const struct table_ops ops = { "groups", TABLE_COLUMNS(group_columns), read_group,
					      TABLE_TREE };

	return (struct table){ &ops, heap, rows->items, rows->len };
}
