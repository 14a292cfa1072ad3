/*
 * Stopping a process for a bounded time. The tracer is a child process in its own session, so that
 * the target is resumed whatever happens to heapscope: the tracer detaches when heapscope is
 * suspended, dies with heapscope, and is killed by a kernel timer when the time is up. Whenever it
 * dies, every thread resumes and no signal is lost.
 */
#ifndef LIVE_PAUSE_H
#define LIVE_PAUSE_H

#include "inspector/arch/arch.h"
#include "plugins/live/process.h"

/* Objects are moving while the word at @address has a bit of @mask, which is 0 if it is unknown. */
struct motion_flag {
	u64 address;
	u32 mask;
};

struct pause_request {
	const struct process *process;
	double limit_ms;
	/* Do not stop while this is set, unless it still is at @patience_ms on the clock of now_ms(). */
	struct motion_flag flag;
	u64 patience_ms;
	bool eager; /* poll it without sleeping, for a program that collects most of the time */
};

enum thread_state {
	THREAD_SEIZED, /* and asked to stop: it runs no more of the program's code */
	THREAD_STOPPED,
	THREAD_GONE,
};

struct paused_thread {
	int tid, inner_tid;
	enum thread_state state;
	int signal; /* that it was about to take, or 0 */
	/* The kernel's sets, as the host's struct regset_layout describes them. */
	u8 general_set[MAX_GENERAL_SET], vector_set[MAX_VECTOR_SET];
	u8 extra_sets[NR_EXTRA_SETS][MAX_EXTRA_SET];
	bool has_extra[NR_EXTRA_SETS];
};

/* In memory that the tracer shares with us. */
struct pause_record {
	double began_ms, ended_ms;
	bool held; /* until we let go */
	int result;
	struct error err;
	u32 nr_threads;
	struct paused_thread threads[];
};

struct pause {
	struct pause_record *record;
	int tracer, channel;
	double limit_ms;
	u64 deadline_ms;  /* on the clock of now_ms(): when the copy must give up */
	double length_ms; /* after pause_end() */
};

/* Returns once the process has stopped. Whatever the result, pause_end() and pause_free() follow. */
int pause_begin(struct pause *pause, const struct pause_request *request, struct error *err);
/*
 * Resume the process, and complete the record. If it did not stay stopped until now: -ETIMEDOUT, or
 * -EAGAIN when it was let go since heapscope was suspended.
 */
int pause_end(struct pause *pause, struct error *err);
void pause_free(struct pause *pause);

bool motion_flag_is_set(const struct motion_flag *flag, const struct process *process);

#endif
