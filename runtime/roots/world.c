/*
 * Stopping threads. No thread registers: the kernel lists them, and a signal stops them.
 *
 * The signal is the one that glibc keeps for running setuid() on every thread. It is the only one
 * that pthread_sigmask() will not block, so it reaches any thread whatever the program does with
 * signals; sigwait.c keeps waits from taking it. glibc's own uses of it are passed on.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/roots/roots.h"
#include "runtime/trace.h"

#define TASKS	      "/proc/self/task"
#define MAX_TID	      (4 * MIB)
#define MAX_THREADS   MIB
#define PF_IO_WORKER  0x10 /* in the flags of /proc/TID/stat */
#define PATIENCE_NS   1000000
#define QUICK_RETRIES 3
#define SPINS	      500

enum thread_state {
	UNSIGNALLED,
	SIGNALLED,
	BUSY,
	ASLEEP, /* signalled but asleep: it blocked or consumed the signal; never stored */
	STOPPED,
	GONE
};

struct kernel_sigaction {
	void (*handler)(int signal, siginfo_t *info, void *context);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct kernel_sigaction libc_action;
static __thread struct stack_bounds own_stack __attribute__((tls_model("initial-exec")));

/* /proc gives thread ids as the namespace that mounted it sees them. */
static void check_proc(void)
{
	char path[sizeof(TASKS "/2147483647")];

	snprintf(path, sizeof(path), TASKS "/%d", gettid());
	if (access(path, F_OK))
		tn_die("cannot find this thread in " TASKS "; mount this PID namespace's /proc");
}

int tn_world_init(struct world *world)
{
	size_t threads = MIN(MAX_THREADS, tn_address_space() / PAGE);

	check_proc();
	world->first_tid = getpid();
	if (gettid() == world->first_tid)
		world->first_thread = (uintptr_t)pthread_self();
	if (tn_arena_init(&world->threads, threads * sizeof(struct stopped_thread), false) ||
	    tn_arena_init(&world->ranges, threads * 16 * sizeof(struct tnd_range), true) ||
	    tn_arena_init(&world->segments, MIB, true) ||
	    tn_arena_init(&world->coroutines, threads * 4 * sizeof(struct tn_stack), true) ||
	    tn_arena_init(&world->listed, MAX_TID / CHAR_BIT, false))
		return -ENOMEM;
	return tn_arena_ensure(&world->listed, MAX_TID / CHAR_BIT);
}

static long futex(uint32_t *word, int op, uint32_t value, const struct timespec *timeout)
{
	return syscall(SYS_futex, word, op | FUTEX_PRIVATE_FLAG, value, timeout, NULL, 0);
}

static void describe_self(struct stopped_thread *thread, uintptr_t sp, const ucontext_t *context)
{
	thread->thread_pointer = (uintptr_t)pthread_self();
	thread->stack = &own_stack;
	thread->sp = sp;
	thread->context = context;
	thread->fake_stack = tn_own_fake_stack();
}

/* Once the epoch has changed, @thread may have been reused for another thread. */
static void await_release(struct world *world, const struct stopped_thread *thread, uint32_t epoch)
{
	for (;;) {
		uint32_t seen = __atomic_load_n(&world->releases, __ATOMIC_ACQUIRE);

		if (__atomic_load_n(&thread->state, __ATOMIC_ACQUIRE) != STOPPED ||
		    __atomic_load_n(&world->epoch, __ATOMIC_ACQUIRE) != epoch)
			return;
		futex(&world->releases, FUTEX_WAIT, seen, NULL);
	}
}

static void wake_released(struct world *world)
{
	__atomic_fetch_add(&world->releases, 1, __ATOMIC_RELEASE);
	futex(&world->releases, FUTEX_WAKE, INT_MAX, NULL);
}

static void tn_stopped_for_collection(int signal, siginfo_t *info, void *arg)
{
	struct world *world = &tn_heap->world;
	struct stopped_thread *thread = info->si_value.sival_ptr;
	uint32_t epoch = __atomic_load_n(&world->epoch, __ATOMIC_ACQUIRE);
	const ucontext_t *context = arg;
	bool busy = tn_buffer_.busy;
	int saved_errno = errno;

	if (info->si_code != SI_QUEUE) {
		if (libc_action.flags & SA_SIGINFO)
			libc_action.handler(signal, info, arg);
		return;
	}
	/* resend_if_taken() may cause a duplicate signal at any time. Ignore it. */
	if ((size_t)((char *)thread - world->threads.base) >= world->threads.used ||
	    __atomic_load_n(&thread->state, __ATOMIC_ACQUIRE) != SIGNALLED ||
	    thread->tid != gettid())
		return;
	describe_self(thread, context->uc_mcontext.gregs[REG_RSP], context);
	PUBLISH(thread->state, busy ? BUSY : STOPPED);
	__atomic_fetch_add(&world->answers, 1, __ATOMIC_RELEASE);
	futex(&world->answers, FUTEX_WAKE, 1, NULL);
	if (!busy)
		await_release(world, thread, epoch);
	errno = saved_errno;
}

/* glibc has installed its own handler by the time that there is a second thread. */
static int install_handler(void)
{
	struct kernel_sigaction action;

	if (libc_action.restorer)
		return 0;
	if (syscall(SYS_rt_sigaction, STOP_SIGNAL, NULL, &action, sizeof(action.mask)) ||
	    !action.restorer)
		return -ENOTSUP;
	libc_action = action;
	action.handler = tn_stopped_for_collection;
	action.flags = (action.flags | SA_SIGINFO | SA_RESTART) & ~SA_ONSTACK;
	action.mask = ~0UL;
	return syscall(SYS_rt_sigaction, STOP_SIGNAL, &action, NULL, sizeof(action.mask)) ? -errno
											  : 0;
}

static long queue_signal(struct stopped_thread *thread, pid_t pid)
{
	siginfo_t info = { .si_signo = STOP_SIGNAL, .si_code = SI_QUEUE };

	info.si_pid = pid;
	info.si_value.sival_ptr = thread;
	return syscall(SYS_rt_tgsigqueueinfo, pid, thread->tid, STOP_SIGNAL, &info);
}

static enum thread_state send_stop(struct stopped_thread *thread, pid_t pid)
{
	/* Forget its earlier answer, since it may exit before it answers again. */
	thread->stack = NULL;
	PUBLISH(thread->state, SIGNALLED);
	if (!queue_signal(thread, pid))
		return SIGNALLED;
	/* Unless it has gone, the queue of signals is full for now. */
	PUBLISH(thread->state, errno == ESRCH ? GONE : UNSIGNALLED);
	return errno == ESRCH ? GONE : BUSY;
}

/* Reads the start of a thread's file in /proc as a string, which is empty if that fails. */
static void read_task_file(pid_t tid, const char *name, char *text, size_t size)
{
	snprintf(text, size, TASKS "/%d/%s", tid, name);
	tn_read_text(text, text, size);
}

/*
 * A wait that bypasses sigwait.c consumes the signal, so the handler never runs. Send two more: the
 * wait consumes the first, and the second reaches the handler as the wait returns.
 */
static void resend_if_taken(struct stopped_thread *thread, pid_t pid)
{
	static const char key[] = "\nSigPnd:";
	const char *pending;
	char text[2 * KIB];

	read_task_file(thread->tid, "status", text, sizeof(text));
	pending = strstr(text, key);
	if (pending && !(strtoul(pending + strlen(key), NULL, 16) >> (STOP_SIGNAL - 1) & 1) &&
	    !queue_signal(thread, pid))
		queue_signal(thread, pid);
}

/* GONE if the thread has exited or is one of the kernel's io_uring workers; ASLEEP; or SIGNALLED. */
static enum thread_state ask_kernel(pid_t tid, pid_t pid)
{
	char text[512], state = 0;
	unsigned int flags = 0;
	const char *after_name;

