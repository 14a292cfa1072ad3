/* For diff and watch: how the resident memory, the threads and the open files change. */
#ifndef REPORT_NATIVE_GROWTH_H
#define REPORT_NATIVE_GROWTH_H

#include "plugins/commands/report/census.h"

/* A zeroed one has no samples. */
struct native_growth VEC_OF(struct census_process);

/*
 * The growth outside the heap that counts for --fail-over. What a runtime takes while it warms up
 * does not, nor does the collector's own memory.
 */
u64 native_growth_bytes(const struct native_growth *samples);
/* Append "malloc grew by 1 GiB, at every step" and the like. False if nothing grew notably. */
bool native_growth_describe(const struct native_growth *samples, struct strbuf *out);
/* Add `native`, `threads` and `open_files`. */
void show_native_growth(struct doc *doc, const struct native_growth *samples);

#endif
