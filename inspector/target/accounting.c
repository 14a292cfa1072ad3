#include "inspector/target/accounting.h"

#define ADDRESS_BITS 57

/* A range over which @bytes are resident, spread evenly. */
struct resident_run {
	u64 start, end;
	u64 bytes;
	u64 before; /* in all runs at lower addresses */
};

static void destroy(void *data)
{
	struct accounting *accounting = data;

	vec_free(&accounting->areas);
	vec_free(&accounting->pages);
	vec_free(&accounting->files);
	vec_free(&accounting->runs);
	free(accounting);
}

struct accounting *accounting_create(struct target *target)
{
	if (!target->accounting) {
		target->accounting = xcalloc(1, sizeof(*target->accounting));
		target_on_destroy(target, destroy, target->accounting);
	}
	return target->accounting;
}

static u64 share_of(u64 bytes, u64 part, u64 whole)
{
	return whole ? (unsigned __int128)bytes * part / whole : 0;
}

/*
 * The pages were listed a moment after the area's size was read, and may include the kernel's page
 * of zeros. So they say where the resident bytes lie, and the area says how many there are.
 */
static void add_runs(struct accounting *accounting, const struct area_usage *area)
{
	const struct range *first = ranges_overlap(&accounting->pages, area->start, area->end);
	const struct range whole = { area->start, area->end }, *end = first;
	u64 before = accounting->total.resident, listed = 0, seen = 0, given = 0;

	for (; first && end <= &vec_last(&accounting->pages) && end->start < area->end; end++)
		listed += MIN(end->end, area->end) - MAX(end->start, area->start);
	if (!first) {
		first = &whole;
		end = first + 1;
		listed = area->end - area->start;
	}
	for (const struct range *pages = first; pages < end; pages++) {
		struct resident_run run = { MAX(pages->start, area->start),
					    MIN(pages->end, area->end), .before = before + given };

		seen += run.end - run.start;
		run.bytes = share_of(area->resident, seen, listed) - given;
		given += run.bytes;
		vec_push(&accounting->runs, run);
	}
}

void accounting_seal(struct accounting *accounting)
{
	struct area_usage *total = &accounting->total;

	vec_sort(&accounting->areas, compare_u64);
	ranges_merge(&accounting->pages);
	vec_for_each(area, &accounting->areas) {
		/* While the process runs, its mappings can change between two reads of the list. */
		area->start = MAX(area->start, total->end);
		if (area->start >= area->end || area->end >> ADDRESS_BITS)
			continue;
		area->resident = MIN(area->resident, area->end - area->start);
		if (area->resident)
			add_runs(accounting, area);
		total->end = area->end;
		total->resident += area->resident;
		total->swapped += MIN(area->swapped, area->end - area->start);
		total->huge += MIN(area->huge, area->resident);
		total->lazy_free += MIN(area->lazy_free, area->resident);
	}
}

static u64 resident_below(const struct accounting *accounting, u64 address)
{
	size_t i = vec_upper_bound(&accounting->runs, start, address);
	const struct resident_run *run;

	if (!i)
		return 0;
	run = &accounting->runs.items[i - 1];
	return run->before +
	       share_of(run->bytes, MIN(address, run->end) - run->start, run->end - run->start);
}

u64 accounting_resident(const struct accounting *accounting, u64 start, u64 end)
{
	if (start >= end)
		return 0;
	return resident_below(accounting, end) - resident_below(accounting, start);
}
