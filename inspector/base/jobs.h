/* The threads that run parallel loops. */
#ifndef BASE_JOBS_H
#define BASE_JOBS_H

#include "inspector/base/types.h"

/*
 * Start @wanted threads, or as many as the process's limits leave room for. With 0, keep those that
 * run, or at first start one for each processor that the process may use.
 */
void jobs_start(u32 wanted);

#endif
