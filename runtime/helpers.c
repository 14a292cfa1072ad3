/*
 * GC helper threads. They start when a collection is likely to have work for them, and exit after a
 * while without work. So an idle program has none, and they never keep it alive.
 *
 * A collection does not stop them or scan their stacks. It never waits for one to wake up: helpers
 * can join a job only while the collecting thread is working on it.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/trace.h"

#define CGROUPS	       "/sys/fs/cgroup"
#define IDLE_SECONDS   2
#define BLOCKS_AT_ONCE 16
/* With fewer blocks, waking a helper takes longer than the work. */
#define MIN_SHARED_BLOCKS 64

struct block_job {
	void (*visit)(struct heap *heap, struct block *block);
	struct block *first;
	size_t count, next;
};

static struct worker *make_worker(struct heap *heap)
{
	struct worker *worker = tn_reserve(sizeof(*worker));

	if (!worker || tn_commit(worker, sizeof(*worker), false))
		return NULL;
	worker->heap = heap;
	worker->top = worker->stack;
	return worker;
}

/* Also called in the child of a fork, which has no helper threads. */
int tn_helpers_init(struct heap *heap)
{
	struct helpers *helpers = &heap->helpers;

	helpers->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	helpers->called = helpers->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	helpers->running = 0;
	helpers->next_count_ns = 0;
	if (!helpers->workers[0])
		helpers->workers[0] = make_worker(heap);
	for_each_worker(heap, worker)
		worker->tid = 0;
	return helpers->workers[0] ? 0 : -ENOMEM;
}

/* The cgroup's CPU quota, in processors. More threads than that would be throttled. */
static long cpu_quota(void)
{
	char text[256], path[sizeof(text) + 32], *end;
	const char *group = strstr(tn_read_text("/proc/self/cgroup", text, sizeof(text)), "0::");
	long quota, period;

	group = group ? group + strlen("0::") : "";
	snprintf(path, sizeof(path), CGROUPS "%.*s/cpu.max", (int)strcspn(group, "\n"), group);
	quota = strtol(tn_read_text(path, text, sizeof(text)), &end, 10);
	period = strtol(end, NULL, 10);
	if (!*text) {
		quota = strtol(tn_read_text(CGROUPS "/cpu/cpu.cfs_quota_us", text, sizeof(text)),
			       NULL, 10);
		period = strtol(tn_read_text(CGROUPS "/cpu/cpu.cfs_period_us", text, sizeof(text)),
				NULL, 10);
	}
	return quota > 0 && period > 0 ? (quota - 1) / period + 1 : MAX_WORKERS;
}

/* Waits with the helpers' lock held. Returns false if no job came for IDLE_SECONDS. */
static bool await_job(struct helpers *helpers, uint64_t *seen)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += IDLE_SECONDS;
	while (helpers->jobs == *seen)
		if (pthread_cond_clockwait(&helpers->called, &helpers->lock, CLOCK_MONOTONIC,
					   &deadline))
			return false;
	*seen = helpers->jobs;
	return true;
}

static void join_job(struct helpers *helpers, struct worker *worker)
{
	void (*work)(struct worker * worker, void *arg) = helpers->work;
	void *arg = helpers->arg;

	helpers->joined++;
	pthread_mutex_unlock(&helpers->lock);
	work(worker, arg);
	/* heapscope scans every thread's stack, so leave no stale pointers. */
	tn_forget_pointers();
	pthread_mutex_lock(&helpers->lock);
	if (!--helpers->joined)
		pthread_cond_broadcast(&helpers->changed);
}

static void *tn_collector_helper(void *arg)
{
	struct worker *worker = arg;
	struct helpers *helpers = &worker->heap->helpers;
	struct heap *heap;
	uint64_t seen = 0;

	pthread_setname_np(pthread_self(), "collector");
	pthread_mutex_lock(&helpers->lock);
	worker->tid = gettid();
	pthread_cond_broadcast(&helpers->changed);
	while (await_job(helpers, &seen))
		if (helpers->work)
			join_job(helpers, worker);
	pthread_mutex_unlock(&helpers->lock);
	/* From here on it is a thread like any other, which a collection stops. */
	heap = tn_lock();
	worker->tid = 0;
	helpers->running--;
	helpers->next_count_ns = 0;
	tn_unlock(heap);
	return NULL;
}

int tn_start_thread(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret)
		return -ENOMEM;
	pthread_detach(thread);
	return 0;
}

static bool start_helper(struct heap *heap, struct worker **place)
{
	struct helpers *helpers = &heap->helpers;

	if (!*place)
		*place = make_worker(heap);
	if (!*place || tn_start_thread(tn_collector_helper, *place))
		return false;
	pthread_mutex_lock(&helpers->lock);
	while (!(*place)->tid)
		pthread_cond_wait(&helpers->changed, &helpers->lock);
	pthread_mutex_unlock(&helpers->lock);
	helpers->running++;
	return true;
}

/* If a thread cannot be started, the collection goes on with fewer. */
void tn_start_helpers(struct heap *heap)
{
	struct helpers *helpers = &heap->helpers;
	uint64_t now = tn_now_ns();
	long wanted = helpers->setting;
	cpu_set_t processors;
	bool known;

	if (now < helpers->next_count_ns)
		return;
	helpers->next_count_ns = now + IDLE_SECONDS * 1000000000UL;
	/* Use the main thread's affinity, since the collecting thread may be pinned to one CPU. */
	known = !sched_getaffinity(getpid(), sizeof(processors), &processors);
	if (!wanted) {
		wanted = cpu_quota();
		wanted = known ? MIN(wanted, CPU_COUNT(&processors)) : wanted;
	}
	for (long i = 1; i < MIN(wanted, MAX_WORKERS); i++) {
		struct worker **place = &helpers->workers[i];

		if (*place && (*place)->tid)
			continue;
		if (!start_helper(heap, place))
			return;
		if (known)
			sched_setaffinity((*place)->tid, sizeof(processors), &processors);
	}
}

void tn_run_job(struct heap *heap, void (*work)(struct worker *worker, void *arg), void *arg)
{
	struct helpers *helpers = &heap->helpers;

	pthread_mutex_lock(&helpers->lock);
	helpers->work = work;
	helpers->arg = arg;
	helpers->jobs++;
	pthread_mutex_unlock(&helpers->lock);
	pthread_cond_broadcast(&helpers->called);
	work(own_worker(heap), arg);
	pthread_mutex_lock(&helpers->lock);
	helpers->work = NULL;
	while (helpers->joined)
		pthread_cond_wait(&helpers->changed, &helpers->lock);
	pthread_mutex_unlock(&helpers->lock);
}

static void visit_blocks(struct worker *worker, void *arg)
{
	struct block_job *job = arg;
	size_t first;

	while ((first = __atomic_fetch_add(&job->next, BLOCKS_AT_ONCE, __ATOMIC_RELAXED)) <
	       job->count)
		for (size_t i = first; i < MIN(first + BLOCKS_AT_ONCE, job->count); i++)
			if (job->first[i].stored.space != TND_UNUSED)
				job->visit(worker->heap, &job->first[i]);
}

void tn_visit_blocks(struct heap *heap, void (*visit)(struct heap *heap, struct block *block))
{
	struct block_job job = { visit, heap->blocks, tn_descriptor.block_count };

	if (heap->helpers.running &&
	    (heap->used_blocks >= MIN_SHARED_BLOCKS || heap->helpers.eager))
		tn_run_job(heap, visit_blocks, &job);
	else
		visit_blocks(own_worker(heap), &job);
}
