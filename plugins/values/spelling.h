/* How dates, durations and decimals are spelled, whatever the runtime. Each appends to a reading. */
#ifndef VALUES_SPELLING_H
#define VALUES_SPELLING_H

#include "inspector/heap/reading.h"

#define NANOS_PER_SECOND 1000000000
#define SECONDS_PER_DAY	 86400

#define READER(name, pattern, function)                              \
	static const struct reader_ops name = { pattern, function }; \
	REGISTER_READER(name)

/* These are false if a number is out of its range. Seconds count from 1970, as on Unix. */

bool spell_date(struct reading *reading, s64 year, s64 month, s64 day);
bool spell_day(struct reading *reading, s64 seconds);
bool spell_time(struct reading *reading, s64 second_of_day, s64 nanos);
bool spell_instant(struct reading *reading, s64 seconds, s64 nanos);
/* "Z" or "+05:30". */
bool spell_offset(struct reading *reading, s64 seconds);
/* "1d 2h 3.5s" or "250ms". @nanos is added to @seconds, and is not negative. */
bool spell_duration(struct reading *reading, s64 seconds, s64 nanos);
/* @words has the digits in base 2^32, the highest first, and is overwritten. */
bool spell_decimal(struct reading *reading, bool negative, u32 *words, size_t count, s64 scale);
void spell_uuid(struct reading *reading, u64 high, u64 low);

#endif
