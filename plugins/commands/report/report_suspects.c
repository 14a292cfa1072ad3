/* The suspects of a report, with their paths. */
#include <ctype.h>

#include "inspector/cli/request.h"
#include "inspector/heap/view.h"
#include "inspector/paths/root_tally.h"
#include "plugins/commands/common/phrases.h"
#include "plugins/commands/report/report.h"
#include "plugins/commands/report/verdict.h"

#define SUSPECTS_FOR_PEOPLE 10
/* How many steps of a path are shown beyond the objects that are blamed. */
#define STEPS_BEYOND 6
/* In text, a long path to the holder is cut to this many steps at each end. */
#define HOPS_AFTER_ROOT	   1
#define HOPS_BEFORE_HOLDER 4

const char *report_sentence(struct report *report, const char *clause)
{
	char *sentence = arena_printf(&report->arena, "%s", clause);

	if (starts_with(clause, "the ") || starts_with(clause, "a ") || starts_with(clause, "one "))
		sentence[0] = toupper(sentence[0]);
	return sentence;
}

void report_show_advice(struct doc *doc, const struct report *report, const char *fix,
			const char *command, const char *argument)
{
	struct strbuf line = {};

	if (command)
		request_suggest(report->request, command, argument, &line);
	doc_field(doc, "fix", "Fix", doc_text(fix));
	doc_field(doc, "next", command ? "Next" : NULL,
		  doc_text(command ? strbuf_text(&line) : NULL));
	strbuf_free(&line);
}

/* The field that leads to the next step. *@hop is advanced past a collection's internal objects. */
static const char *step_field(struct suspect *suspect, int *hop)
{
	int last = hop_last_part(suspect, *hop);
	const char *field = suspect_hop(suspect, last)->field;
	const struct view_ops *view = NULL;

	if (last == *hop)
		return field;
	/* A wrapper's part is another collection, whose view knows the entries. */
	for (int part = *hop; part < last; part++)
		view = view_find(suspect->heap, suspect_hop(suspect, part)->type) ?: view;
	*hop = last;
	return view && *field ? view_entry_step(view, field) : field;
}

static void show_step(struct doc *doc, struct suspect *suspect, int hop, const char *field)
{
	const struct hop *step = suspect_hop(suspect, hop);
	const char *line = hop_name(suspect, hop);
	struct object object;

	if (step->linked)
		line = suspect_text(suspect, "%s (linked)", line);
	if (field)
		line = suspect_text(suspect, "%s %s%s", line,
				    field == step->field && edge_takes_dot(&step->edge) ? "." : "",
				    field);
	hop_object(suspect, hop, &object);
	doc_row(doc, doc_count(step->count), doc_bytes(step->reach), doc_text(line),
		doc_text(type_name(suspect->heap, step->type)), doc_text(field),
		doc_bytes(step->retained), doc_address(object.address));
}

/* The way to a service can lead through a dozen of a framework's objects, which say little. */
static bool is_far_from_both_ends(const struct suspect *suspect, int hop)
{
	int end = MIN(suspect->holder, suspect->pile) - HOPS_BEFORE_HOLDER;

	if (hop > suspect->holder + HOPS_BEFORE_HOLDER &&
	    suspect->pile - suspect->holder > 3 * HOPS_BEFORE_HOLDER)
		return hop < suspect->pile - HOPS_BEFORE_HOLDER;
	return end - HOPS_AFTER_ROOT > 2 && hop >= HOPS_AFTER_ROOT && hop < end;
}

static void show_trail(struct doc *doc, struct suspect *suspect, u32 reader)
{
	static const struct doc_column columns[] = {
		{ "count", "Count" }, { "reach", "Leads to" }, { NULL, "Path" }, { "type" },
		{ "field" },	      { "retained" },	       { "address" },
	};
	int last = MAX(suspect->culprit, suspect->pile), beyond = 0, skipped = 0;

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "path", NULL, reader, columns,
					   ARRAY_SIZE(columns) });
	for (int hop = 0; suspect_hop(suspect, hop); hop++) {
		int shown = hop;
		const char *field = step_field(suspect, &hop);
		bool ends = hop >= last &&
			    (beyond++ == STEPS_BEYOND || !hop_carries(suspect, hop + 1, last));

		if (reader == DOC_FOR_PEOPLE && is_far_from_both_ends(suspect, shown)) {
			skipped++;
			continue;
		}
		if (skipped)
			doc_row(doc, doc_text(""), doc_text(""),
				doc_text(suspect_text(suspect, "... %d more", skipped)), doc_null(),
				doc_null(), doc_null(), doc_null());
		skipped = 0;
		show_step(doc, suspect, shown, ends || !*field ? NULL : field);
		if (ends)
			break;
	}
	doc_close(doc);
}

static void show_root(struct doc *doc, struct suspect *suspect)
{
	const struct root *root = suspect->root;
	const char *kind = root ? root_kind_name(root->kind) : NULL;
	struct root_tally tally = hop_roots(suspect, suspect->culprit);
	struct strbuf title = {};

	doc_field(doc, "root", NULL, doc_text(root ? root->name : NULL));
	doc_field(doc, "root_kind", NULL, doc_text(kind));
	doc_field(doc, "threads", NULL, doc_if(tally.nr_threads, doc_count(tally.nr_threads)));
	if (!root)
		return;
	add_root_title(&title, root);
	if (root->kind == ROOT_STACK || root->kind == ROOT_THREAD_STATIC)
		describe_tally(&tally, &title);
	doc_field(doc, NULL, "Root", doc_text(strbuf_text(&title)));
	strbuf_free(&title);
}

static void show_suspect(struct doc *doc, struct report *report, struct suspect *suspect)
{
	doc_section(doc, NULL,
		    suspect_text(suspect, "Suspect %td: %s, %s, %s",
				 suspect - report->suspects.leaks.items + 1, suspect->shape_name,
				 format_bytes(suspect_size(suspect)).text,
				 confidence_name(suspect->confidence)));
	doc_say(doc, DOC_PLAIN, "%s.", report_sentence(report, suspect->what));
	show_finding(doc, suspect, report->footprint.live);
	if (suspect->shared && !suspect->also_held_by.len)
		doc_say(doc, DOC_PLAIN,
			"Something else holds these objects too, and must also let go of them.");
	show_root(doc, suspect);
	show_trail(doc, suspect, DOC_FOR_PROGRAMS);
	show_trail(doc, suspect, DOC_FOR_PEOPLE);
	report_show_advice(doc, report, suspect->fix, suspect->command, suspect->argument);
	doc_close(doc);
}

void report_show_suspects(struct doc *doc, struct report *report)
{
	struct suspect_vec *leaks = &report->suspects.leaks;
	u64 shown = MIN(leaks->len, doc_limit(doc, SUSPECTS_FOR_PEOPLE));

	if (!report->traced) {
		doc_field(doc, "suspects", NULL, doc_null());
		return;
	}
	doc_list(doc, "suspects", NULL);
	for (u64 i = 0; i < shown; i++)
		show_suspect(doc, report, &leaks->items[i]);
	doc_close(doc);
	doc_omitted(doc, leaks->len - shown);
	if (shown && leaks->items->root)
		say_path_notation(doc, "'Leads to' is the memory from that step on");
}
