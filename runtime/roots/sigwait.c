/*
 * The calls that take signals without a handler. sigfillset() leaves glibc's own signals out of a
 * set, but memset() does not, and glibc's versions of these would then take the one that stops
 * threads. These leave it alone. They are weak, so a program can still define its own.
 */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/roots/roots.h"

#define REPLACEMENT __attribute__((weak, visibility("default")))

static uint64_t programs_signals(const sigset_t *set)
{
	uint64_t signals;

	memcpy(&signals, set, sizeof(signals));
	return signals & ~(3UL << (STOP_SIGNAL - 2));
}

static int take_signal(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	uint64_t signals = programs_signals(set);
	int type, ret;

	/* NOLINTNEXTLINE(cert-pos47-c): this makes the system call a cancellation point */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = (int)syscall(SYS_rt_sigtimedwait, &signals, info, timeout, sizeof(signals));
	pthread_setcanceltype(type, NULL);
	/* As glibc does, since POSIX gives raise() this code. */
	if (ret > 0 && info && info->si_code == SI_TKILL)
		info->si_code = SI_USER;
	return ret;
}

REPLACEMENT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	return take_signal(set, info, timeout);
}

REPLACEMENT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
	return take_signal(set, info, NULL);
}

REPLACEMENT int sigwait(const sigset_t *set, int *sig)
{
	int ret;

	while ((ret = take_signal(set, NULL, NULL)) < 0)
		if (errno != EINTR)
			return errno;
	*sig = ret;
	return 0;
}

REPLACEMENT int signalfd(int fd, const sigset_t *mask, int flags)
{
	uint64_t signals = programs_signals(mask);

	return (int)syscall(SYS_signalfd4, fd, &signals, sizeof(signals), flags);
}
