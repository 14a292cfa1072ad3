#include <ctype.h>

#include "plugins/commands/shared.h"

#define TEXT_PATHS   5
#define TEXT_HOLDERS 8

/* A path to show, and the objects that it stands for. */
struct answer {
	struct path path;
	u32 target;
	u64 count, bytes;
};

struct answer_vec VEC_OF(struct answer);

/* The roots that point straight at the objects on the paths, chained by object. */
struct hold_index {
	struct hashmap first; /* by position: 1 + an index in heap->holds */
	u32 *next;
};

/* The object of step @i, or after the last step the target, which a folded step may hide. */
static u64 position_on(const struct graph *graph, const struct answer *answer, size_t i)
{
	return wide_get(&graph->pos, i < answer->path.steps.len ? answer->path.steps.items[i].node
								: answer->target);
}

static void index_holds(struct hold_index *index, const struct heap *heap,
			const struct answer_vec *answers)
{
	*index = (struct hold_index){ .next = xcalloc(heap->holds.len, sizeof(*index->next)) };
	vec_for_each(answer, answers)
		for (size_t i = 0; i <= answer->path.steps.len; i++)
			hashmap_slot(&index->first, position_on(heap->graph, answer, i));
	for (size_t i = heap->holds.len; i--;) {
		const struct hold *hold = &heap->holds.items[i];
		u64 *first = hashmap_find(&index->first, hold->pos);

		if (first && !(hold->flags & HOLD_WEAK)) {
			index->next[i] = *first;
			*first = i + 1;
		}
	}
}

/* Such as the frames that are using the objects. */
static void show_other_holders(struct doc *doc, struct heap *heap, const struct hold_index *index,
			       const struct answer *answer)
{
	static const struct doc_column columns[] = {
		{ "kind", "Kind" }, { "tid", "Thread" }, { "name", "Root" },
		{ "address" },	    { "type", "Holds" },
	};
	size_t nr_objects =
		answer->path.steps.len + (vec_last(&answer->path.steps).node != answer->target);
	u64 count = 0, limit = doc_limit(doc, TEXT_HOLDERS);

	doc_table(doc, "also_held_by", "Also held by", columns);
	for (size_t i = 0; i < nr_objects; i++) {
		const struct root *last = answer->path.root;
		struct object object;

		object_load(heap, position_on(heap->graph, answer, i), &object);
		for (u32 at = *hashmap_find(&index->first, object.pos); at;
		     at = index->next[at - 1]) {
			const struct root *root =
				&heap->roots.items[heap->holds.items[at - 1].root];

			if (root != answer->path.root && root != last && count++ < limit)
				doc_row(doc, doc_text(root_kind_name(root->kind)),
					doc_if(root->tid, doc_integer(root->tid)),
					doc_text(root->name), doc_address(object.address),
					doc_text(type_name(heap, object.type)));
			last = root;
		}
	}
	doc_close(doc);
	doc_omitted(doc, count - MIN(count, limit));
}

static void add_answer(struct answer_vec *answers, struct heap *heap, u32 target, u64 count,
		       u64 bytes)
{
	vec_push(answers, (struct answer){ .target = target, .count = count, .bytes = bytes });
	path_init(&vec_last(answers).path, heap, target, count == 1);
}

/* Frees @answers. */
static void show_answers(struct doc *doc, struct heap *heap, struct answer_vec *answers)
{
	struct hold_index index;

	index_holds(&index, heap, answers);
	doc_list(doc, "paths", NULL);
	if (!answers->len)
		say_unreachable(doc, heap);
	vec_for_each(answer, answers) {
		char *title =
			xasprintf("%s object%s, %s", format_count(answer->count).text,
				  answer->count == 1 ? "" : "s", format_bytes(answer->bytes).text);

		doc_section(doc, NULL, title);
		doc_field(doc, "count", NULL, doc_count(answer->count));
		doc_field(doc, "bytes", NULL, doc_bytes(answer->bytes));
		show_path(doc, heap, &answer->path);
		show_other_holders(doc, heap, &index, answer);
		doc_close(doc);
		path_free(&answer->path);
		free(title);
	}
	doc_close(doc);
	hashmap_free(&index.first);
	free(index.next);
	vec_free(answers);
}

static int why_object(struct doc *doc, struct heap *heap, const char *text, bool keep_graph,
		      struct error *err)
{
	struct answer_vec answers = {};
	struct object object;
	u32 node;
	int ret = argument_object(heap, text, &object, err);

	if (!ret)
		ret = keep_graph ? heap_graph(heap, err) : heap_graph_to(heap, object.pos, err);
	if (ret)
		return ret;
	node = graph_find(heap->graph, object.pos);
	if (node != NO_NODE)
		add_answer(&answers, heap, node, 1, object.size);
	doc_field(doc, "address", "Object", doc_address(object.address));
	doc_field(doc, "type", "Type", doc_text(type_name(heap, object.type)));
	show_answers(doc, heap, &answers);
	return 0;
}

static int compare_groups(const void *a, const void *b)
{
	const struct path_group *x = a, *y = b;

	return x->count != y->count ? COMPARE(y->count, x->count)
				    : COMPARE(x->first_node, y->first_node);
}

static void show_groups(struct doc *doc, struct heap *heap, const bool *selected)
{
	VEC(struct path_group) groups = {};
	struct answer_vec answers = {};
	u64 total = 0, live = 0, shown;

	vec_for_each(type, &heap->types)
		total += (*type)->count && selected[(*type)->id] ? (*type)->count : 0;
	vec_for_each(group, &heap->path_groups->groups) {
		if (group->type && selected[group->type->id]) {
			vec_push(&groups, *group);
			live += group->count;
		}
	}
	vec_sort(&groups, compare_groups);
	shown = MIN(groups.len, doc_limit(doc, TEXT_PATHS));
	vec_for_each(group, &groups)
		if (answers.len < shown)
			add_answer(&answers, heap, group->last_node, group->count, group->bytes);
	doc_field(doc, "objects", "Objects", doc_count(total));
	doc_field(doc, "live", "Live", doc_count(live));
	show_answers(doc, heap, &answers);
	doc_omitted(doc, groups.len - shown);
	vec_free(&groups);
}

static int why_type(struct doc *doc, struct heap *heap, const char *text, struct error *err)
{
	bool *selected = NULL;
	int ret = argument_types(heap, text, &selected, err);

	if (!ret)
		ret = heap_path_groups(heap, err);
	if (!ret)
		show_groups(doc, heap, selected);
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
