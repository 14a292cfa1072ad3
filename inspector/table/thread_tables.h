/* Tables of threads, their frames, and the objects that those hold. */
#ifndef TABLE_THREAD_TABLES_H
#define TABLE_THREAD_TABLES_H

#include "inspector/stats/frame_holds.h"
#include "inspector/stats/thread_groups.h"
#include "inspector/table/table.h"

struct table threads_table(const struct thread_groups *groups);
struct table frames_table(const struct call_vec *calls);
struct table held_table(struct heap *heap, struct held_range held);

#endif
