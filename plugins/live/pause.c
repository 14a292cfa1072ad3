#include "plugins/live/pause.h"

#include <elf.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "inspector/base/hashmap.h"
#include "inspector/base/progress.h"

#define MAX_THREADS  (1u << 17)
#define RECORD_BYTES (sizeof(struct pause_record) + MAX_THREADS * sizeof(struct paused_thread))
/* How long to wait for a thread that sleeps in the kernel, as in vfork() or on a dead NFS server. */
#define STUCK_MS 50
/* How often the tracer looks whether heapscope has been suspended. */
#define CHECK_PARENT_MS 10
#define POLL_FLAG_US	200

struct tracer {
	const struct pause_request *request;
	struct pause_record *record;
	struct hashmap seen;
	sigset_t child_signal;
	int pid, parent, channel;
};

static double precise_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* The part of the time limit that is kept for resuming the threads. */
static double reserve_ms(double limit_ms)
{
	return MIN(limit_ms / 8, 100);
}

bool motion_flag_is_set(const struct motion_flag *flag, const struct process *process)
{
	u32 word = 0;

	return flag->mask && pread(process->memory, &word, sizeof(word), flag->address) > 0 &&
	       (word & flag->mask);
}

static void await_stillness(const struct pause_request *request)
{
	while (motion_flag_is_set(&request->flag, request->process) &&
	       now_ms() < request->patience_ms)
		if (!request->eager)
			usleep(POLL_FLAG_US);
}

static int arm_timer(timer_t timer, double ms)
{
	u64 ns = MAX(ms * 1e6, 1);
	struct itimerspec when = { .it_value = { ns / 1000000000, ns % 1000000000 } };

	return timer_settime(timer, 0, &when, NULL);
}

/* Unlike PTRACE_ATTACH this sends no SIGSTOP, which would outlast us. */
static int seize(struct tracer *t, int tid)
{
	struct pause_record *record = t->record;
	u64 *seen = hashmap_slot(&t->seen, tid);

	if ((*seen)++)
		return 0;
	if (record->nr_threads == MAX_THREADS)
		return error_set(&record->err, -E2BIG, "process %d has more than %u threads",
				 t->pid, MAX_THREADS);
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL)) {
		if (errno == ESRCH || state_is_dead(proc_state(t->pid, tid)))
			return 0;
		return process_refusal(t->pid, tid, &record->err);
	}
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	record->threads[record->nr_threads++].tid = tid;
	return 0;
}

/* WNOWAIT leaves a signal with its thread, where it survives our death. */
static void poll_thread(struct paused_thread *thread)
{
	siginfo_t info = {};

	if (waitid(P_PID, thread->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL)) {
		thread->state = THREAD_GONE;
	} else if (info.si_pid) {
		thread->state = info.si_code == CLD_TRAPPED ? THREAD_STOPPED : THREAD_GONE;
		thread->signal = info.si_status >> 8 ? 0 : info.si_status;
	}
}

static void await_thread(struct tracer *t, struct paused_thread *thread)
{
	const struct timespec tick = { .tv_nsec = 1000000 };

	for (poll_thread(thread); thread->state == THREAD_SEIZED; poll_thread(thread)) {
		char state;

		if (sigtimedwait(&t->child_signal, NULL, &tick) > 0)
			continue;
		state = proc_state(t->pid, thread->tid);
		if (state_is_dead(state)) {
			thread->state = THREAD_GONE;
			return;
		}
		if (state == 'D' && precise_ms() > t->record->began_ms + STUCK_MS)
			return;
	}
}

/* Threads that are still running can start others, so look again until there are no new ones. */
static int stop_all(struct tracer *t, struct u32_vec *tids)
{
	struct pause_record *record = t->record;

	for (;;) {
		size_t known = t->seen.len;
		u32 first = record->nr_threads;

		vec_for_each(tid, tids) {
			int ret = seize(t, *tid);

			if (ret)
				return ret;
		}
		if (t->seen.len == known)
			return 0;
		for (u32 i = first; i < record->nr_threads; i++)
			await_thread(t, &record->threads[i]);
		tids->len = 0;
		proc_threads(t->pid, tids);
	}
}