	if (syscall(SYS_tgkill, pid, tid, 0) && errno == ESRCH)
		return GONE;
	read_task_file(tid, "stat", text, sizeof(text));
	after_name = strrchr(text, ')');
	if (!after_name || sscanf(after_name, ") %c %*d %*d %*d %*d %*d %u", &state, &flags) != 2)
		return SIGNALLED;
	if (state == 'Z' || state == 'X' || flags & PF_IO_WORKER)
		return GONE;
	return state == 'S' ? ASLEEP : SIGNALLED;
}

/* Returns false if no answer came in time. */
static bool await_answer(struct world *world, uint32_t seen)
{
	const struct timespec patience = { .tv_nsec = PATIENCE_NS };

	for (int i = 0; i < SPINS; i++) {
		if (__atomic_load_n(&world->answers, __ATOMIC_ACQUIRE) != seen)
			return true;
		__builtin_ia32_pause();
	}
	return !futex(&world->answers, FUTEX_WAIT, seen, &patience) || errno != ETIMEDOUT;
}

/* Pauses before signalling again, so that busy threads can leave the handler and make progress. */
static void let_busy_threads_run(unsigned int refusals)
{
	if (refusals > QUICK_RETRIES) {
		nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL);
		return;
	}
	for (int i = 0; i < SPINS / 4; i++)
		__builtin_ia32_pause();
}

