/*
 * The plan of Parallel's full collection up to JDK 22: a bitmap of the first and last words of live
 * objects, and a summary of where each stretch of the heap goes. The JVM exports neither.
 */
#ifndef PARALLEL_SUMMARY_H
#define PARALLEL_SUMMARY_H

#include "inspector/load/motion.h"

/*
 * Add the moves. Both tables begin with the start of the @reserved heap, and @candidates are the
 * addresses of the JVM's variables that hold it. False if they are not among those.
 */
bool parallel_list_moves(struct heap *heap, struct range reserved,
			 const struct u64_vec *candidates);

#endif
