/*
 * The shortest path to a large block leads through a gate, and a longer one goes around it. The last
 * pointer of both leads into the middle of the block.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define GATE_BYTES  20000
#define BLOCK_BYTES 100000
#define STEP_BYTES  40

static void *volatile shortcut, *volatile detour;

static void *pointing_to(void *target, size_t size)
{
	void **block = calloc(1, size);

	if (!block)
		abort();
	*block = target;
	return block;
}

/* On a thread that ends, so that no stack has stale pointers. */
static void *build(void *unused)
{
	char *block = pointing_to(NULL, BLOCK_BYTES);

	detour = pointing_to(pointing_to(block + BLOCK_BYTES / 2, STEP_BYTES), STEP_BYTES);
	shortcut = pointing_to(detour, GATE_BYTES);
	for (int i = 0; i < 4; i++)
		detour = pointing_to(detour, STEP_BYTES);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, build, NULL);
	pthread_join(thread, NULL);
	printf("{\"gate\": %d, \"block\": %d}\n", GATE_BYTES, BLOCK_BYTES);
	fflush(stdout);
	return getchar() == EOF ? 0 : 1;
}
