/* Memory outside the heap that is large, and that no suspect explains. */
#include "inspector/heap/chunks.h"
#include "inspector/target/allocator.h"
#include "plugins/commands/report/report.h"

/* Multiples of report->min_non_leak, since a runtime needs some tens of megabytes for itself. */
#define NATIVE_FACTOR 4
#define FREE_FACTOR   2
/* malloc's free memory is reported if it is at least 1/FREE_SHARE of the RSS. */
#define FREE_SHARE 5

/* docs/malloc.md has what each of these gave back, and the settings that gave nothing. */
static const char *trim_advice(const struct report *report, const struct malloc_heap *malloc)
{
	if (strcmp(malloc->ops->name, "glibc") != 0)
		return "Reuse blocks of a few sizes from a pool.";
	if (!strcmp(report->heap->runtime.ops->name, "hotspot"))
		return "Run 'jcmd PID System.trim_native_heap' to give those pages back, or start with -XX:TrimNativeHeapInterval=1000.";
	return "Call malloc_trim(0) periodically to give those pages back, or set MALLOC_MMAP_THRESHOLD_ below the size of the short-lived blocks.";
}

static u64 find_malloc_free(struct report *report)
{
	const struct ledger *ledger = &report->footprint.ledger;
	const struct malloc_heap *malloc = target_malloc(report->heap->target);
	struct non_leak found = { "malloc-free", .command = "native", .is_native = true,
				  .bytes = ledger->parts[PART_MALLOC_FREE] };

	if (!found.bytes || found.bytes / FREE_FACTOR < report->min_non_leak ||
	    found.bytes < ledger->resident / FREE_SHARE)
		return 0;
	found.what = arena_printf(
		&report->arena,
		"%s has been freed, but malloc keeps it resident between the %s still in use (fragmentation%s)",
		format_bytes(found.bytes).text, format_bytes(malloc->used - malloc->cached).text,
		malloc->nr_arenas > 1
			? arena_printf(&report->arena, ", in %u arenas", malloc->nr_arenas)
			: "");
	found.fix = trim_advice(report, malloc);
	vec_push(&report->non_leaks, found);
	return found.bytes;
}

static u64 explained_bytes(const struct suspect_vec *suspects)
{
	u64 bytes = 0;

	vec_for_each(suspect, suspects)
		bytes += suspect->native;
	return bytes;
}

/* Say who has malloc's memory, or why that is not known. */
static const char *about_malloc(struct report *report)
{
	const struct malloc_heap *malloc = target_malloc(report->heap->target);
	const struct ownership *table = report->heap->analysis.ownership;
	struct u32_vec order = {};
	const char *text = "";

	if (!malloc->ops->walk)
		return arena_printf(&report->arena, " (%s, whose chunks cannot be listed)",
				    malloc->ops->name);
	if (table)
		owners_by_native(table, &order);
	if (order.len)
		text = arena_printf(
			&report->arena, "; its largest owner is %s, with %s",
			table->owners.items[order.items[0]].name,
			format_bytes(owner_chunk_bytes(table, &table->owners.items[order.items[0]]))
				.text);
	vec_free(&order);
	return text;
}

static void find_unexplained(struct report *report, u64 explained)
{
	const struct ledger *ledger = &report->footprint.ledger;
	u64 heap = ledger_heap(ledger),
	    outside = ledger->resident - heap - ledger->parts[PART_FILES];
	struct non_leak found = { "native-memory", .command = "native", .is_native = true,
				  .bytes = outside - MIN(outside, explained) };
	enum part most = PART_OTHER;
	const char *detail = "";

	if (found.bytes / NATIVE_FACTOR < report->min_non_leak || found.bytes <= heap ||
	    found.bytes < explained)
		return;
	for (enum part part = PART_GC_TABLES; part < PART_FILES; part++)
		most = ledger->parts[part] > ledger->parts[most] ? part : most;
	found.fix = "Take a later snapshot, and see with 'heapscope diff' which part grows.";
	if (most == PART_STACKS) {
		found.fix = "Look for threads that never end, or for deep recursion.";
		found.command = "stacks";
	} else if (most == PART_CODE || most == PART_METADATA) {
		found.fix = "Look for code that is generated or loaded again and again.";
	} else if (most == PART_MALLOC || most == PART_MALLOC_USED) {
		detail = about_malloc(report);
	}
	found.bytes = outside;
	found.what = arena_printf(
		&report->arena, "%s lies outside the managed heap of %s; the largest part is %s%s",
		format_bytes(outside).text, format_bytes(heap).text, part_name(ledger, most),
		detail);
	vec_push(&report->non_leaks, found);
}

void report_find_native(struct report *report)
{
	u64 explained = find_malloc_free(report) + explained_bytes(&report->suspects.leaks) +
			explained_bytes(&report->suspects.harmless);

	if (!heap_is_chunks(report->heap))
		find_unexplained(report, explained);
}
