/*
 * A program with no heap but malloc's. A global, a local and a thread-local hold some blocks, and
 * others are lost. Each line of input makes the global's list longer, and loses more.
 */
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORDERS	    3000
#define ORDER_BYTES 4000
#define JOBS	    1000
#define JOB_BYTES   9000
#define BATCH	    500
#define BATCH_BYTES 11000
#define SCRATCH	    (5 << 20)
#define LOST_TEXTS  2000
#define TEXT_BYTES  7000
#define LOST_ZEROS  700
#define ZERO_BYTES  3000

struct order {
	struct order *next;
	char *lines;
};

struct link {
	struct link *next;
};

/* All pointers to a job lead into its middle. */
struct job {
	char input[JOB_BYTES];
	struct link link;
	char tail[32];
};

static struct order *volatile orders;
static struct link *volatile queue;
static __thread char *volatile scratch;
static pthread_barrier_t ready;

static void *filled(size_t size, int byte)
{
	void *block = malloc(size);

	if (!block)
		abort();
	return memset(block, byte, size);
}

static void lose(int count, size_t size, int byte)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
	for (int i = 0; i < count; i++)
		__asm__ volatile("" : : "r"(filled(size, byte)) : "memory");
}

/* On a thread that ends, so that no stack has stale pointers to what is lost. */
static void *grow(void *unused)
{
	for (int i = 0; i < ORDERS; i++) {
		struct order *order = filled(sizeof(*order), 0);

		order->lines = filled(ORDER_BYTES, 1);
		order->next = orders;
		orders = order;
	}
	lose(LOST_TEXTS, TEXT_BYTES, 'q');
	lose(LOST_ZEROS, ZERO_BYTES, 0);
	return unused;
}

static void *work(void *unused)
{
	char **volatile batch = filled(BATCH * sizeof(*batch), 0);

	for (int i = 0; i < BATCH; i++)
		batch[i] = filled(BATCH_BYTES, 2);
	scratch = filled(SCRATCH, 3);
	pthread_barrier_wait(&ready);
	pause();
	free(batch);
	return unused;
}

int main(void)
{
	pthread_t thread;
	char line[16];

	pthread_barrier_init(&ready, NULL, 2);
	pthread_create(&thread, NULL, work, NULL);
	pthread_barrier_wait(&ready);
	for (int i = 0; i < JOBS; i++) {
		struct job *job = filled(sizeof(*job), 4);

		job->link.next = queue;
		queue = &job->link;
	}
	do {
		pthread_create(&thread, NULL, grow, NULL);
		pthread_join(thread, NULL);
		printf("{\"orders\": [%d, %d], \"jobs\": [%d, %d], \"batch\": [%d, %d], \"scratch\": [1, %d], "
		       "\"texts\": [%d, %d], \"zeros\": [%d, %d], \"lines\": \"%p\"}\n",
		       ORDERS, ORDER_BYTES, JOBS, JOB_BYTES, BATCH, BATCH_BYTES, SCRATCH,
		       LOST_TEXTS, TEXT_BYTES, LOST_ZEROS, ZERO_BYTES, (void *)orders->lines);
		fflush(stdout);
	} while (fgets(line, sizeof(line), stdin));
	return 0;
}
