/* Spins through a procedure linkage table, the C library and the vDSO, for at most ten minutes. */
#include <stdio.h>
#include <time.h>

#define LIFETIME 600

static __attribute__((noinline)) time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

int main(void)
{
	time_t end = now() + LIFETIME;

	puts("{}");
	fflush(stdout);
	while (now() < end)
		continue;
	return 0;
}
