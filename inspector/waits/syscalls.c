/*
 * What the kernel had each thread do. A dump has no clock, but timed waits have deadlines on the
 * monotonic clock, and none of those had passed. So the earliest bounds the time of the dump.
 */
#include <errno.h>

#include "inspector/waits/reader.h"

#define FUTEX_COMMAND	  0x7f
#define FUTEX_WAIT	  0
#define FUTEX_LOCK_PI	  6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2	  13
#define FUTEX_REALTIME	  0x100

#define CLOCK_ID_MONOTONIC 1
#define NR_CLOCK_IDS	   16
#define SLEEP_ABSOLUTE	   1

#define MAX_SECONDS BIT(40)

struct syscall {
	enum syscall_kind kind;
	u64 arguments[4];
};

static bool is_futex_wait(u64 operation)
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

/*
 * A stop ends a wait with an error, or sets the call up again. Any other result is the call's own,
 * except that a blocked write then returns what it has written so far.
 */
static bool has_returned(const struct arch *arch, const struct thread *thread, u64 number)
{
	s64 result = thread->regs[arch->result_reg];

	if (result < 0 || arch->syscalls.kinds[number] == SYSCALL_IO)
		return result == -ETIMEDOUT;
	return (u64)result != number && (result >= arch->syscalls.nr_kinds ||
					 arch->syscalls.kinds[result] != SYSCALL_RESTART);
}

static struct syscall syscall_of(const struct arch *arch, const struct thread *thread)
{
	const struct syscall_layout *layout = &arch->syscalls;
	struct cursor set = thread->general_set;
	struct syscall call = {};
	u64 number;

	cursor_seek(&set, layout->number_word * sizeof(u64));
	number = cursor_u64(&set);
	if (set.failed || number >= layout->nr_kinds || has_returned(arch, thread, number))
		return call;
	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] = thread->regs[layout->arguments[i]];
	call.kind = layout->kinds[number];
	if (call.kind == SYSCALL_RESTART)
		call.kind = restarted_kind(call.arguments);
	return call;
}

/* The timespec at @address, or 0. */
static u64 read_time_ms(struct target *target, u64 address)
{
	struct reader r = { target };
	u64 seconds = read_u64(&r, address), nanoseconds = read_u64(&r, address + sizeof(u64));

	if (r.failed || seconds > MAX_SECONDS || nanoseconds >= 1000000000)
		return 0;
	return seconds * 1000 + nanoseconds / 1000000;
}

/* Returns the deadline on the monotonic clock, or 0. */
static u64 read_futex(struct target *target, struct actor *actor, const u64 *arguments)
{
	u64 time = arguments[3] ? read_time_ms(target, arguments[3]) : 0;

	if (!is_futex_wait(arguments[1]))
		return 0;
	actor->state = ACTOR_WAITING;
	actor->futex = arguments[0];
	actor->futex_value = arguments[2];
	actor->timed = arguments[3] ? YES : NO;
	if ((arguments[1] & (FUTEX_COMMAND | FUTEX_REALTIME)) == FUTEX_WAIT_BITSET)
		return time;
	return 0;
}

/* A relative sleep counts whole: the part that is not left has been waited. */
static u64 read_sleep(struct target *target, struct actor *actor, const struct syscall *call)
{
	bool has_clock = call->kind == SYSCALL_CLOCK_SLEEP;
	u64 time = read_time_ms(target, call->arguments[has_clock ? 2 : 0]);

	actor->state = ACTOR_SLEEPING;
	actor->timed = YES;
	if (has_clock && (call->arguments[1] & SLEEP_ABSOLUTE))
		return call->arguments[0] == CLOCK_ID_MONOTONIC ? time : 0;
	actor->left_ms = time - MIN(time, actor->waited_ms);
	return 0;
}

static u64 read_syscall(struct target *target, struct actor *actor)
{
	struct syscall call = syscall_of(target->arch, actor->thread);

	if (!actor->thread->has_regs)
		return 0;
	actor->state = ACTOR_RUNNING;
	actor->waited_ms = actor->thread->asleep_ms;
	if (call.kind == SYSCALL_FUTEX)
		return read_futex(target, actor, call.arguments);
	if (call.kind == SYSCALL_SLEEP || call.kind == SYSCALL_CLOCK_SLEEP)
		return read_sleep(target, actor, &call);
	if (call.kind == SYSCALL_IO)
		actor->state = ACTOR_IO;
	else if (call.kind == SYSCALL_IDLE)
		actor->state = ACTOR_IDLE;
	else
		actor->waited_ms = 0;
	return 0;
}

void read_syscalls(struct waits *waits)
{
	size_t count = waits->target->threads.len;
	u64 *deadlines = xcalloc(count + 1, sizeof(*deadlines));

	for (size_t i = 0; i < count; i++) {
		waits->knows_sleep |= waits->target->threads.items[i].asleep_ms != 0;
		deadlines[i] = read_syscall(waits->target, waits->actors.items[i]);
		if (deadlines[i] && (!waits->latest_ms || deadlines[i] < waits->latest_ms))
			waits->latest_ms = deadlines[i];
	}
	for (size_t i = 0; i < count; i++) {
		waits->actors.items[i]->has_deadline = deadlines[i];
		if (deadlines[i])
			waits->actors.items[i]->left_ms = deadlines[i] - waits->latest_ms;
	}
	free(deadlines);
}
