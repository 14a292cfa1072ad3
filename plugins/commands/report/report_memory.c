/* Where the process's memory is, and which of it is large without being a leak. */
#include "inspector/stats/usage.h"
#include "plugins/commands/native/chunks.h"
#include "plugins/commands/native/parts.h"
#include "plugins/commands/report/report.h"

/* The chart divides the heap by what it holds if at least this much of its objects is resident. */
#define RESIDENT_PERCENT 90

static bool knows_garbage(const struct report *report)
{
	return report->traced && heap_knows_garbage(report->heap);
}

static void show_keys(struct doc *doc, const struct report *report)
{
	const struct footprint *memory = &report->footprint;
	const struct ledger *ledger = &memory->ledger;
	u64 rest = memory->used - memory->live, other = footprint_outside(memory);
	u64 stacks = ledger->parts[PART_STACKS], code = ledger->parts[PART_CODE];
	bool outside = ledger->known;

	doc_open(doc, &(struct doc_block){ DOC_SECTION, "memory", NULL, DOC_FOR_PROGRAMS });
	doc_field(doc, "total", NULL, doc_bytes(footprint_heap(memory) + other));
	doc_field(doc, "live", NULL, doc_if(report->traced, doc_bytes(memory->live)));
	doc_field(doc, "garbage", NULL, doc_if(knows_garbage(report), doc_bytes(rest)));
	doc_field(doc, "free", NULL, doc_bytes(memory->free));
	doc_field(doc, "other", NULL, doc_if(outside, doc_bytes(other)));
	if (!knows_garbage(report) || memory->unread)
		doc_field(doc, "unknown", NULL,
			  doc_bytes((knows_garbage(report) ? 0 : rest) + memory->unread));
	doc_close(doc);

	doc_open(doc, &(struct doc_block){ DOC_SECTION, "outside_heap", NULL, DOC_FOR_PROGRAMS });
	doc_field(doc, "stacks", NULL, doc_if(outside, doc_bytes(stacks)));
	doc_field(doc, "code", NULL, doc_if(outside, doc_bytes(code)));
	doc_field(doc, "mapped_files", NULL, doc_if(outside, doc_bytes(ledger->file_bytes)));
	doc_field(doc, "anonymous", NULL,
		  doc_if(outside, doc_bytes(other - stacks - code - ledger->file_bytes)));
	doc_close(doc);

	doc_open(doc, &(struct doc_block){ DOC_SECTION, "native", NULL, DOC_FOR_PROGRAMS });
	show_ledger_keys(doc, ledger, report->heap->target);
	show_open_files(doc, report->heap->target, false);
	show_chunks(doc, report->heap->target, report->heap, doc->limit ?: ROWS_FOR_PROGRAMS);
	doc_close(doc);
}

static void show_objects(struct doc *doc, const struct report *report, u64 total)
{
	const struct footprint *memory = &report->footprint;

	if (report->traced)
		show_part(doc, total, memory->live, "live objects");
	show_part(doc, total, memory->used - memory->live,
		  knows_garbage(report) ? "garbage, not yet collected"
					: "objects that may be live or garbage");
	if (memory->unread && !memory->ledger.known)
		show_part(doc, total, memory->unread, "heap that is missing or damaged");
}

/* What of the heap's resident memory holds no objects. */
static u64 resident_free(const struct footprint *memory)
{
	u64 resident = ledger_heap(&memory->ledger) - memory->ledger.other_heaps;

	if (!memory->ledger.known)
		return memory->free;
	return MAX(memory->ledger.parts[PART_HEAP_FREE] - memory->ledger.others_free,
		   resident - MIN(resident, memory->used + memory->unread));
}

/* An array that was never written to takes no memory, and nothing tells whether it is live. */
static void show_resident_heap(struct doc *doc, const struct report *report)
{
	const struct footprint *memory = &report->footprint;
	const struct ledger *ledger = &memory->ledger;
	u64 free_space = resident_free(memory),
	    objects = ledger_heap(ledger) - ledger->other_heaps - free_space;
	char *name;

	if (objects >= memory->used / 100 * RESIDENT_PERCENT && !memory->unread) {
		show_objects(doc, report, ledger->resident);
	} else {
		name = xasprintf(report->traced
					 ? "objects: the resident part of %s, of which %s is live"
					 : "objects: the resident part of %s",
				 format_bytes(memory->used).text, format_bytes(memory->live).text);
		show_part(doc, ledger->resident, objects, name);
		free(name);
	}
	show_part(doc, ledger->resident, free_space, part_name(ledger, PART_HEAP_FREE));
	if (ledger->other_heaps)
		show_part(doc, ledger->resident, ledger->other_heaps,
			  "the heap of another runtime");
}

void report_show_memory(struct doc *doc, const struct report *report)
{
	const struct footprint *memory = &report->footprint;
	const struct ledger *ledger = &memory->ledger;
	char *title = ledger->known
			      ? ledger_title(ledger)
			      : xasprintf("Memory: %s", format_bytes(footprint_heap(memory)).text);

	show_keys(doc, report);
	doc_section(doc, NULL, title);
	open_parts_table(doc, "memory_parts");
	if (ledger->known) {
		if (ledger->ranges[PART_HEAP].len)
			show_resident_heap(doc, report);
		show_parts_from(doc, ledger, PART_GC_TABLES);
	} else {
		show_objects(doc, report, footprint_heap(memory));
	}
	doc_close(doc);
	if (ledger->known && memory->unread)
		doc_say(doc, DOC_PLAIN, "%s of the heap is missing or damaged.",
			format_bytes(memory->unread).text);
	if (ledger->known)
		say_ledger_notes(doc, ledger, report->heap->target);
	doc_close(doc);
	free(title);
}