/* A running thread will start the next GC, perhaps within microseconds, so stop those first. */
static void put_running_first(int pid, struct u32_vec *tids)
{
	size_t running = 0;

	vec_for_each(tid, tids) {
		u32 id = *tid;

		if (proc_state(pid, id) != 'R')
			continue;
		*tid = tids->items[running];
		tids->items[running++] = id;
	}
}

/* For reap_ended(). Only a tracer sets it. */
static const struct pause_record *seized;

/*
 * A thread in exec() waits until its dead siblings are reaped, and meanwhile holds a lock that
 * PTRACE_SEIZE waits for. This handler breaks that deadlock.
 */
static void reap_ended(int signal)
{
	int saved = errno;

	for (u32 i = 0; i < seized->nr_threads; i++) {
		struct paused_thread thread = { .tid = seized->threads[i].tid };

		poll_thread(&thread);
		if (thread.state == THREAD_GONE)
			waitpid(thread.tid, NULL, WNOHANG | __WALL);
	}
	errno = saved;
}

static void reap_regularly(const struct pause_record *record)
{
	const struct timeval period = { .tv_usec = STUCK_MS * 1000 };

	seized = record;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = reap_ended, .sa_flags = SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

static int stop_in_time(struct tracer *t)
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	double limit_ms = t->request->limit_ms;
	struct u32_vec tids = {};
	timer_t timer;
	int ret;

	if (timer_create(CLOCK_MONOTONIC, &death, &timer))
		return error_errno(&t->record->err, "cannot create a timer");
	proc_threads(t->pid, &tids);
	if (t->request->eager)
		put_running_first(t->pid, &tids);
	await_stillness(t->request);
	reap_regularly(t->record);
	t->record->began_ms = precise_ms();
	ret = arm_timer(timer, limit_ms - reserve_ms(limit_ms))
		      ? error_errno(&t->record->err, "cannot set a timer")
		      : stop_all(t, &tids);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	vec_free(&tids);
	return ret;
}

/* Returns how many bytes the kernel gave, or 0. */
static size_t read_set(int tid, uintptr_t type, void *set, size_t size)
{
	struct iovec room = { set, size };

	return ptrace(PTRACE_GETREGSET, tid, (void *)type, &room) ? 0 : room.iov_len;
}

static int read_thread(struct tracer *t, struct paused_thread *thread)
{
	const struct regset_layout *layout = &arch_of_host()->regsets;
	size_t size;

	thread->inner_tid =
		t->request->process->nested ? proc_inner_id(t->pid, thread->tid) : thread->tid;
	if (thread->state != THREAD_STOPPED)
		return 0;
	size = read_set(thread->tid, NT_PRSTATUS, thread->general_set, layout->general_size);
	if (size && size != layout->general_size)
		return error_set(&t->record->err, -ENOTSUP,
				 "process %d is a 32-bit program; only " ARCH_NAMES
				 " are supported, so run the 64-bit build",
				 t->pid);
	if (!size || !read_set(thread->tid, NT_FPREGSET, thread->vector_set, layout->vector_size))
		return process_lost_thread(t->pid, &t->record->err);
	for (enum extra_set i = 0; i < NR_EXTRA_SETS; i++)
		thread->has_extra[i] = layout->extras[i].type &&
				       read_set(thread->tid, layout->extras[i].type,
						thread->extra_sets[i], layout->extras[i].size);
	return 0;
}

