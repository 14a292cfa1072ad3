/*
 * How much of a range is in memory. A live read and a snapshot have the kernel's figures. For any
 * other dump it is an estimate, which counts the pages that the dump has and that are not all zeros.
 */
#ifndef STATS_RESIDENT_H
#define STATS_RESIDENT_H

#include "inspector/target/target.h"

/* Whether the sizes are the kernel's, and no estimate. */
bool resident_is_measured(const struct target *target);

/* An estimate reads at most 256 pages of each segment in the range. */
u64 resident_bytes(const struct target *target, u64 start, u64 end);
/* The same for ranges that do not overlap. An estimate reads fewer pages of each if they are many. */
u64 resident_in_ranges(const struct target *target, const struct range_vec *ranges);

/* Whether the dump has the page around @address, and it is not all zeros. */
bool page_is_written(const struct target *target, u64 address);

#endif