/* Takes one thread a step further, and returns its state. */
static enum thread_state prod(struct stopped_thread *thread, pid_t pid, bool overdue)
{
	enum thread_state state = __atomic_load_n(&thread->state, __ATOMIC_ACQUIRE);

	if (state == BUSY) {
		PUBLISH(thread->state, UNSIGNALLED);
		return BUSY;
	}
	if (state == UNSIGNALLED)
		return send_stop(thread, pid);
	if (state != SIGNALLED || !overdue)
		return state;
	state = ask_kernel(thread->tid, pid);
	if (state == GONE)
		PUBLISH(thread->state, GONE);
	/* It may have answered meanwhile, and be asleep in the handler. */
	if (state == ASLEEP && __atomic_load_n(&thread->state, __ATOMIC_ACQUIRE) != SIGNALLED)
		return SIGNALLED;
	if (state == ASLEEP)
		resend_if_taken(thread, pid);
	return state;
}

/*
 * A thread that sleeps with the signal blocked may be waiting for a stopped thread. For example, a
 * new thread with an affinity or a priority waits for its creator.
 */
static void let_stopped_threads_run(struct world *world)
{
	arena_for_each(&world->threads, struct stopped_thread, thread)
		if (__atomic_load_n(&thread->state, __ATOMIC_ACQUIRE) == STOPPED && thread->context)
			PUBLISH(thread->state, UNSIGNALLED);
	wake_released(world);
	nanosleep(&(struct timespec){ .tv_nsec = PATIENCE_NS }, NULL);
}

/* Returns how many threads are stopped. */
static size_t stop_listed(struct world *world)
{
	unsigned int refusals = 0;
	pid_t pid = getpid();
	bool overdue = false;

	for (;;) {
		uint32_t seen = __atomic_load_n(&world->answers, __ATOMIC_ACQUIRE);
		size_t count[GONE + 1] = { 0 };

		arena_for_each(&world->threads, struct stopped_thread, thread)
			count[prod(thread, pid, overdue)]++;
		overdue = false;
		if (count[ASLEEP])
			let_stopped_threads_run(world);
		else if (count[BUSY])
			let_busy_threads_run(++refusals);
		else if (count[SIGNALLED])
			overdue = !await_answer(world, seen);
		else
			return count[STOPPED];
	}
}

static struct stopped_thread *add_thread(struct world *world, pid_t tid)
{
	struct stopped_thread *thread = tn_arena_push(&world->threads, sizeof(*thread));

	if (thread) {
		*thread = (struct stopped_thread){ .tid = tid };
		set_bit((uint64_t *)world->listed.base, tid);
	}
	return thread;
}

static bool is_listed(const struct world *world, size_t tid)
{
	return test_bit((const uint64_t *)world->listed.base, tid);
}