/* The registers are read while heapscope copies. */
static int hold(struct tracer *t)
{
	struct pollfd channel = { .fd = t->channel, .events = POLLIN };
	int ret = 0;

	send(t->channel, "", 1, MSG_NOSIGNAL);
	for (u32 i = 0; !ret && i < t->record->nr_threads; i++)
		ret = read_thread(t, &t->record->threads[i]);
	while (!ret && poll(&channel, 1, CHECK_PARENT_MS) <= 0)
		if (proc_state(t->parent, t->parent) == 'T')
			ret = error_set(&t->record->err, -EAGAIN,
					"heapscope was suspended while it copied process %d",
					t->pid);
	/* One that was stuck may have got as far as stopping by now. */
	for (u32 i = 0; !ret && i < t->record->nr_threads; i++) {
		struct paused_thread *thread = &t->record->threads[i];

		if (thread->state != THREAD_SEIZED)
			continue;
		poll_thread(thread);
		if (thread->state == THREAD_STOPPED)
			ret = read_thread(t, thread);
	}
	t->record->held = !ret;
	return ret;
}

/* A thread that has not stopped cannot be detached; our exit lets it go. */
static void resume_all(struct pause_record *record)
{
	const struct sched_param urgent = { .sched_priority = 1 };

	/* If permitted, run at real-time priority so that resumed threads cannot preempt us. */
	sched_setscheduler(0, SCHED_FIFO, &urgent);
	for (u32 i = 0; i < record->nr_threads; i++) {
		const struct paused_thread *thread = &record->threads[i];

		if (thread->state == THREAD_STOPPED)
			ptrace(PTRACE_DETACH, thread->tid, NULL, (void *)(uintptr_t)thread->signal);
	}
	record->ended_ms = precise_ms();
}

static void trace(struct tracer *t)
{
	setsid();
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != t->parent)
		return;
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&t->child_signal);
	sigaddset(&t->child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &t->child_signal, NULL);
	t->record->result = stop_in_time(t);
	if (!t->record->result)
		t->record->result = hold(t);
	resume_all(t->record);
}

int pause_begin(struct pause *pause, const struct pause_request *request, struct error *err)
{
	struct tracer tracer = { request, .pid = request->process->pid, .parent = getpid() };
	int ends[2];
	char byte;

	*pause = (struct pause){ .tracer = -1, .channel = -1, .limit_ms = request->limit_ms };
	tracer.record = mmap(NULL, RECORD_BYTES, PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (tracer.record == MAP_FAILED)
		return error_errno(err, "cannot start the tracer");
	pause->record = tracer.record;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "cannot start the tracer");
	pause->channel = ends[0];
	pause->tracer = fork();
	if (!pause->tracer) {
		close(ends[0]);
		tracer.channel = ends[1];
		trace(&tracer);
		_exit(0);
	}
	close(ends[1]);
	if (pause->tracer < 0)
		return error_errno(err, "cannot start the tracer");
	if (TEMP_FAILURE_RETRY(read(pause->channel, &byte, 1)) != 1)
		return error_set(err, -ETIMEDOUT, "process %d did not stop", tracer.pid);
	pause->deadline_ms =
		pause->record->began_ms + request->limit_ms - 2 * reserve_ms(request->limit_ms);
	return 0;
}

int pause_end(struct pause *pause, struct error *err)
{
	struct pause_record *record = pause->record;

	if (pause->tracer < 0)
		return 0;
	shutdown(pause->channel, SHUT_WR);
	TEMP_FAILURE_RETRY(waitpid(pause->tracer, NULL, 0));
	if (record->began_ms && record->ended_ms)
		pause->length_ms = record->ended_ms - record->began_ms;
	else if (record->began_ms)
		pause->length_ms = MIN(precise_ms() - record->began_ms,
				       pause->limit_ms - reserve_ms(pause->limit_ms));
	pause->length_ms = round(pause->length_ms * 1000) / 1000;
	if (record->result)
		return error_set(err, record->result, "%s", record->err.text);
	return record->held ? 0 : error_set(err, -ETIMEDOUT, "the tracer timed out");
}

void pause_free(struct pause *pause)
{
	if (pause->channel >= 0)
		close(pause->channel);
	if (pause->record)
		munmap(pause->record, RECORD_BYTES);
}
