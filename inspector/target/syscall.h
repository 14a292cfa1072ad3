/* The system call in which a thread was stopped. */
#ifndef TARGET_SYSCALL_H
#define TARGET_SYSCALL_H

#include "inspector/target/target.h"

enum syscall_stage {
	CALL_UNKNOWN, /* the registers are missing, or the code that would tell */
	CALL_NONE,
	CALL_WAITING, /* the stop interrupted it */
	CALL_RETURNED,
};

struct syscall {
	enum syscall_stage stage;
	enum syscall_kind kind; /* never SYSCALL_RESTART or SYSCALL_POLL, which are resolved */
	u64 arguments[4]; /* on arm64, the result of a call that has ended replaces the first */
};

struct syscall thread_syscall(struct target *target, const struct thread *thread);

#define FUTEX_COMMAND	  0x7f
#define FUTEX_WAIT_BITSET 9

bool is_futex_wait(u64 operation);

#endif
