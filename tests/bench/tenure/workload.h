/*
 * The frame of a workload: PROGRAM THREADS LIMIT_MIB [ROUNDS] runs work() on that many threads, and
 * prints the sum of the results, the collector's pauses and the peak RSS. A limit of 0 is none.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define MAX_THREADS 64

struct pauses {
	uint64_t count, total_ns, longest_ns;
};

static inline void *must(void *object)
{
	if (__builtin_expect(!object, 0)) {
		fputs("out of memory\n", stderr);
		exit(1);
	}
	return object;
}

static inline uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 32;
}

#ifdef WITH_BDWGC
#include "tests/bench/tenure/with_bdwgc.h"
#else
#include "tests/bench/tenure/with_tenure.h"
#endif

static uint64_t work(void);
static long rounds;

static void *run(void *result)
{
	for (long i = 0; i < rounds; i++)
		*(uint64_t *)result += work();
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
	uint64_t results[MAX_THREADS] = { 0 }, sum = 0;
	pthread_t threads[MAX_THREADS];
	struct rusage usage;
	struct pauses seen;

	if (count < 1 || count > MAX_THREADS) {
		fprintf(stderr, "usage: %s THREADS LIMIT_MIB [ROUNDS]\n", argv[0]);
		return 2;
	}
	rounds = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
	collector_start(strtoul(argv[2], NULL, 10) << 20);
	for (long i = 1; i < count; i++)
		if (pthread_create(&threads[i], NULL, run, &results[i]))
			return 1;
	run(&sum);
	for (long i = 1; i < count; i++) {
		pthread_join(threads[i], NULL);
		sum += results[i];
	}
	seen = collector_pauses();
	getrusage(RUSAGE_SELF, &usage);
	printf("{\"result\": %" PRIu64 ", \"collections\": %" PRIu64
	       ", \"total_pause\": %.6f, \"longest_pause\": %.6f, \"peak_kib\": %ld}\n",
	       sum, seen.count, seen.total_ns / 1e9, seen.longest_ns / 1e9, usage.ru_maxrss);
	return 0;
}
