/*
 * subject [MODE...]: a process that is awkward to attach to, in each way that a MODE names. It
 * prints a line of JSON, and another for each line of standard input until that ends.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE	     ((size_t)4096)
#define MiB	     ((size_t)1 << 20)
#define READ_WRITE   (PROT_READ | PROT_WRITE)
#define ANONYMOUS    (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define SIGNAL_BURST 200

static atomic_ulong signals_sent, signals_lost;
static _Thread_local volatile sig_atomic_t last_value;

static char *map(size_t size, int flags, int fd)
{
	char *memory = mmap(NULL, size, READ_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void spawn(void *(*run)(void *))
{
	pthread_t thread;
	int ret;

	/* No thread can start while another begins a new program. */
	while ((ret = pthread_create(&thread, NULL, run, NULL)) == EAGAIN)
		usleep(1000);
	if (ret || pthread_detach(thread))
		errx(1, "cannot start a thread");
}

static void show(const char *name, const void *address)
{
	printf("\"%s\": %lu, ", name, (unsigned long)address);
}

/* Three pages: of 'a', of 'b', and of a half page of 'c' where the file ends. */
static int make_file(const char *name)
{
	int fd = open(name, O_RDWR | O_CREAT, 0600);
	char page[PAGE];

	for (int i = 0; i < 3; i++) {
		memset(page, 'a' + i, PAGE);
		if (write(fd, page, i < 2 ? PAGE : PAGE / 2) < 0)
			err(1, "%s", name);
	}
	return fd;
}

static void map_every_kind(void)
{
	char *sparse = map(1024 * MiB, ANONYMOUS, -1), *pair = map(2 * MiB, ANONYMOUS, -1);
	char *secret = map(PAGE, ANONYMOUS, -1),
	     *file = map(4 * PAGE, MAP_PRIVATE, make_file("data"));
	char *shared = map(64 * MiB, MAP_SHARED | MAP_ANONYMOUS, -1);
	int memfd = memfd_create("twice", 0);

	/* Written through its descriptor, so that the mapping has no page of it yet. */
	if (ftruncate(memfd, 64 * MiB) || pwrite(memfd, "M", 1, 9 * MiB) < 0)
		err(1, "memfd");
	sparse[0] = sparse[700 * MiB] = 'S';
	memset(pair, 'P', 2 * MiB);
	mprotect(pair, MiB, PROT_READ);
	memset(secret, 0xa7, PAGE);
	madvise(secret, PAGE, MADV_DONTDUMP);
	file[PAGE] = 'F';
	shared[5 * MiB] = 'H';
	show("sparse", sparse);
	show("pair", pair);
	show("secret", secret);
	show("file", file);
	show("shared", shared);
	show("memfd", map(64 * MiB, MAP_SHARED, memfd));
}

static void fill(size_t size)
{
	char *memory = map(size, ANONYMOUS, -1);

	madvise(memory, size, MADV_HUGEPAGE);
	show("filled", memset(memory, 'x', size));
}

static int wait_for_parent(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pause();
	return 0;
}

static void *stay_in_vfork(void *unused)
{
	clone(wait_for_parent, map(MiB, ANONYMOUS, -1) + MiB, CLONE_VFORK | SIGCHLD, NULL);
	return NULL;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	last_value = info->si_code == SI_QUEUE ? info->si_value.sival_int : -1;
}

/* A signal to oneself arrives before the call returns, with its value, unless a tracer drops it. */
static void *signal_self(void *unused)
{
	for (int value = 1;; value = value % SIGNAL_BURST + 1) {
		pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){ value });
		signals_lost += last_value != value;
		signals_sent++;
		if (value == SIGNAL_BURST)
			usleep(100);
	}
	return NULL;
}

static void *live_briefly(void *unused)
{
	usleep(300);
	spawn(live_briefly);
	return NULL;
}

static char **arguments;

/* When a thread other than the first does this, it takes over the first one's id. */
static void *start_again(void *unused)
{
	usleep(5000);
	if (!freopen("/dev/null", "w", stdout) || execv(arguments[0], arguments))
		err(1, "cannot start again");
	return NULL;
}

static void *sleep_named(void *unused)
{
	prctl(PR_SET_NAME, "sleeper");
	printf("\"sleeper\": %d, ", gettid());
	pthread_barrier_wait(unused);
	pause();
	return NULL;
}

static void start_sleeper(void)
{
	static pthread_barrier_t named;
	pthread_t thread;

	pthread_barrier_init(&named, NULL, 2);
	if (pthread_create(&thread, NULL, sleep_named, &named))
		errx(1, "cannot start a thread");
	pthread_barrier_wait(&named);
}

static void *serve(void *unused)
{
	char line[64];

	printf("\"pid\": %d}\n", getpid());
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin))
		printf("{\"sent\": %lu, \"lost\": %lu}\n", (unsigned long)signals_sent,
		       (unsigned long)signals_lost);
	exit(0);
}

static void enter(const char *mode)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };

	if (!strcmp(mode, "mappings"))
		map_every_kind();
	else if (!strncmp(mode, "fill=", 5))
		fill(strtoul(mode + 5, NULL, 10) * MiB);
	else if (!strcmp(mode, "fork") && !fork())
		_exit(wait_for_parent(NULL));
	else if (!strcmp(mode, "vfork"))
		spawn(stay_in_vfork);
	else if (!strcmp(mode, "signals") && !sigaction(SIGRTMIN, &action, NULL))
		spawn(signal_self);
	else if (!strcmp(mode, "churn"))
		spawn(live_briefly);
	else if (!strcmp(mode, "exec"))
		spawn(start_again);
	else if (!strcmp(mode, "sleeper"))
		start_sleeper();
	else if (!strcmp(mode, "undumpable"))
		prctl(PR_SET_DUMPABLE, 0);
}

int main(int argc, char **argv)
{
	arguments = argv;
	printf("{");
	for (int i = 1; i < argc; i++)
		enter(argv[i]);
	if (strcmp(argv[argc - 1], "leaderless") != 0)
		serve(NULL);
	spawn(serve);
	pthread_exit(NULL);
}
