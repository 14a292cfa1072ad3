#include "plugins/commands/report/report.h"

#include "inspector/cli/request.h"
#include "inspector/native/native.h"
#include "plugins/commands/native/chunks.h"
#include "plugins/commands/objects/sections.h"
#include "plugins/commands/threads/crash.h"
#include "plugins/commands/threads/show_hangs.h"

/* The least garbage, free space or native memory to report; a runtime always has some of each. */
#define DEFAULT_MIN_NON_LEAK (16 * MiB)

#define ROWS_FOR_PEOPLE 5
/* Text leaves out the sections about less than this. */
#define NOTABLE_BYTES (256 * KiB)

static u64 summary_rows(const struct doc *doc)
{
	return doc->limit ?: MIN(doc_limit(doc, ROWS_FOR_PEOPLE), ROWS_FOR_PROGRAMS);
}

static int show_largest_owners(struct doc *doc, const struct report *report, struct error *err)
{
	return show_owners(doc, report->heap, summary_rows(doc), err);
}

static int show_holders(struct doc *doc, const struct report *report, struct error *err)
{
	return show_roots(doc, report->heap, false, summary_rows(doc), err);
}

static int show_duplicates(struct doc *doc, const struct report *report, struct error *err)
{
	show_strings(doc, report->heap, &report->duplicates,
		     option_given(report->request, "values"));
	return 0;
}

static int show_slack(struct doc *doc, const struct report *report, struct error *err)
{
	static const struct doc_column columns[] = {
		{ "wasted", "Wasted" }, { "empty", "Empty" }, { "oversized", "Oversized" },
		{ "owner", "Owner" },	{ "type" },
	};
	const struct slack *slack = &report->slack;
	u64 shown = MIN(slack->rows.len, summary_rows(doc));

	doc_field(doc, "empty", "Empty", doc_count(slack->total.empty));
	doc_field(doc, "oversized", "Oversized", doc_count(slack->total.oversized));
	doc_field(doc, "wasted", "Wasted", doc_bytes(slack->total.wasted));
	doc_table(doc, "owners", NULL, columns);
	for (u64 i = 0; i < shown; i++) {
		const struct slack_row *row = &slack->rows.items[i];

		doc_row(doc, doc_bytes(row->sum.wasted), doc_count(row->sum.empty),
			doc_count(row->sum.oversized), doc_text(row->owner), doc_text(row->type));
	}
	doc_close(doc);
	doc_omitted(doc, slack->rows.len - shown);
	return 0;
}

static int show_large_objects(struct doc *doc, const struct report *report, struct error *err)
{
	return show_loh(doc, report->heap, summary_rows(doc), err);
}

static int show_finalization(struct doc *doc, const struct report *report, struct error *err)
{
	return show_finalizers(doc, report->heap, summary_rows(doc), err);
}

static int show_spaces(struct doc *doc, const struct report *report, struct error *err)
{
	return show_generations(doc, report->heap, err);
}

static bool has_strings(const struct report *report)
{
	return report->duplicates.strings;
}

static bool has_slack(const struct report *report)
{
	return report->slack.total.wasted >= NOTABLE_BYTES;
}

static bool has_large_objects(const struct report *report)
{
	vec_for_each(region, &report->heap->objects.regions) {
		if (region->objects &&
		    report->heap->objects.spaces.items[region->space].flags & SPACE_LARGE)
			return true;
	}
	return report->footprint.large_free >= NOTABLE_BYTES;
}

static bool has_finalizer_work(const struct report *report)
{
	const struct finalizers *finalizers = heap_finalizers(report->heap);

	return finalizers && (finalizers->pending.len || finalizers->blocked == YES);
}

#define FOR_PAGES (DOC_NOT_IN_TEXT | DOC_FOR_PEOPLE)

