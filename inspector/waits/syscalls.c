/*
 * The state of each thread, from its system call. A dump has no clock, but timed waits have
 * deadlines on the monotonic clock, and none of those had passed. So the earliest deadline is an
 * upper bound on the time of the dump.
 */
#include "inspector/target/syscall.h"
#include "inspector/waits/reader.h"

#define FUTEX_REALTIME 0x100

#define CLOCK_ID_MONOTONIC 1
#define SLEEP_ABSOLUTE	   1

#define MAX_SECONDS BIT(40)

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

/* A relative sleep gives its total length, so subtract the time already waited. */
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
	struct syscall call = thread_syscall(target, actor->thread);

	if (call.stage == CALL_UNKNOWN)
		return 0;
	actor->state = ACTOR_RUNNING;
	if (call.stage != CALL_WAITING)
		return 0;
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