/* A signal to a thread that never answers would stay queued, and use up RLIMIT_SIGPENDING. */
static int add_new_thread(struct world *world, pid_t tid)
{
	struct stopped_thread *thread = add_thread(world, tid);

	if (!thread)
		return -ENOMEM;
	if (ask_kernel(tid, getpid()) == GONE)
		thread->state = GONE;
	return 0;
}

/* Adds the threads that are new. Returns how many the directory holds, or a negative errno. */
static long read_threads(struct world *world, int directory)
{
	_Alignas(struct dirent64) char entries[2 * KIB];
	long count = 0, length;

	while ((length = getdents64(directory, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < length;
		     at += ((struct dirent64 *)(entries + at))->d_reclen) {
			size_t tid =
				strtoul(entries + at + offsetof(struct dirent64, d_name), NULL, 10);

			if (!tid || tid >= MAX_TID)
				continue;
			count++;
			if (!is_listed(world, tid) && add_new_thread(world, tid))
				return -ENOMEM;
		}
	}
	return length ? -errno : count;
}

static long list_threads(struct world *world)
{
	int directory = open(TASKS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long count;

	if (directory < 0)
		return -errno;
	count = read_threads(world, directory);
	close(directory);
	return count;
}

/*
 * The threads of the last collection are stopped first, and the directory's link count tells if
 * there are others. So the usual collection needs no file descriptor.
 */
static int stop_all(struct world *world, size_t helpers)
{
	for (;;) {
		size_t stopped = stop_listed(world), known = world->threads.used, existing;
		struct stat status;
		long listed;

		/* A program with no threads of its own may have called chroot(). */
		if (stat(TASKS, &status))
			return stopped == 1 && tn_has_only_threads(1 + helpers) ? 0 : -errno;
		existing = status.st_nlink - 2;
		if (existing == stopped + helpers)
			return 0;
		listed = list_threads(world);
		if (listed < 0)
			return listed;
		/* The others never answer. A listing misses a thread only while another exits. */
		if (world->threads.used == known && (size_t)listed == existing)
			return 0;
	}
}

static struct stopped_thread *find_thread(struct world *world, pid_t tid)
{
	if (is_listed(world, tid))
		arena_for_each(&world->threads, struct stopped_thread, thread)
			if (thread->tid == tid)
				return thread;
	return add_thread(world, tid);
}

/* Lists the helpers as GONE, so that they get no signal. */
static int pass_over_helpers(struct heap *heap)
{
	for_each_worker(heap, worker) {
		struct stopped_thread *thread;

		if (!worker->tid)
			continue;
		thread = find_thread(&heap->world, worker->tid);
		if (!thread)
			return -ENOMEM;
		thread->state = GONE;
	}
	return 0;
}

int tn_stop_world(struct heap *heap, uintptr_t sp)
{
	struct world *world = &heap->world;
	struct stopped_thread *self = find_thread(world, gettid());
	int ret;

	if (!self)
		return -ENOMEM;
	describe_self(self, sp, NULL);
	self->state = STOPPED;
	if (__libc_single_threaded)
		return 0;
	ret = install_handler() ?: pass_over_helpers(heap);
	if (ret)
		return ret;
	PUBLISH(world->stopping, true);
	return stop_all(world, heap->helpers.running);
}

void tn_start_world(struct world *world)
{
	struct stopped_thread *kept = (struct stopped_thread *)world->threads.base;

	arena_for_each(&world->threads, struct stopped_thread, thread) {
		if (thread->state == STOPPED)
			*kept++ = (struct stopped_thread){ .tid = thread->tid };
		else
			((uint64_t *)world->listed.base)[thread->tid / 64] &=
				~(1UL << thread->tid % 64);
	}
	world->threads.used = (char *)kept - world->threads.base;
	if (!world->stopping)
		return;
	PUBLISH(world->stopping, false);
	__atomic_fetch_add(&world->epoch, 1, __ATOMIC_RELEASE);
	wake_released(world);
}
