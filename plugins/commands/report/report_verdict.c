/* What the opening paragraph of a report says. verdict.c fits it to its length. */
#include "inspector/heap/chunks.h"
#include "inspector/load/load.h"
#include "inspector/stats/usage.h"
#include "inspector/target/allocator.h"
#include "plugins/commands/report/report.h"
#include "plugins/commands/report/verdict.h"

#define TYPES_IN_VERDICT 3
/* Native memory is mentioned first if it is this many times the size of all suspects. */
#define LARGER_FACTOR 4

/* A crash dump cannot be taken again, so without a verdict at least name the largest types. */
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

/* Add the caveats that someone who reads only the verdict should know. */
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
	/* Do not suggest --since with a truncated dump: everything would seem to have grown. */
	if (first->confidence == UNDECIDED && !first->compared && !heap_is_cut(report->heap))
		verdict_add(
			verdict,
			"To find out, take a later dump and run 'heapscope report LATER --since THIS'.");
	vec_for_each(item, &report->non_leaks)
		if (item->is_live && item->bytes > suspect_size(first))
			verdict_add(verdict, "Not a leak: %s.", item->what);
}

/* If native memory far exceeds the suspects, say so first, or they would seem to be the cause. */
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
	/* If there is a hang, keep the verdict about leaks short. */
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
