#include <ctype.h>

#include "plugins/commands/shared.h"

#define TEXT_PATHS	  5
#define MAX_OTHER_HOLDERS 20

static bool is_on_path(const struct graph *graph, const struct path *path, u64 pos)
{
	vec_for_each(step, &path->steps)
		if (wide_get(&graph->pos, step->node) == pos)
			return true;
	return false;
}

/* Other roots that point straight at an object of the path, such as the frames that are using it. */
static void show_other_holders(struct doc *doc, struct heap *heap, const struct path *path,
			       u32 target)
{
	static const struct doc_column columns[] = {
		{ "kind", "Kind" }, { "tid", "Thread" }, { "name", "Root" },
		{ "address" },	    { "type", "Holds" },
	};
	const struct root *last = NULL;
	u64 count = 0;

	doc_table(doc, "also_held_by", "Also held by", columns);
	vec_for_each(hold, &heap->holds) {
		const struct root *root = &heap->roots.items[hold->root];
		struct object object;

		if (root == path->root || root == last || (hold->flags & HOLD_WEAK) ||
		    !(hold->pos == wide_get(&heap->graph->pos, target) ||
		      is_on_path(heap->graph, path, hold->pos)))
			continue;
		last = root;
		if (count++ >= doc_limit(doc, MAX_OTHER_HOLDERS))
			continue;
		object_load(heap, hold->pos, &object);
		doc_row(doc, doc_text(root_kind_name(root->kind)),
			doc_if(root->tid, doc_integer(root->tid)), doc_text(root->name),
			doc_address(object.address), doc_text(type_name(heap, object.type)));
	}
	doc_close(doc);
	doc_omitted(doc, count - MIN(count, doc_limit(doc, MAX_OTHER_HOLDERS)));
}

static int why_object(struct doc *doc, struct heap *heap, const char *text, bool keep_graph,
		      struct error *err)
{
	struct object object;
	struct path path;
	u32 node;
	int ret = argument_object(heap, text, &object, err);

	if (!ret)
		ret = keep_graph ? heap_graph(heap, err) : heap_graph_to(heap, object.pos, err);
	if (ret)
		return ret;
	node = graph_find(heap->graph, object.pos);
	doc_field(doc, "address", "Object", doc_address(object.address));
	doc_field(doc, "type", "Type", doc_text(type_name(heap, object.type)));
	doc_list(doc, "paths", NULL);
	if (node == NO_NODE) {
		say_unreachable(doc, heap);
	} else {
		path_init(&path, heap, node, true);
		doc_section(doc, NULL, "Shortest path");
		doc_field(doc, "count", NULL, doc_count(1));
		show_path(doc, heap, &path);
		show_other_holders(doc, heap, &path, node);
		doc_close(doc);
		path_free(&path);
	}
	doc_close(doc);
	return 0;
}

static int compare_groups(const void *a, const void *b)
{
	const struct path_group *x = a, *y = b;

	if (x->count != y->count)
		return COMPARE(y->count, x->count);
	return COMPARE(x->first_node, y->first_node);
}

static void show_group(struct doc *doc, struct heap *heap, const struct path_group *group)
{
	char *title = xasprintf("%s object%s, %s", format_count(group->count).text,
				group->count == 1 ? "" : "s", format_bytes(group->bytes).text);
	struct path path;

	path_init(&path, heap, group->last_node, group->count == 1);
	doc_section(doc, NULL, title);
	doc_field(doc, "count", NULL, doc_count(group->count));
	doc_field(doc, "bytes", NULL, doc_bytes(group->bytes));
	show_path(doc, heap, &path);
	show_other_holders(doc, heap, &path, group->last_node);
	doc_close(doc);
	path_free(&path);
	free(title);
}

static int why_type(struct doc *doc, struct heap *heap, const char *text, struct error *err)
{
	VEC(struct path_group) groups = {};
	size_t nr_types;
	u64 total = 0, live = 0, shown;
	bool *selected = NULL;
	int ret = heap_roots(heap, err);

	if (!ret)
		ret = argument_types(heap, text, &selected, err);
	nr_types = heap->types.len;
	if (!ret)
		ret = heap_path_groups(heap, err);
	if (ret)
		goto out;
	for (size_t id = 0; id < nr_types; id++)
		total += selected[id] ? heap->types.items[id]->count : 0;
	vec_for_each(group, &heap->path_groups->groups) {
		if (group->type && selected[group->type->id]) {
			vec_push(&groups, *group);
			live += group->count;
		}
	}
	vec_sort(&groups, compare_groups);
	shown = MIN(groups.len, doc_limit(doc, TEXT_PATHS));
	doc_field(doc, "objects", "Objects", doc_count(total));
	doc_field(doc, "live", "Live", doc_count(live));
	doc_list(doc, "paths", NULL);
	if (!live)
		say_unreachable(doc, heap);
	for (u64 i = 0; i < shown && !doc_stopped(doc); i++)
		show_group(doc, heap, &groups.items[i]);
	doc_close(doc);
	doc_omitted(doc, groups.len - shown);
out:
	vec_free(&groups);
	free(selected);
	return ret;
}

/* "Face" and "Add" are hexadecimal too, but an address has a digit in it. */
static bool is_address(const char *text)
{
	u64 address;

	return parse_address(text, &address) && strpbrk(text, "0123456789") &&
	       (isdigit((u8)*text) || strlen(text) >= 8);
}

static int why_run(struct request *request, struct doc *doc, struct error *err)
{
	const char *text = request->arguments.items[0];
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (ret)
		return ret;
	if (is_address(text))
		return why_object(doc, heap, text, request->session->interactive, err);
	return why_type(doc, heap, text, err);
}

static const struct command_ops why_command = {
	.name = "why",
	.summary = "Why is this object, or this type, alive?",
	.help = "Shows a shortest path from a root, preferring a static or a handle to a stack.\n"
		"Each step is an object and the field through which it holds the next; a linked\n"
		"list is one step. For a TYPE, like paths are merged and counted, and the path\n"
		"shown is that of the farthest object. TYPE is a whole name, or a part of one.",
	.arguments = "ADDRESS | TYPE",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = why_run,
};
REGISTER_COMMAND(why_command);
