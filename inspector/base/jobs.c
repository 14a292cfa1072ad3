/*
 * OpenMP ends the program when it cannot start a thread, and knows nothing of CPU quotas. So we
 * choose the number of threads, find out whether they can start, and start them before any work.
 */
#include "inspector/base/jobs.h"

#include <malloc.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "inspector/base/cgroup.h"

#define MAX_JOBS 256
/* Under a limit on address space, the threads' stacks may take this part of it. */
#define STACKS_SHARE 16

struct trial {
	pthread_t thread;
	pthread_mutex_t *gate;
	int tid;
};

static void *wait_at_gate(void *data)
{
	struct trial *trial = data;

	trial->tid = gettid();
	pthread_mutex_lock(trial->gate);
	pthread_mutex_unlock(trial->gate);
	return NULL;
}

/* How many of @wanted more threads can run at once. */
static u32 try_threads(u32 wanted)
{
	pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
	struct trial trials[MAX_JOBS];
	u32 count;

	pthread_mutex_lock(&gate);
	for (count = 0; count < wanted; count++) {
		trials[count].gate = &gate;
		if (pthread_create(&trials[count].thread, NULL, wait_at_gate, &trials[count]))
			break;
	}
	pthread_mutex_unlock(&gate);
	for (u32 i = 0; i < count; i++) {
		pthread_join(trials[i].thread, NULL);
		/* It counts against the limits until the kernel has let go of it. */
		while (!tgkill(getpid(), trials[i].tid, 0))
			sched_yield();
	}
	return count;
}

static u32 fit_address_space(u32 wanted)
{
	pthread_attr_t defaults;
	struct rlimit limit;
	size_t stack_bytes;

	if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    pthread_getattr_default_np(&defaults))
		return wanted;
	pthread_attr_getstacksize(&defaults, &stack_bytes);
	pthread_attr_destroy(&defaults);
	/* Or else malloc reserves 64 MiB for each thread. */
	mallopt(M_ARENA_MAX, 1);
	return MIN(wanted, 1 + limit.rlim_cur / STACKS_SHARE / stack_bytes);
}

void jobs_start(u32 wanted)
{
	static u32 running;
	u32 count;

	if (running && (!wanted || wanted == running))
		return;
	if (!wanted) {
		u32 quota = cpu_quota(), processors = omp_get_max_threads();

		wanted = MIN(quota, processors);
	}
	running = MAX(running, 1);
	count = fit_address_space(MIN(wanted, MAX_JOBS));
	if (count > running) {
		/* One more than we use, for the tracer or a pipe of the shell. */
		u32 asked = count - running + 1, started = try_threads(asked);

		/* The limit may be the inspected service's too, so leave half of what is left. */
		if (started < asked)
			count = running + started / 2;
	}
	running = count;
	omp_set_num_threads(running);
#pragma omp parallel
	sched_yield();
}
