#include "inspector/base/wide.h"

#include "inspector/base/bigmem.h"

bool wide_alloc(struct wide_array *array, u64 count, u64 most, struct error *err)
{
	array->low = big_alloc(count, sizeof(*array->low), err);
	if (!array->low || most <= UINT32_MAX)
		return array->low;
	array->high = big_alloc(count, sizeof(*array->high), err);
	return array->high;
}

void wide_free(struct wide_array *array)
{
	big_free(array->low);
	big_free(array->high);
}

u64 wide_counts_to_starts(const struct wide_array *array, u64 count)
{
	u64 total = 0;

	for (u64 i = 0; i < count; i++) {
		u64 length = wide_get(array, i);

		wide_set(array, i, total);
		total += length;
	}
	return total;
}