static const struct summary {
	struct doc_block block;
	int (*show)(struct doc *doc, const struct report *report, struct error *err);
	/* NULL if it is always worth a reader's time. */
	bool (*notable)(const struct report *report);
	u32 needs; /* it is withheld if the heap has one of these LACKS_ flags */
} summaries[] = {
	{ { DOC_SECTION, "chart", "Live objects by owner", FOR_PAGES }, report_show_chart },
	{ { DOC_SECTION, NULL, "Largest owners" }, show_largest_owners },
	{ { DOC_SECTION, "holders", NULL, DOC_FOR_PROGRAMS }, show_holders },
	{ { DOC_SECTION, "strings", "Duplicate strings" },
	  show_duplicates,
	  has_strings,
	  LACKS_TEXTS },
	{ { DOC_SECTION, "collections", "Empty and oversized collections" },
	  show_slack,
	  has_slack,
	  LACKS_NUMBERS },
	{ { DOC_SECTION, "loh", "Large object heap" }, show_large_objects, has_large_objects },
	{ { DOC_SECTION, "finalizers", "Finalizers" }, show_finalization, has_finalizer_work },
	{ { DOC_SECTION, "generations", "Generations", FOR_PAGES }, show_spaces },
};

static int show_summaries(struct doc *doc, const struct report *report, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(summaries) && !doc_stopped(doc); i++) {
		const struct summary *summary = &summaries[i];
		struct doc_block block = summary->block;
		int ret;

		if (summary->notable && !summary->notable(report))
			block.flags |= DOC_FOR_PROGRAMS;
		heap_rely_on(report->heap, summary->needs);
		if (block.flags & doc->writer->hides)
			continue;
		if (!report->traced || report->heap->lacks & summary->needs) {
			doc_field(doc, block.key ?: "owners", NULL, doc_null());
			continue;
		}
		doc_open(doc, &block);
		ret = summary->show(doc, report, err);
		doc_close(doc);
		if (ret)
			return ret;
	}
	return 0;
}

static int find_suspects(struct report *report, const struct doc *doc, struct error *err)
{
	struct inquiry inquiry = { report->min_suspect, report->out_of_memory };
	struct census_pair pair = { &report->earlier, &report->census };
	int ret = 0;

	if (option_given(report->request, "since")) {
		inquiry.growth_of = census_growth;
		inquiry.context = &pair;
	}
	if (inquiry.growth_of || !(doc->writer->hides & DOC_FOR_PROGRAMS))
		ret = census_take(&report->census, report->heap, err);
	return ret ?: heap_suspects(report->heap, &inquiry, &report->suspects, err);
}

static int read_earlier(struct report *report, struct doc *doc, struct error *err)
{
	const char *path = option_text(report->request, "since");

	return path ? census_load_file(&report->earlier, report->request, path, 0, doc, err) : 0;
}

static int check_same_program(const struct report *report, struct error *err)
{
	const char *before = report->earlier.program, *now = report->census.program;

	if (!before || !now || !strcmp(before, now))
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is from %s, but this is %s; give --since a dump of the same program",
			 option_text(report->request, "since"), before, now);
}

/* --since and --fail-over always need malloc's chunks, however little memory those take. */
static int add_chunks(struct report *report, struct error *err)
{
	struct request *request = report->request;
	struct heap *heap = report->heap;
	int ret = ledger_make(&report->footprint.ledger, heap->target,
			      heap_is_chunks(heap) ? NULL : heap, MALLOC_IF_LARGE, err);

	if (ret || !(option_given(request, "since") || option_given(request, "fail-over") ||
		     heap_needs_chunks(heap, &report->footprint.ledger)))
		return ret;
	return request_native_heap(request, &report->heap, err);
}

static int analyse(struct report *report, const struct death *death, struct doc *doc,
		   struct error *err)
{
	int ret = add_chunks(report, err) ?: heap_graph(report->heap, err);

