/* Usage: locks CASE. Threads stop on pthread locks; the answer has their ids. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define noinline __attribute__((noinline))

static struct {
	long balance;
	pthread_mutex_t lock;
} accounts[2] = { { 0, PTHREAD_MUTEX_INITIALIZER }, { 0, PTHREAD_MUTEX_INITIALIZER } };

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all;
static _Atomic int tids[16], nr_tids;
static volatile int steps;

static noinline void debit(void)
{
	pthread_mutex_lock(&accounts[0].lock);
	pthread_barrier_wait(&all);
	pthread_mutex_lock(&accounts[1].lock);
	steps++;
}

static noinline void credit(void)
{
	pthread_mutex_lock(&accounts[1].lock);
	pthread_barrier_wait(&all);
	pthread_rwlock_rdlock(&table_lock);
	steps += 2;
}

static noinline void rebuild(void)
{
	pthread_rwlock_wrlock(&table_lock);
	pthread_barrier_wait(&all);
	pthread_mutex_lock(&accounts[0].lock);
	steps += 3;
}

static noinline void write_log(void)
{
	pthread_mutex_lock(&log_lock);
	steps++;
}

static noinline void log_twice(void)
{
	write_log();
	write_log();
	steps++;
}

static noinline void rotate_log(void)
{
	write_log();
	sleep(600);
	steps++;
}

static noinline void log_often(void)
{
	for (;;) {
		write_log();
		usleep(1000);
		pthread_mutex_unlock(&log_lock);
	}
}

static void *run(void *job)
{
	tids[nr_tids++] = gettid();
	(*(void (**)(void))job)();
	return NULL;
}

static pthread_t start(void (*job)(void), int count)
{
	static void (*jobs[16])(void);
	static int nr_jobs;
	pthread_t thread = 0;

	for (; count; count--) {
		jobs[nr_jobs] = job;
		if (pthread_create(&thread, NULL, run, &jobs[nr_jobs++]))
			exit(1);
		while (nr_tids < nr_jobs)
			usleep(1000);
		usleep(10000);
	}
	return thread;
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	pthread_barrier_init(&all, NULL, 3);
	if (!strcmp(name, "ring")) {
		start(debit, 1);
		start(credit, 1);
		start(rebuild, 1);
	} else if (!strcmp(name, "twice")) {
		start(log_twice, 1);
	} else if (!strcmp(name, "orphan")) {
		pthread_join(start(write_log, 1), NULL);
		start(write_log, 2);
	} else if (!strcmp(name, "sleeper")) {
		start(rotate_log, 1);
		start(write_log, 4);
	} else {
		start(log_often, 8);
	}
	for (int i = 0; i < nr_tids; i++)
		printf("%s%d", i ? ", " : "[", tids[i]);
	puts("]");
	fflush(stdout);
	return getchar() == EOF;
}
