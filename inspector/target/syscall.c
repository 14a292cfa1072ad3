#include "inspector/target/syscall.h"

#include <errno.h>

#define FUTEX_WAIT     0
#define FUTEX_LOCK_PI  6
#define FUTEX_LOCK_PI2 13

#define NR_CLOCK_IDS 16

bool is_futex_wait(u64 operation)
{
	u32 command = operation & FUTEX_COMMAND;

	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == FUTEX_LOCK_PI2;
}

/* The kernel restarts futex(), poll() and the sleeps, and leaves their arguments in place. */
static enum syscall_kind restarted_kind(const u64 *arguments)
{
	if (arguments[0] < NR_CLOCK_IDS)
		return arguments[2] > UINT32_MAX ? SYSCALL_CLOCK_SLEEP : SYSCALL_IO;
	return (u32)arguments[1] >= 0x80 && is_futex_wait(arguments[1]) ? SYSCALL_FUTEX
									: SYSCALL_IO;
}

static enum syscall_kind kind_of(const struct syscall_layout *layout, u64 number)
{
	return number < layout->nr_kinds ? layout->kinds[number] : SYSCALL_OTHER;
}

/*
 * Stopping a thread makes its wait fail, or sets the call up to restart. Any other result means
 * that the call finished, except that a blocked write returns what it has written so far.
 */
static enum syscall_stage stage_by_number(const struct syscall_layout *layout, s64 number,
					  s64 result)
{
	if (number < 0)
		return CALL_NONE;
	if (result < 0 || kind_of(layout, number) == SYSCALL_IO)
		return result == -ETIMEDOUT ? CALL_RETURNED : CALL_WAITING;
	return (result == number && kind_of(layout, number)) ||
			       kind_of(layout, result) == SYSCALL_RESTART
		       ? CALL_WAITING
		       : CALL_RETURNED;
}

/* With no code to look at, a futex that still has the value that is waited for is proof enough. */
static bool waits_on_futex(struct target *target, const struct syscall *call)
{
	struct reader r = { target };

	return call->kind == SYSCALL_FUTEX && is_futex_wait(call->arguments[1]) &&
	       read_u32(&r, call->arguments[0]) == (u32)call->arguments[2] && !r.failed;
}

/* The kernel has moved the pc back to a call that it will restart, and ended any other with EINTR. */
static enum syscall_stage stage_by_code(struct target *target, const struct thread *thread,
					const struct syscall *call)
{
	const struct arch *arch = target->arch;
	bool interrupted = (s64)thread->regs[arch->result_reg] == -EINTR;
	u64 pc = thread->regs[arch->pc];
	struct reader r = { target };

	if (read_u32(&r, pc) == arch->syscalls.instruction)
		return CALL_WAITING;
	if (read_u32(&r, pc - sizeof(u32)) == arch->syscalls.instruction)
		return interrupted || call->kind == SYSCALL_IO ? CALL_WAITING : CALL_RETURNED;
	if (!r.failed || !call->kind)
		return CALL_NONE;
	return interrupted || waits_on_futex(target, call) ? CALL_WAITING : CALL_UNKNOWN;
}

struct syscall thread_syscall(struct target *target, const struct thread *thread)
{
	const struct syscall_layout *layout = &target->arch->syscalls;
	struct cursor set = thread->general_set;
	struct syscall call = {};
	u64 number;

	cursor_seek(&set, layout->number_word * sizeof(u64));
	number = cursor_u64(&set);
	if (set.failed)
		return call;
	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] = thread->regs[layout->arguments[i]];
	call.kind = kind_of(layout, number);
	if (call.kind == SYSCALL_RESTART)
		call.kind = restarted_kind(call.arguments);
	else if (call.kind == SYSCALL_POLL)
		call.kind = call.arguments[1] || call.arguments[2] ? SYSCALL_IO : SYSCALL_IDLE;
	call.stage = layout->instruction ? stage_by_code(target, thread, &call)
					 : stage_by_number(layout, number,
							   thread->regs[target->arch->result_reg]);
	return call;
}
