#include "plugins/commands/browse/questions.h"

#include "inspector/cli/request.h"
#include "inspector/cli/words.h"
#include "inspector/diagnosis/ownership.h"
#include "inspector/doc/pour.h"
#include "inspector/graph/index.h"
#include "inspector/heap/reading.h"
#include "inspector/heap/type_names.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/objects/sections.h"

static const struct {
	const char *command, *title;
} views[] = {
	[VIEW_FIELDS] = { "object", "" },
	[VIEW_RAW_FIELDS] = { "object --raw", "Fields of " },
	[VIEW_REFERRERS] = { "refs", "References of " },
	[VIEW_PATH] = { "why", "Path to " },
	[VIEW_RETAINED] = { NULL, "Retained by " },
	[VIEW_INSTANCES] = { "objects", "Instances of " },
	[VIEW_OWNERS] = { NULL, "" },
	[VIEW_COMMAND] = { NULL, "" },
};

static int run_command(struct session *session, const struct question *question, struct doc *doc,
		       struct error *err)
{
	bool native = session->native;
	struct words words = {};
	int ret = 0;

	session->hurried = question->view != VIEW_COMMAND && question->limit == FIRST_ROWS;
	if (native)
		words_split(&words, "--native");
	if (question->view == VIEW_COMMAND) {
		words_split(&words, question->text);
	} else {
		words_split(&words, views[question->view].command);
		words_split(&words, "--");
		vec_push(&words.list,
			 arena_strdup(&words.arena,
				      question->text ?: format_address(question->address).text));
	}
	if (words.open_quote || words.pipeline)
		ret = error_set(err, -EUSAGE, "%s",
				words.pipeline ? "a pipe works only in the shell"
					       : "a quote is not closed");
	if (!ret)
		ret = command_line_fill(words.list.len, words.list.items, session, doc, err);
	session->native = native;
	session_first_runtime(session);
	words_free(&words);
	return ret;
}

/* `top` shows the largest nodes at any depth, where a browser needs the children of one. */
static int show_children(struct doc *doc, struct heap *heap, u32 node, struct error *err)
{
	struct dominator_view view;
	int ret = heap_dominator_children(heap, node, doc->limit, &view, err);
	bool is_cut = view.omitted;

	view.omitted = 0;
	doc_add_table(doc, NULL, dominators_table(heap, &view), ALL_ROWS);
	doc_omitted(doc, is_cut ? DOC_UNCOUNTED : 0);
	vec_free(&view.rows);
	return ret;
}

/* Not run as a command, since `owners` would build a second graph to include malloc's chunks. */
static int show_table(struct session *session, struct question *question, struct doc *doc,
		      struct error *err)
{
	u32 needs = LACKS_ANY;
	int ret;

	session_serve(session, &needs);
	ret = question->heap ? 0 : session_loaded_heap(session, &question->heap, err);
	if (!ret) {
		heap_prefer_indexes(question->heap);
		ret = question->view == VIEW_OWNERS
			      ? show_owners(doc, question->heap, doc->limit, err)
			      : show_children(doc, question->heap, question->node, err);
	}
	session_report(session, doc);
	session_serve(session, NULL);
	return ret;
}

static struct selection select_rows(const struct row *row, const struct question *question)
{
	struct selection selection = { .only_tables = row->parent,
				       .omits_siblings = question->view == VIEW_RETAINED };

	if (question->view == VIEW_RETAINED && row->parent) {
		selection.children_only = true;
		selection.depth = 1;
		selection.grid = row->grid;
	}
	selection.brief = question->view == VIEW_FIELDS;
	selection.with_folded =
		question->view == VIEW_COMMAND && starts_with(question->text, "stacks");
	if (question->view == VIEW_REFERRERS && row->parent)
		selection.without_table = "outgoing";
	return selection;
}

int ask(struct session *session, struct row *row, struct question question, struct error *err)
{
	struct doc doc;
	int ret;

	row_begin_answer(row, question);
	question = row->answer->question;
	capture_begin(&doc, row, select_rows(row, &question));
	ret = question.view == VIEW_RETAINED || question.view == VIEW_OWNERS
		      ? show_table(session, &question, &doc, err)
		      : run_command(session, &question, &doc, err);
	capture_end(&doc);
	if (row->grid && row->grid->is_tree)
		rows_sort(row, row->grid);
	return ret;
}

/* Roots of one name, such as those of several threads, are told apart by what they retain. */
static u32 node_of_root(const struct heap *heap, const struct subject *subject)
{
	const struct graph *graph = heap->analysis.graph;

	for (u32 node = SUPER_ROOT + 1; !node_is_object(graph, node); node++)
		if (node_retained(heap, node) == subject->retained &&
		    !strcmp(node_root(graph, node)->name, subject->root))
			return node;
	return NO_NODE;
}

/* The largest object that the owner's field leads to, or its root. */
static u32 node_of_owner(const struct heap *heap, const char *name)
{
	const struct ownership *table = heap->analysis.ownership;
	const struct strmap_entry *entry = table ? strmap_find(&table->by_name, name) : NULL;

	if (!entry || !entry->value)
		return NO_NODE;
	return table->tree.weights[table->owners.items[entry->value].entry].node ?: NO_NODE;
}

