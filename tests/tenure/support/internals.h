#ifndef TESTS_TENURE_INTERNALS_H
#define TESTS_TENURE_INTERNALS_H

#include <stdbool.h>
#include <stddef.h>

/* Collects on this many threads. With @eager, they pass even the least work back and forth. */
void share_work(unsigned int threads, bool eager);
/* The threads' next buffers lie in generation 2, up to this many bytes. */
void allocate_old(size_t bytes);
/* Unlike tn_collect(2), a major one of these leaves its sweeping for later. */
int collect_as_if_due(bool major);

#endif
