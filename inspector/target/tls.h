/*
 * glibc's dynamic thread vector (DTV), which lists a thread's blocks of thread-local storage.
 * Modules that have such storage are numbered from 1, in the order in which they were loaded.
 */
#ifndef TARGET_TLS_H
#define TARGET_TLS_H

#include "inspector/target/target.h"

/* How many modules the vector of @thread has room for. A damaged dump can give any number. */
u64 dtv_length(struct reader *r, const struct thread *thread);
/* The start of the block of module @number in @thread, or 0 if the vector has none yet. */
u64 dtv_block(struct reader *r, const struct thread *thread, u64 number);

/*
 * createdump does not write arm64's thread pointers. Find those of the threads that glibc started,
 * whose descriptors lie at the tops of their stacks. @target must be sealed.
 */
void find_thread_pointers(struct target *target);

#endif
