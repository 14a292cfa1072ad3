/*
 * A signal that arrives between PTRACE_SEIZE and PTRACE_INTERRUPT stops its thread, and is the
 * tracer's to pass on. That window is too short to hit by chance, so ptrace() is replaced here by
 * one that sends a signal into it.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugins/live/pause.h"

#define VALUE	   42
#define PATIENCE_S 60

long ptrace(enum __ptrace_request request, ...)
{
	void *address, *data;
	va_list ap;
	long ret;
	int tid;

	va_start(ap, request);
	tid = va_arg(ap, int);
	address = va_arg(ap, void *);
	data = va_arg(ap, void *);
	va_end(ap);
	ret = syscall(SYS_ptrace, request, tid, address, data);
	if (!ret && request == PTRACE_SEIZE &&
	    !sigqueue(tid, SIGRTMIN, (union sigval){ .sival_int = VALUE }))
		while (proc_state(tid, tid) != 't')
			usleep(100);
	return ret;
}

static void exit_with_value(int signal, siginfo_t *info, void *context)
{
	_exit(info->si_value.sival_int);
}

/* It ends with the value of the first signal that it gets, or else by its alarm. */
static int start_target(void)
{
	struct sigaction action = { .sa_sigaction = exit_with_value, .sa_flags = SA_SIGINFO };
	int parent = getpid(), ready[2], pid;
	char byte;

	assert_int_equal(sigaction(SIGRTMIN, &action, NULL), 0);
	assert_int_equal(pipe(ready), 0);
	pid = fork();
	assert_true(pid >= 0);
	if (!pid) {
		/* For Yama: the tracer is its sibling. */
		prctl(PR_SET_PTRACER, parent);
		alarm(PATIENCE_S);
		close(ready[1]);
		for (;;)
			pause();
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 0);
	close(ready[0]);
	return pid;
}

static void check_signal_survives(bool kill_tracer)
{
	struct process process;
	struct pause_request request = { .process = &process, .limit_ms = PATIENCE_S * 1000 };
	int pid = start_target(), status;
	struct pause stop;
	struct error err;

	assert_int_equal(process_open(&process, pid, &err), 0);
	assert_int_equal(pause_begin(&stop, &request, &err), 0);
	assert_int_equal(stop.record->threads[0].signal, SIGRTMIN);
	if (kill_tracer)
		kill(stop.tracer, SIGKILL);
	assert_int_equal(pause_end(&stop, &err), kill_tracer ? -ETIMEDOUT : 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), VALUE);
	pause_free(&stop);
	process_close(&process);
}

static void a_caught_signal_is_passed_on(void **state)
{
	check_signal_survives(false);
}

static void a_caught_signal_outlives_the_tracer(void **state)
{
	check_signal_survives(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_caught_signal_is_passed_on),
		cmocka_unit_test(a_caught_signal_outlives_the_tracer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