static const char *idle_memory_fix(const struct report *report, const char *usual)
{
	if (!report->out_of_memory)
		return usual;
	return "The heap had room, so one allocation was too large or another limit was hit: see the crash.";
}

/* The program's innermost method in the trace of the innermost exception, or NULL. */
static const char *thrower(const struct heap *heap, const struct death *death)
{
	const struct exception *cause = &vec_last(&death->exceptions);

	for (u32 i = 0; i < cause->nr_places; i++) {
		const char *function = cause->places[i].function;

		if (function && !name_is_library(heap, function))
			return function;
	}
	return NULL;
}

/* The GC runs before an out-of-memory error, so this became garbage as the exception unwound. */
static void blame_unwinding(struct report *report, const struct death *death,
			    struct non_leak *found)
{
	const char *method = thrower(report->heap, death);
	struct histogram dead = {};

	found->shape = "unwound";
	found->what = arena_printf(
		&report->arena,
		"%s is garbage now, but probably filled the heap until the exception was thrown%s%s",
		format_bytes(found->bytes).text, method ? " in " : "", method ?: "");
	if (!heap_histogram(report->heap, DEAD_OBJECTS, ALL_SPACES, &dead, NULL) && dead.rows.len)
		found->what = arena_printf(&report->arena, "%s; its largest part is %s %s",
					   found->what, format_count(dead.rows.items[0].count).text,
					   dead.rows.items[0].name);
	found->fix =
		"Check what the methods in the exception's stack trace keep in local variables.";
	vec_free(&dead.rows);
}

static void find_garbage(struct report *report, const struct death *death)
{
	const struct footprint *memory = &report->footprint;
	struct non_leak found = { "garbage", .command = "types --dead",
				  .bytes = memory->used - memory->live };

	if (!knows_garbage(report) || found.bytes < report->min_non_leak ||
	    found.bytes <= memory->live)
		return;
	found.what = arena_printf(&report->arena, "%s is garbage that the GC has not collected yet",
				  format_bytes(found.bytes).text);
	if (report->heap->runtime.garbage_caveat)
		found.what = arena_printf(&report->arena, "%s, or %s", found.what,
					  report->heap->runtime.garbage_caveat);
	found.fix = idle_memory_fix(
		report, "None is needed. To lower the peak, allocate less or limit the heap.");
	if (report->out_of_memory && death->exceptions.len)
		blame_unwinding(report, death, &found);
	vec_push(&report->non_leaks, found);
}

static void find_free_space(struct report *report)
{
	const struct footprint *memory = &report->footprint;
	struct non_leak found = { "free-space", .command = "generations",
				  .bytes = resident_free(memory) };
	const char *where = "that the collector keeps for new objects";

	/* Holes that were given back are not resident, but still use up a limit on the heap. */
	found.bytes = report->out_of_memory ? memory->free : MAX(found.bytes, memory->large_free);
	if (found.bytes < report->min_non_leak || found.bytes <= memory->used / 2)
		return;
	found.fix = idle_memory_fix(
		report, "None is needed. To return it to the OS sooner, limit the heap.");
	if (memory->large_free > found.bytes / 2) {
		where = "between large objects, which are not moved";
		found.fix = "Reuse large buffers from a pool, or keep them smaller.";
		found.command = "loh";
		found.bytes = memory->large_free;
	} else if (memory->pinned_free > found.bytes / 2) {
		where = arena_printf(&report->arena,
				     "around %s pinned objects, which cannot be moved",
				     format_count(memory->nr_pinned).text);
		found.fix = "Pin for a shorter time, or allocate such buffers together at startup.";
		found.bytes = memory->pinned_free;
	}
	found.what = arena_printf(&report->arena, "%s is free space %s",
				  format_bytes(found.bytes).text, where);
	vec_push(&report->non_leaks, found);
}

static int compare_non_leaks(const void *left, const void *right)
{
	const struct non_leak *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: strcmp(a->what, b->what);
}

void report_find_non_leaks(struct report *report, const struct death *death)
{
	vec_for_each(suspect, &report->suspects.harmless)
		vec_push(&report->non_leaks,
			 (struct non_leak){ suspect->shape_name, suspect->what, suspect->fix,
					    suspect->command, suspect->argument,
					    suspect_size(suspect), true });
	report_find_native(report);
	find_garbage(report, death);
	find_free_space(report);
	vec_sort(&report->non_leaks, compare_non_leaks);
}

void report_show_non_leaks(struct doc *doc, struct report *report)
{
	doc_list(doc, "not_leaks", report->non_leaks.len ? "Large, but not a managed leak" : NULL);
	vec_for_each(item, &report->non_leaks) {
		doc_section(doc, NULL, report_sentence(report, item->what));
		doc_field(doc, "shape", NULL, doc_text(item->shape));
		doc_field(doc, "what", NULL, doc_text(item->what));
		doc_field(doc, "bytes", NULL, doc_bytes(item->bytes));
		report_show_advice(doc, report, item->fix, item->command, item->argument);
		doc_close(doc);
	}
	doc_close(doc);
}
