/* Arrays of 32-bit numbers, with 16 more bits each only where the values need them. */
#ifndef BASE_WIDE_H
#define BASE_WIDE_H

#include "inspector/base/error.h"
#include "inspector/base/types.h"

struct wide_array {
	u32 *low;
	u16 *high;
};

static inline u64 wide_get(const struct wide_array *array, u64 i)
{
	return array->low[i] | (unlikely(array->high) ? (u64)array->high[i] << 32 : 0);
}

static inline void wide_set(const struct wide_array *array, u64 i, u64 value)
{
	array->low[i] = value;
	if (unlikely(array->high))
		array->high[i] = value >> 32;
}

/* Make room for @count values, none above @most. On failure the array must still be freed. */
bool wide_alloc(struct wide_array *array, u64 count, u64 most, struct error *err);
void wide_free(struct wide_array *array);
/* For a counting sort: replace each of @count values with the sum of those before. Returns the total. */
u64 wide_counts_to_starts(const struct wide_array *array, u64 count);

#endif
