/* How a number changes over a series of samples. */
#ifndef REPORT_TREND_H
#define REPORT_TREND_H

#include "inspector/base/vec.h"

enum trend {
	TREND_UNKNOWN, /* two samples cannot tell */
	TREND_STEADY,
	TREND_UNEVEN,
	TREND_LEVELS_OFF,
	TREND_FLAT,
	TREND_SHRINKS,
};

/* These take at least one value. A clause is such as ", at every step", or "". */
enum trend trend_of_values(const struct u64_vec *values);
const char *trend_name(enum trend trend);
const char *trend_clause(enum trend trend);

#endif
