#include "plugins/commands/report/trend.h"

/* Growth has levelled off if it has slowed to this fraction of its average. */
#define LEVEL_DIVISOR 10

/* Levelling off is judged by the last third of the steps. */
enum trend trend_of_values(const struct u64_vec *values)
{
	const u64 *sizes = values->items;
	size_t steps = values->len - 1, tail = MAX(steps / 3, 1);
	s64 all, late;

	if (steps < 2)
		return TREND_UNKNOWN;
	all = sizes[steps] - sizes[0];
	late = sizes[steps] - sizes[steps - tail];
	if (all <= 0)
		return all ? TREND_SHRINKS : TREND_FLAT;
	if ((double)late / tail * LEVEL_DIVISOR <= (double)all / steps)
		return TREND_LEVELS_OFF;
	for (size_t i = 0; i < steps; i++)
		if (sizes[i + 1] <= sizes[i])
			return TREND_UNEVEN;
	return TREND_STEADY;
}

const char *trend_name(enum trend trend)
{
	static const char *const names[] = {
		[TREND_STEADY] = "steady",	   [TREND_UNEVEN] = "uneven",
		[TREND_LEVELS_OFF] = "levels off", [TREND_FLAT] = "flat",
		[TREND_SHRINKS] = "shrinks",
	};

	return names[trend];
}

const char *trend_clause(enum trend trend)
{
	return trend == TREND_STEADY   ? ", at every step"
	       : trend == TREND_UNEVEN ? ", unevenly"
				       : "";
}
