/* A live process as /proc shows it. Nothing here stops or changes it. */
#ifndef LIVE_PROCESS_H
#define LIVE_PROCESS_H

#include "inspector/base/error.h"
#include "inspector/base/text.h"

/* A file that the process maps. */
struct backing {
	u64 device, inode;
	int fd; /* or -1 if it cannot be had */
};

struct process {
	int pid;
	int tid;       /* of a thread that is alive: the first one may have ended */
	int inner_pid; /* in its own PID namespace */
	bool nested;   /* that namespace is not ours */
	int memory, pagemap;
	VEC(struct backing) backings;
};

/* Close @process after a failure too. */
int process_open(struct process *process, int pid, struct error *err);
void process_close(struct process *process);

/* Whether it still runs the program that it ran when it was opened. */
bool process_is_there(const struct process *process);
/* For a read that failed since the thread that it went through is gone. Returns -ESRCH. */
int process_lost_thread(int pid, struct error *err);
/*
 * If the process exits or calls exec(), any step can fail with an unrelated error. If that is the
 * cause of the error @ret, report it instead.
 */
int process_explain(const struct process *process, int ret, struct error *err);

/* Explain why thread @tid may not be traced, and what would allow it. Returns -EPERM. */
int process_refusal(int pid, int tid, struct error *err);

/* Replace @text with a file's contents; the path is relative to /proc. False if it is unreadable. */
bool proc_read(struct strbuf *text, const char *fmt, ...) __printf(2, 3);
/* Append the threads that @pid has now. */
void proc_threads(int pid, struct u32_vec *tids);
/* The letter that ps shows for the state; 'X' if the thread is gone. */
char proc_state(int pid, int tid);
/* The thread's id in its own PID namespace. */
int proc_inner_id(int pid, int tid);
/* The thread's name, or "". */
void proc_name(int pid, int tid, char *name, size_t size);

static inline bool state_is_dead(char state)
{
	return state == 'X' || state == 'Z';
}

#endif
