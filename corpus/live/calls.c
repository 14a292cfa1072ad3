/*
 * One thread blocks in each of some system calls. Each line of standard input is answered with what
 * has become of them: "blocked", "EINTR", "short" or "returned".
 */
#include <err.h>
#include <errno.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define HOUR 3600

static char buffer[1 << 20];

/* One end of a connection whose other end does nothing. @timeout is SO_RCVTIMEO, SO_SNDTIMEO or 0. */
static int silent_socket(int timeout)
{
	const struct timeval hour = { HOUR };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
	    (timeout && setsockopt(ends[0], SOL_SOCKET, timeout, &hour, sizeof(hour))))
		err(1, "socket");
	while (timeout == SO_SNDTIMEO && send(ends[0], buffer, 1, MSG_DONTWAIT) > 0)
		continue;
	return ends[0];
}

static int pipe_end(int which)
{
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	return ends[which];
}

static long await_signal(void)
{
	sigset_t none;

	sigemptyset(&none);
	return sigwaitinfo(&none, NULL);
}

static long await_io(void)
{
	aio_context_t context = 0;
	struct io_event event;

	return syscall(SYS_io_setup, 1, &context)
		       ?: syscall(SYS_io_getevents, context, 1, 1, &event, NULL);
}

#define CALLS(X)                                                                           \
	X(read_pipe, read(pipe_end(0), buffer, 1))                                         \
	X(read_socket, read(silent_socket(0), buffer, 1))                                  \
	X(recv_socket, recv(silent_socket(0), buffer, 1, 0))                               \
	X(poll, poll(NULL, 0, HOUR * 1000))                                                \
	X(select, select(0, NULL, NULL, NULL, &(struct timeval){ HOUR }))                  \
	X(nanosleep, nanosleep(&(struct timespec){ HOUR }, NULL))                          \
	X(epoll_wait, epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, -1))        \
	X(sigwaitinfo, await_signal())                                                     \
	X(io_getevents, await_io())                                                        \
	X(read_timed, read(silent_socket(SO_RCVTIMEO), buffer, 1))                         \
	X(readv_timed, readv(silent_socket(SO_RCVTIMEO), &(struct iovec){ buffer, 1 }, 1)) \
	X(recv_timed, recv(silent_socket(SO_RCVTIMEO), buffer, 1, 0))                      \
	X(write_timed, write(silent_socket(SO_SNDTIMEO), buffer, 1))                       \
	X(send_timed, send(silent_socket(SO_SNDTIMEO), buffer, 1, 0))                      \
	X(write_pipe, write(pipe_end(1), buffer, sizeof(buffer)))                          \
	X(write_socket, write(silent_socket(0), buffer, sizeof(buffer)))

#define DEFINE_CALL(name, call)       \
	static long call_##name(void) \
	{                             \
		return call;          \
	}
CALLS(DEFINE_CALL)

static struct call {
	const char *name;
	long (*run)(void);
	const char *_Atomic fate;
} calls[] = {
#define LIST_CALL(name, call) { #name, call_##name },
	CALLS(LIST_CALL)
};

#define NR_CALLS (sizeof(calls) / sizeof(*calls))

static void *block(void *data)
{
	struct call *call = data;
	long result = call->run();

	if (result < 0 && errno == EINTR)
		call->fate = "EINTR";
	else
		call->fate = result > 0 && result < (long)sizeof(buffer) ? "short" : "returned";
	return NULL;
}

int main(void)
{
	char line[64];

	for (size_t i = 0; i < NR_CALLS; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, block, &calls[i]))
			errx(1, "cannot start a thread");
	}
	do {
		for (size_t i = 0; i < NR_CALLS; i++) {
			const char *fate = calls[i].fate;

			printf("%s\"%s\": \"%s\"", i ? ", " : "{", calls[i].name,
			       fate ?: "blocked");
		}
		puts("}");
	} while (!fflush(stdout) && fgets(line, sizeof(line), stdin));
	return 0;
}