	/* The table of texts is gone before the dominators' arrays come, which lowers the peak. */
	if (!ret && !(report->heap->lacks & LACKS_TEXTS))
		ret = heap_duplicates(report->heap, LIVE_OBJECTS, summary_rows(doc),
				      &report->duplicates, err);
	if (!ret)
		ret = find_suspects(report, doc, err) ?: check_same_program(report, err);
	if (!ret)
		ret = analyse_chunks(report->heap, err);
	if (ret && ret != -EPARTIAL)
		return ret;
	report->traced = !ret;
	if (ret) {
		doc_warn(doc, "%s", err->text);
		doc->incomplete = true;
	}
	ret = heap_footprint(report->heap, report->traced, &report->footprint, err);
	if (!ret && report->traced)
		ret = heap_slack(report->heap, &report->slack, err);
	if (ret)
		return ret;
	report_find_non_leaks(report, death);
	waits_read(&report->waits, report->heap->target, report->heap, 0);
	find_hangs(&report->waits, &report->hangs);
	return 0;
}

static int show_report(struct doc *doc, struct report *report, struct error *err)
{
	int ret;

	report_show_verdict(doc, report);
	show_crash(doc, report->heap->target, report->heap,
		   option_given(report->request, "values"));
	show_hangs(doc, &report->hangs, report->hangs_told);
	warn_of_unread_waits(doc, &report->waits);
	report_show_memory(doc, report);
	report_show_suspects(doc, report);
	report_show_non_leaks(doc, report);
	ret = show_summaries(doc, report, err);
	/* If the graph could not be built, this returns that error as the command's result. */
	if (!ret)
		ret = heap_graph(report->heap, err);
	if (!ret)
		show_census(doc, &report->census);
	return ret;
}

static int run_report(struct request *request, struct doc *doc, struct error *err)
{
	u64 limit = option_number(request, "fail-over", UINT64_MAX);
	struct report report = {
		.request = request,
		/* Lower the default to --fail-over, so that a small suspect can still exceed it. */
		.min_suspect =
			option_number(request, "min-suspect", MIN(limit, DEFAULT_MIN_SUSPECT)),
		.min_non_leak = option_number(request, "min-suspect", DEFAULT_MIN_NON_LEAK),
	};
	struct death death = {};
	int ret = read_earlier(&report, doc, err) ?: request_heap(request, &report.heap, err);

	if (!ret) {
		report.out_of_memory =
			explain_death(report.heap, &death) && death.kind == DEATH_OUT_OF_MEMORY;
		ret = analyse(&report, &death, doc, err) ?: show_report(doc, &report, err);
	}
	vec_for_each(suspect, &report.suspects.leaks)
		request->over_limit |= suspect_size(suspect) > limit;

	vec_free(&death.exceptions);
	hangs_free(&report.hangs);
	waits_free(&report.waits);
	census_free(&report.earlier);
	census_free(&report.census);
	suspects_free(&report.suspects);
	slack_free(&report.slack);
	ledger_free(&report.footprint.ledger);
	duplicates_free(&report.duplicates);
	vec_free(&report.non_leaks);
	arena_free(&report.arena);
	return ret;
}

static const struct option_spec options[] = {
	{ "min-suspect", OPTION_SIZE, "SIZE", "smallest retained size of a suspect (default: 4M)" },
	{ "since", OPTION_TEXT, "EARLIER", "compare with an earlier dump or saved report" },
	{ "fail-over", OPTION_SIZE, "SIZE",
	  "exit with status 4 if a suspect retains more than SIZE" },
	{ "values", OPTION_FLAG, NULL, "show the heap's contents too, such as duplicated strings" },
	{},
};

static const struct command_ops report_command = {
	.name = "report",
	.summary = "What uses the memory, what leaks, and how do I fix it?",
	.help = "Gives a verdict, shows where the process's memory is, and explains each leak\n"
		"suspect: the field that holds it, the evidence, the source lines that add to it,\n"
		"and the fix. If one dump is not enough to tell, the suspect is marked undecided;\n"
		"--since adds growth as evidence. It then lists the largest owners, duplicate\n"
		"strings, empty and oversized collections, the large object heap and finalizers.\n"
		"\n"
		"Unless --values is given, a report has the names of types and fields but none of\n"
		"the heap's contents, so you can attach it to a ticket.",
	.options = options,
	.run = run_report,
};
REGISTER_COMMAND(report_command);
