#include "inspector/target/ranges.h"

void ranges_merge(struct range_vec *ranges)
{
	struct range *items = ranges->items;
	size_t kept = 0;

	vec_sort(ranges, compare_u64);
	vec_for_each(range, ranges) {
		if (range->start >= range->end)
			continue;
		if (kept && range->start <= items[kept - 1].end)
			items[kept - 1].end = MAX(items[kept - 1].end, range->end);
		else
			items[kept++] = *range;
	}
	ranges->len = kept;
}

void ranges_take(struct range_vec *from, const struct range_vec *wanted, struct range_vec *taken)
{
	struct range_vec left = {};

	vec_for_each(range, from) {
		const struct range *next;
		u64 at = range->start;

		while (at < range->end && (next = ranges_overlap(wanted, at, range->end))) {
			ranges_add(&left, at, next->start);
			ranges_add(taken, MAX(at, next->start), MIN(range->end, next->end));
			at = next->end;
		}
		ranges_add(&left, at, range->end);
	}
	vec_free(from);
	*from = left;
}

u64 ranges_size(const struct range_vec *ranges)
{
	u64 size = 0;

	vec_for_each(range, ranges)
		size += range->end - range->start;
	return size;
}