/* The object that stands for a root: the one that has most of what it retains, if there is one. */
static u32 main_child(struct heap *heap, u32 root)
{
	struct dominator_view view;
	u32 node = root;

	if (!heap_dominator_children(heap, root, 1, &view, NULL) && view.rows.len == 2 &&
	    node_retained(heap, vec_last(&view.rows).node) > node_retained(heap, root) / 2)
		node = vec_last(&view.rows).node;
	vec_free(&view.rows);
	return node;
}

static u32 node_of_subject(struct heap *heap, const struct subject *subject)
{
	struct object object;
	u32 node = NO_NODE;

	/* A typed command may have been stopped while it built the graph anew. */
	if (!heap->analysis.dominators || heap_graph(heap, NULL))
		return NO_NODE;
	if (object_at(heap, subject->address, &object))
		return heap_find_node(heap, object.pos, &node, NULL) ? NO_NODE : node;
	if (subject->root)
		return node_of_root(heap, subject);
	return subject->owner ? node_of_owner(heap, subject->owner) : NO_NODE;
}

static bool is_walked(const struct heap *heap)
{
	return heap && heap->stages.done[STAGE_WALKED] && !heap->stages.failures[STAGE_WALKED];
}

static bool has_object(const struct heap *heap, u64 address)
{
	struct object object;

	return is_walked(heap) && object_at(heap, address, &object);
}

/* The heap that is browsed, unless @address is a chunk's or another runtime's. NULL if it is unread. */
static struct heap *heap_of(const struct session *session, u64 address)
{
	struct heap *heap = session->native || !session->heap ? session->whole : session->heap;

	if (has_object(heap, address))
		return heap;
	vec_for_each(other, &session->others) {
		if (has_object(other->whole, address))
			return other->whole;
		if (has_object(other->heap, address))
			return other->heap;
	}
	if (has_object(session->whole, address))
		return session->whole;
	return is_walked(heap) ? heap : NULL;
}

struct question question_about(struct session *session, const struct subject *subject,
			       enum view view)
{
	struct heap *heap = heap_of(session, subject->address);
	struct question question = { view ?: VIEW_FIELDS, heap, .node = NO_NODE,
				     .limit = FIRST_ROWS };
	struct object object;
	bool is_object = heap && object_at(heap, subject->address, &object), exists;

	if (subject->command && !view)
		return (struct question){ VIEW_COMMAND, .text = subject->command,
					  .limit = MORE_ROWS };
	if (!heap)
		return (struct question){};
	if (!is_object || view == VIEW_RETAINED)
		question.node = node_of_subject(heap, subject);
	if (question.node != NO_NODE && !node_is_object(heap->analysis.graph, question.node) &&
	    view != VIEW_RETAINED)
		question.node = main_child(heap, question.node);
	if (question.node != NO_NODE && node_is_object(heap->analysis.graph, question.node)) {
		node_object(heap->analysis.graph, question.node, &object);
		is_object = true;
	}
	if (!view && !is_object)
		question.view = question.node != NO_NODE ? VIEW_RETAINED : VIEW_INSTANCES;
	question.address = is_object ? object.address : 0;
	exists = question.view == VIEW_RETAINED ? question.node != NO_NODE : is_object;
	if (question.view == VIEW_INSTANCES) {
		question.text = subject->type ?: is_object ? type_name(heap, object.type) : NULL;
		exists = question.text;
	}
	return exists ? question : (struct question){};
}

void add_question(struct strbuf *out, const struct question *question)
{
	struct heap *heap = question->heap;
	struct object object;

	strbuf_puts(out, views[question->view].title);
	if (question->text) {
		strbuf_puts(out, question->text);
	} else if (question->address && object_at(heap, question->address, &object)) {
		add_short_name(out, type_name(heap, object.type));
		strbuf_printf(out, " %s", format_address(object.address).text);
	} else if (question->node != SUPER_ROOT) {
		add_root_title(out, node_root(heap->analysis.graph, question->node));
	}
}

void add_subject(struct strbuf *out, struct session *session, const struct subject *subject)
{
	struct heap *heap = heap_of(session, subject->address);
	struct object object;

	if (!heap || !object_at(heap, subject->address, &object)) {
		strbuf_puts(out, subject->owner ?: subject->root ?: subject->type ?: "");
		return;
	}
	strbuf_printf(out, "%s ", format_address(object.address).text);
	add_short_name(out, type_name(heap, object.type));
	strbuf_puts(out, "  ");
	add_summary(out, heap, &object);
}

void prepare_answers(struct session *session)
{
	struct heap *heap = heap_of(session, 0);
	struct row unseen = {};
	struct object object;
	struct error ignored;

	if (!heap || !heap->analysis.dominators ||
	    heap->analysis.graph->first_object == heap->analysis.graph->nr_nodes)
		return;
	node_object(heap->analysis.graph, heap->analysis.graph->first_object, &object);
	for (enum view view = VIEW_FIELDS; view <= VIEW_INSTANCES && !interrupted(); view++)
		ask(session, &unseen,
		    question_about(session, &(struct subject){ object.address }, view), &ignored);
	row_clear(&unseen);
}
