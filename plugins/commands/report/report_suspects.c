/* The verdict, and the suspects with their paths. */
#include <ctype.h>

#include "inspector/cli/request.h"
#include "inspector/graph/root_tally.h"
#include "inspector/heap/chunks.h"
#include "inspector/heap/view.h"
#include "inspector/load/load.h"
#include "inspector/stats/usage.h"
#include "inspector/target/allocator.h"
#include "plugins/commands/common/phrases.h"
#include "plugins/commands/report/report.h"
#include "plugins/commands/report/verdict.h"

#define SUSPECTS_FOR_PEOPLE 10
#define TYPES_IN_VERDICT    3
#define LARGER_FACTOR	    4
/* How many steps of a path are shown beyond the objects that are blamed. */
#define STEPS_BEYOND 6
/* What people are shown of a long way to the holder. */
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

/* The dump of a crash cannot be taken again, so say what can be told. */
static const char *with_largest_types(struct report *report, const char *verdict)
{
	struct histogram all = {};

	if (heap_histogram(report->heap, ALL_OBJECTS, ALL_SPACES, &all, NULL))
		return verdict;
	for (size_t i = 0; i < MIN(all.rows.len, TYPES_IN_VERDICT); i++) {
		const struct type_usage *row = &all.rows.items[i];

		verdict = arena_printf(&report->arena, "%s%s %s %s (%s)", verdict,
				       i ? "," : " The largest types, live or not, are about",
				       format_count(row->count).text, row->name,
				       format_bytes(row->bytes).text);
	}
	if (all.rows.len)
		verdict = arena_printf(&report->arena, "%s.", verdict);
	vec_free(&all.rows);
	return verdict;
}

#define USE_PROFILER \
	"Use that allocator's own heap profiler, or run the program once with glibc's malloc."

static const char *verdict_of_none(struct report *report)
{
	const struct non_leak *largest = report->non_leaks.len ? report->non_leaks.items : NULL;
	const struct malloc_heap *malloc = target_malloc(report->heap->target);

	if (heap_is_chunks(report->heap) && !malloc->ops->walk)
		return arena_printf(
			&report->arena,
			"Cannot tell what holds the memory: %s of it is %s's, whose chunks cannot be listed. " USE_PROFILER,
			format_bytes(ledger_malloc(&report->footprint.ledger)).text,
			malloc->ops->name);
	if (report->heap->moving)
		return with_largest_types(
			report,
			"No verdict: the dump was taken during a collection. What could be followed shows no leak, but cannot rule one out.");
	if (!heap_knows_garbage(report->heap))
		return with_largest_types(
			report,
			heap_is_cut(report->heap)
				? "No verdict: the dump is cut short. What is left shows no leak, but cannot rule one out."
				: "No verdict: part of the heap could not be read. The rest shows no leak, but cannot rule one out.");
	vec_for_each(item, &report->non_leaks)
		if (item->is_live && !report->out_of_memory &&
		    (item->bytes > largest->bytes / 2 || !largest->is_native))
			return arena_printf(&report->arena, "No suspects. Not a leak: %s.",
					    item->what);
	if (largest && !strcmp(largest->shape, "native-memory") && malloc && !malloc->ops->walk &&
	    ledger_malloc(&report->footprint.ledger) > largest->bytes / 2)
		return arena_printf(
			&report->arena,
			"Cannot tell what holds the memory: %s. Managed objects may still own it. " USE_PROFILER,
			largest->what);
	if (largest && !strcmp(largest->shape, "native-memory"))
		return arena_printf(&report->arena, "No suspects: this is not a managed leak. %s.",
				    largest->what);
	if (largest && largest->is_native)
		return arena_printf(&report->arena, "No leak found: %s. Fix: %s", largest->what,
				    largest->fix);
	if (largest && report->out_of_memory)
		return arena_printf(&report->arena,
				    "No suspects, though the process ran out of memory. %s. %s",
				    report_sentence(report, largest->what), largest->fix);
	if (report->out_of_memory)
		return arena_printf(
			&report->arena,
			"No suspects among %s of live objects, though the process ran out of memory: see the crash.",
			format_bytes(report->footprint.live).text);
	if (largest)
		return arena_printf(&report->arena, "No suspects. %s.",
				    report_sentence(report, largest->what));
	if (report->footprint.live < report->suspects.threshold)
		return arena_printf(&report->arena, "No suspects: the live objects take only %s.",
				    format_bytes(report->footprint.live).text);
	return arena_printf(&report->arena,
			    "No suspects: nothing retains %s of the %s of live objects.",
			    format_bytes(report->suspects.threshold).text,
			    format_bytes(report->footprint.live).text);
}

/* What else the reader of the first lines alone should know. */
static void add_reservations(struct verdict *verdict, const struct report *report)
{
	const struct suspect *first = report->suspects.leaks.items;

	if (report->heap->moving)
		verdict_add(
			verdict,
			"The dump was taken during a collection, so counts may be low and there may be other holders.");
	else if (!heap_knows_garbage(report->heap))
		verdict_add(verdict, "%s, so there may be more, and other holders.",
			    heap_is_cut(report->heap) ? "The dump is cut short"
						      : "Part of the heap could not be read");
	if (report->heap->lacks & LACKS_NAMES)
		verdict_add(verdict, "Some names were cut off, and are inferred from the objects.");
	/* Beside a cut dump, anything in a whole one would seem to have grown. */
	if (first->confidence == UNDECIDED && !first->compared && !heap_is_cut(report->heap))
		verdict_add(
			verdict,
			"To find out, take a later dump and run 'heapscope report LATER --since THIS'.");
	vec_for_each(item, &report->non_leaks)
		if (item->is_live && item->bytes > suspect_size(first))
			verdict_add(verdict, "Not a leak: %s.", item->what);
}

/* The reader asks where the memory is, and a small suspect must not pass for the answer. */
static void add_larger_cause(struct verdict *verdict, const struct report *report)
{
	u64 suspected = 0;

	vec_for_each(suspect, &report->suspects.leaks)
		suspected += suspect_size(suspect);
	vec_for_each(item, &report->non_leaks) {
		if (item->is_native && item->bytes / LARGER_FACTOR > suspected &&
		    report->suspects.leaks.items[0].root) {
			verdict_add(verdict, "%s. %s", item->what, item->fix);
			return;
		}
	}
}

void report_show_verdict(struct doc *doc, struct report *report)
{
	const char *text = NULL;
	struct verdict verdict;

	if (!report->traced)
		text = with_largest_types(
			report,
			"No verdict: a collection was moving objects, so what holds them is unknown. Take another dump.");
	else if (!report->suspects.leaks.len)
		text = verdict_of_none(report);
	verdict_init(&verdict, report->heap);
	/* Beside a hang, it is no news that the heap is small. */
	if (report_lead_with_hangs(&verdict, report) && text && report->traced &&
	    !report->non_leaks.len && !report->out_of_memory)
		text = "No leak is suspected.";
	if (text) {
		verdict_add(&verdict, "%s", text);
	} else {
		add_larger_cause(&verdict, report);
		verdict_add_suspects(&verdict, &report->suspects.leaks, report->footprint.live);
		add_reservations(&verdict, report);
	}
	report_end_with_stalls(&verdict, report);
	for_each_neighbour(other, report->heap) verdict_add(
		&verdict,
		"That is about %s's heap. The process also runs %s, which has a report of its own.",
		report->heap->runtime.ops->name, other->runtime.ops->name);
	show_verdict(doc, &verdict);
	verdict_free(&verdict);
}

/* The field by which the hop leads on; a collection's parts are left out, and *@hop passes them. */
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
