#include "inspector/doc/pour.h"
#include "inspector/table/owner_tables.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/common/arguments.h"
#include "plugins/commands/common/phrases.h"

#define TEXT_PATHS   5
#define TEXT_HOLDERS 8

static void show_roots_of_path(struct doc *doc, const struct merged_path *answer)
{
	const struct root_tally *tally = &answer->roots;
	struct strbuf title = {}, line = {};
	struct root root = *answer->path.root;

	if (tally->names_differ)
		root.name = root.group_name;
	if (tally->nr_threads != 1)
		root.tid = 0;
	doc_section(doc, "root", NULL);
	doc_field(doc, "kind", NULL, doc_text(root_kind_name(root.kind)));
	doc_field(doc, "name", NULL, doc_text(root.name));
	add_root_title(&title, &root);
	doc_field(doc, NULL, NULL, doc_text(strbuf_text(&title)));
	doc_field(doc, "roots", NULL, doc_count(tally->nr_roots));
	if (tally->nr_threads)
		doc_field(doc, "threads", NULL, doc_count(tally->nr_threads));
	if (root.tid)
		doc_field(doc, "tid", NULL, doc_integer(root.tid));
	if (root.flags & ROOT_CONSERVATIVE)
		doc_field(doc, "conservative", NULL, doc_bool(true));
	doc_close(doc);

	describe_root(&root, &line);
	describe_tally(tally, &line);
	doc_say(doc, DOC_LINE, "%s", strbuf_text(&line));
	strbuf_free(&line);
	strbuf_free(&title);
}

/* Frees @answers. */
static void show_answers(struct doc *doc, struct heap *heap, struct merged_paths *answers)
{
	struct hold_list *holds = path_holds_create(heap, answers, doc_limit(doc, TEXT_HOLDERS));

	doc_list(doc, "paths", NULL);
	if (!answers->paths.len)
		say_unreachable(doc, heap);
	vec_for_each(answer, &answers->paths) {
		const struct hold_list *others = &holds[answer - answers->paths.items];
		char *title =
			xasprintf("%s object%s, %s", format_count(answer->count).text,
				  answer->count == 1 ? "" : "s", format_bytes(answer->bytes).text);

		doc_section(doc, NULL, title);
		doc_field(doc, "count", NULL, doc_count(answer->count));
		doc_field(doc, "bytes", NULL, doc_bytes(answer->bytes));
		show_roots_of_path(doc, answer);
		doc_add_table(doc, NULL, steps_table(heap, &answer->path), ALL_ROWS);
		doc_add_table(doc, "Also held by", path_holds_table(heap, others), ALL_ROWS);
		doc_field(doc, "also_held_by_count", NULL, doc_count(others->count));
		doc_close(doc);
		free(title);
	}
	doc_close(doc);
	doc_omitted(doc, answers->omitted);
	if (answers->paths.len)
		say_path_notation(doc, "x N stands for N linked objects");
	path_holds_destroy(holds, answers);
	merged_paths_free(answers);
}

static int why_object(struct doc *doc, struct heap *heap, const char *text, bool keep_graph,
		      struct error *err)
{
	struct merged_paths answers = {};
	struct merged_path answer = { .count = 1 };
	struct object object;
	int ret = argument_object(heap, text, &object, err);

	if (!ret)
		ret = keep_graph ? heap_graph(heap, err) : heap_graph_to(heap, object.pos, err);
	if (!ret)
		ret = heap_find_node(heap, object.pos, &answer.target, err);
	if (ret)
		return ret;
	if (answer.target != NO_NODE) {
		path_init(&answer.path, heap, answer.target, true);
		answer.bytes = object.size;
		answer.roots = (struct root_tally){ answer.path.root, 1, !!answer.path.root->tid };
		vec_push(&answers.paths, answer);
	}
	doc_field(doc, "address", "Object", doc_address(object.address));
	doc_field(doc, "type", "Type", doc_text(type_name(heap, object.type)));
	show_answers(doc, heap, &answers);
	return 0;
}

static void show_owners_of(struct doc *doc, struct heap *heap, const bool *selected)
{
	struct owner_shares shares = {};

	owners_of_types(heap->analysis.ownership, selected, &shares);
	doc_add_table(doc, NULL, owner_shares_table(heap, &shares), doc_limit(doc, TEXT_PATHS));
	vec_free(&shares);
}

/* Types that were added since the selection have no objects. */
static void show_selected(struct doc *doc, struct heap *heap, const bool *selected)
{
	struct type *most = NULL;
	struct strbuf name = {};
	u64 total = 0, others = 0;

	vec_for_each(type, &heap->types.list) {
		if (!(*type)->count || !selected[(*type)->id])
			continue;
		total += (*type)->count;
		others += !!most;
		most = most && most->count >= (*type)->count ? most : *type;
	}
	strbuf_puts(&name, most ? type_name(heap, most) : "");
	if (others)
		strbuf_printf(&name, " and %s more", format_count(others).text);
	doc_field(doc, NULL, others ? "Types" : "Type", doc_text(strbuf_text(&name)));
	doc_field(doc, "objects", "Objects", doc_count(total));
	strbuf_free(&name);
}

static int why_type(struct doc *doc, struct heap *heap, const char *text, struct error *err)
{
	struct merged_paths answers;
	bool *selected = NULL;
	int ret = argument_types(heap, text, &selected, err);

	if (!ret)
		ret = heap_ownership(heap, err);
	if (!ret)
		ret = heap_merged_paths(heap, selected, doc_limit(doc, TEXT_PATHS), &answers, err);
	if (!ret) {
		show_selected(doc, heap, selected);
		doc_field(doc, "live", "Live", doc_count(answers.live));
		show_owners_of(doc, heap, selected);
		show_answers(doc, heap, &answers);
	}
	free(selected);
	return ret;
}

static int why_run(struct request *request, struct doc *doc, struct error *err)
{
	const char *text = request->arguments.items[0];
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (ret)
		return ret;
	if (argument_is_address(text))
		return why_object(doc, heap, text, request->session->interactive, err);
	return why_type(doc, heap, text, err);
}

static const struct command_ops why_command = {
	.name = "why",
	.summary = "Why is this object, or this type, alive?",
	.help = "Shows a shortest path from a GC root, preferring a static field or a handle to a\n"
		"stack. Each step is an object and the field that refers to the next; a linked\n"
		"list is one step. For a TYPE, similar paths are merged and counted, and the path\n"
		"shown is that of the object farthest from the root.\n" TYPE_ARGUMENT_HELP,
	.arguments = "ADDRESS | TYPE",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = why_run,
};
REGISTER_COMMAND(why_command);
