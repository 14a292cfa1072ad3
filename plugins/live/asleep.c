#include "plugins/live/asleep.h"

#include <sched.h>
#include <unistd.h>

/* In a thread's stat file, counted from its state. */
#define STAT_PROCESSOR 36
/* A stopped thread sleeps once in the stop, and once more in the call that it restarts. */
#define SWITCHES_IN_STOP 2
/* For all threads together: how long to wait for them to go back to sleep. */
#define MAX_NAPS 200
#define NAP_US	 1000
/* A thread that slept for less than this is probably running again, so do not wait for it. */
#define LEAST_MS 100

struct sleeper {
	u32 cpu;
	u64 switches;
	u64 last_ran_ms; /* on the clock of @cpu */
	u64 asleep_ms;
};

/* The number after @key in a sched file, without its fraction; or 0. */
static u64 sched_value(struct strbuf *text, const char *key)
{
	const char *at = strstr(strbuf_text(text), key);

	at = at ? strchr(at, ':') : NULL;
	return at ? strtoull(at + 1, NULL, 10) : 0;
}

/* False unless the thread is asleep. */
static bool read_sleeper(int pid, int tid, struct sleeper *sleeper)
{
	struct strbuf text = {};
	const char *at = NULL;

	*sleeper = (struct sleeper){};
	if (proc_read(&text, "%d/task/%d/stat", pid, tid))
		at = strrchr(strbuf_text(&text), ')');
	if (at && !starts_with(at, ") S") && !starts_with(at, ") D"))
		at = NULL;
	for (u32 i = 0; at && i <= STAT_PROCESSOR; i++)
		at = strchr(at + 1, ' ');
	if (at)
		sleeper->cpu = strtoul(at, NULL, 10);
	if (at && proc_read(&text, "%d/task/%d/sched", pid, tid)) {
		sleeper->last_ran_ms = sched_value(&text, "\nse.exec_start");
		sleeper->switches = sched_value(&text, "\nnr_voluntary_switches");
	}
	strbuf_free(&text);
	return sleeper->last_ran_ms && sleeper->cpu < CPU_SETSIZE;
}

/*
 * Per-CPU scheduler clocks drift apart, as they exclude steal time. Move to @cpu to read its own.
 */
static u64 read_clock_of(u32 cpu)
{
	struct strbuf text = {};
	cpu_set_t only;
	u64 now = 0;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (!sched_setaffinity(0, sizeof(only), &only) && proc_read(&text, "thread-self/sched"))
		now = sched_value(&text, "\nse.exec_start");
	strbuf_free(&text);
	return now;
}

static void measure(struct sleepers *sleepers)
{
	struct hashmap clocks = {};
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	vec_for_each(sleeper, &sleepers->list) {
		u64 *now = hashmap_slot(&clocks, sleeper->cpu);

		if (!*now && CPU_ISSET(sleeper->cpu, &allowed))
			*now = read_clock_of(sleeper->cpu);
		sleeper->asleep_ms = *now - MIN(*now, sleeper->last_ran_ms);
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
	hashmap_free(&clocks);
}

void sleepers_read(struct sleepers *sleepers, int pid)
{
	struct u32_vec tids = {};
	struct sleeper sleeper;

	*sleepers = (struct sleepers){ pid };
	proc_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		if (!read_sleeper(pid, *tid, &sleeper))
			continue;
		*hashmap_slot(&sleepers->by_tid, *tid) = sleepers->list.len;
		vec_push(&sleepers->list, sleeper);
	}
	vec_free(&tids);
	measure(sleepers);
}

void sleepers_free(struct sleepers *sleepers)
{
	hashmap_free(&sleepers->by_tid);
	vec_free(&sleepers->list);
}

u64 time_asleep_ms(struct sleepers *sleepers, int tid)
{
	const u64 *index = hashmap_find(&sleepers->by_tid, tid);
	const struct sleeper *before = index ? &sleepers->list.items[*index] : NULL;
	struct sleeper after;

	if (!before || before->asleep_ms < LEAST_MS)
		return 0;
	while (!read_sleeper(sleepers->pid, tid, &after)) {
		if (sleepers->naps++ >= MAX_NAPS)
			return 0;
		usleep(NAP_US);
	}
	if (after.switches - before->switches > (u64)sleepers->nr_stops * SWITCHES_IN_STOP)
		return 0;
	return before->asleep_ms;
}
