/*
 * Threads that a signal has interrupted at one instruction after another: in prologs and epilogs, in
 * a leaf and in a PLT entry. A child steps each thread one instruction further than the last.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define noinline __attribute__((noinline))

#define THREADS 64
#define STACK	(128 * 1024)

static sem_t arrived;
static volatile long tid, go, sink;

static noinline long leaf(long n)
{
	volatile long room[8];

	room[n & 7] = n;
	return room[n & 7];
}

static noinline long middle(long n)
{
	return leaf(n) + getpagesize();
}

static noinline void outer(void)
{
	sink = middle(sink);
}

static void *run(void *unused)
{
	tid = gettid();
	sem_post(&arrived);
	while (!go)
		continue;
	for (;;)
		outer();
	return NULL;
}

static void park(int signal)
{
	sem_post(&arrived);
	for (;;)
		pause();
}

static int step(int count)
{
	int status;

	if (ptrace(PTRACE_ATTACH, tid, NULL, NULL) || waitpid(tid, &status, __WALL) < 0 ||
	    ptrace(PTRACE_POKEDATA, tid, &go, 1L))
		return 1;
	while (count--)
		if (ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL) || waitpid(tid, &status, __WALL) < 0)
			return 1;
	return ptrace(PTRACE_DETACH, tid, NULL, (long)SIGUSR1) != 0;
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int status;

	sem_init(&arrived, 0, 0);
	signal(SIGUSR1, park);
	prctl(PR_SET_PTRACER, getpid());
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK);
	outer();
	for (int i = 0; i < THREADS; i++) {
		go = 0;
		if (pthread_create(&thread, &attributes, run, NULL) || sem_wait(&arrived))
			return 1;
		if (!fork())
			_exit(step(i));
		if (wait(&status) < 0 || status || sem_wait(&arrived))
			return 1;
	}
	printf("{\"threads\": %d, \"calls\": [\"leaf\", \"middle\", \"outer\", \"run\"]}\n",
	       THREADS);
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
