#include <ctype.h>

#include "inspector/graph/path_merge.h"
#include "plugins/commands/common/shared.h"

#define TEXT_PATHS   5
#define TEXT_HOLDERS 8
/* Many paths can share an object that many roots hold. After so many rows, each lists only a few. */
#define MAX_HOLDER_ROWS 100000

/* The roots that point straight at the objects on the paths, chained by object. */
struct hold_index {
	struct hashmap first; /* by position: 1 + an index in heap->roots.holds */
	struct hold_link {
		u32 next;
		u32 count; /* of the chain from here on */
	} * links;
	u64 rows; /* that have been shown */
};

/* The object of step @i, or after the last step the target, which a folded step may hide. */
static u64 position_on(const struct graph *graph, const struct merged_path *answer, size_t i)
{
	return wide_get(&graph->pos, i < answer->path.steps.len ? answer->path.steps.items[i].node
								: answer->target);
}

static void index_holds(struct hold_index *index, const struct heap *heap,
			const struct merged_paths *answers)
{
	const struct hold *holds = heap->roots.holds.items;

	*index = (struct hold_index){ .links = xcalloc(heap->roots.holds.len,
						       sizeof(*index->links)) };
	vec_for_each(answer, &answers->paths)
		for (size_t i = 0; i <= answer->path.steps.len; i++)
			hashmap_slot(&index->first, position_on(heap->analysis.graph, answer, i));
	for (size_t i = heap->roots.holds.len; i--;) {
		u64 *first = hashmap_find(&index->first, holds[i].pos);

		if (!first || (holds[i].flags & HOLD_WEAK) ||
		    (*first && holds[*first - 1].root == holds[i].root))
			continue;
		index->links[i].next = *first;
		index->links[i].count = 1 + (*first ? index->links[*first - 1].count : 0);
		*first = i + 1;
	}
}

/* Such as the frames that are using the objects. */
static void show_other_holders(struct doc *doc, struct heap *heap, struct hold_index *index,
			       const struct merged_path *answer)
{
	static const struct doc_column columns[] = {
		{ "kind", "Kind" }, { "tid", "Thread" }, { "name", "Root" },
		{ "address" },	    { "type", "Holds" },
	};
	size_t nr_objects =
		answer->path.steps.len + (vec_last(&answer->path.steps).node != answer->target);
	u64 count = 0, shown = 0, limit = doc_limit(doc, TEXT_HOLDERS);

	if (index->rows > MAX_HOLDER_ROWS)
		limit = MIN(limit, TEXT_HOLDERS);
	doc_table(doc, "also_held_by", "Also held by", columns);
	for (size_t i = 0; i < nr_objects; i++) {
		struct object object;
		u32 at;

		object_load(heap, position_on(heap->analysis.graph, answer, i), &object);
		at = *hashmap_find(&index->first, object.pos);
		/* The path's own root holds its first object, and no other on it. */
		count += at ? index->links[at - 1].count - !i : 0;
		for (; at && shown < limit; at = index->links[at - 1].next) {
			const struct root *root =
				&heap->roots.list.items[heap->roots.holds.items[at - 1].root];

			if (!i && root == answer->path.root)
				continue;
			doc_row(doc, doc_text(root_kind_name(root->kind)),
				doc_if(root->tid, doc_integer(root->tid)), doc_text(root->name),
				doc_address(object.address),
				doc_text(type_name(heap, object.type)));
			shown++;
		}
	}
	doc_close(doc);
	index->rows += shown;
	doc_field(doc, "also_held_by_count", NULL, doc_count(count));
	doc_omitted(doc, count - MIN(count, shown));
}

static void show_roots_of_path(struct doc *doc, const struct merged_path *answer)
{
	const struct root_tally *tally = &answer->roots;
	struct strbuf name = {}, line = {};
	struct root root = *answer->path.root;

	if (tally->names_differ) {
		add_without_indexes(&name, root.name);
		root.name = strbuf_text(&name);
	}
	if (tally->nr_threads != 1)
		root.tid = 0;
	doc_section(doc, "root", NULL);
	doc_field(doc, "kind", NULL, doc_text(root_kind_name(root.kind)));
	doc_field(doc, "name", NULL, doc_text(root.name));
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
	doc_say(doc, DOC_PLAIN, "%s", strbuf_text(&line));
	strbuf_free(&line);
	strbuf_free(&name);
}

static void show_steps(struct doc *doc, struct heap *heap, const struct path *path)
{
	static const struct doc_column columns[] = {
		{ "type" }, { "field" }, { "repeat" }, { "address" }, { NULL, "Path" },
	};
	struct strbuf line = {};

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "steps", NULL, DOC_BARE, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(step, &path->steps) {
		struct object object;
		const char *type;

		node_object(heap->analysis.graph, step->node, &object);
		type = step->mixed ? "(objects of various types)" : type_name(heap, object.type);
		line.len = 0;
		strbuf_printf(&line, "-> %s", type);
		if (step->field && !step->mixed)
			strbuf_printf(&line, " %s%s", edge_takes_dot(&step->edge) ? "." : "",
				      step->field);
		if (step->repeat > 1)
			strbuf_printf(&line, "  x %s", format_count(step->repeat).text);
		doc_row(doc, doc_text(type), doc_text(step->field), doc_count(step->repeat),
			doc_address(object.address), doc_text(strbuf_text(&line)));
	}
	doc_close(doc);
	strbuf_free(&line);
}

/* Frees @answers. */
static void show_answers(struct doc *doc, struct heap *heap, struct merged_paths *answers)
{
	struct hold_index index;

	index_holds(&index, heap, answers);
	doc_list(doc, "paths", NULL);
	if (!answers->paths.len)
		say_unreachable(doc, heap);
	vec_for_each(answer, &answers->paths) {
		char *title =
			xasprintf("%s object%s, %s", format_count(answer->count).text,
				  answer->count == 1 ? "" : "s", format_bytes(answer->bytes).text);

		doc_section(doc, NULL, title);
		doc_field(doc, "count", NULL, doc_count(answer->count));
		doc_field(doc, "bytes", NULL, doc_bytes(answer->bytes));
		show_roots_of_path(doc, answer);
		show_steps(doc, heap, &answer->path);
		show_other_holders(doc, heap, &index, answer);
		doc_close(doc);
		free(title);
	}
	doc_close(doc);
	doc_omitted(doc, answers->omitted);
	hashmap_free(&index.first);
	free(index.links);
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

static int why_type(struct doc *doc, struct heap *heap, const char *text, struct error *err)
{
	struct merged_paths answers;
	bool *selected = NULL;
	u64 total = 0;
	int ret = argument_types(heap, text, &selected, err);

	if (!ret)
		ret = heap_merged_paths(heap, selected, doc_limit(doc, TEXT_PATHS), &answers, err);
	if (!ret) {
		vec_for_each(type, &heap->types.list)
			total += (*type)->count && selected[(*type)->id] ? (*type)->count : 0;
		doc_field(doc, "objects", "Objects", doc_count(total));
		doc_field(doc, "live", "Live", doc_count(answers.live));
		show_answers(doc, heap, &answers);
	}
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
		"shown is that of the farthest object.\n" TYPE_ARGUMENT_HELP,
	.arguments = "ADDRESS | TYPE",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = why_run,
};
REGISTER_COMMAND(why_command);
