/*
 * Damages malloc's heap in the way that its argument names, and prints the chunk that is then bad.
 * Once it reads a line, it frees that chunk.
 * With `churn` it damages nothing, and calls malloc() and free() in as many threads as follow.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NR_CHUNKS 1000
#define VICTIM	  500
#define SMALL	  40
#define LARGE	  2040 /* too large for a tcache */
#define LIFETIME  120

/* Volatile, so that the compiler keeps the faults. */
static char *volatile chunks[NR_CHUNKS];

static void *churn(void *unused)
{
	void *own[256] = {};

	for (unsigned int seed = 1;;) {
		int i = rand_r(&seed) % 256;

		free(own[i]);
		own[i] = malloc(1 + rand_r(&seed) % (i % 2 ? 100 : 5000));
		memset(own[i], 'x', 1);
	}
	return NULL;
}

static char *overflow(char *chunk, int byte, size_t count)
{
	memset(chunk, byte, malloc_usable_size(chunk) + count);
	return chunk;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */
static char *damage(const char *kind)
{
	if (!strcmp(kind, "overflow")) {
		overflow(chunks[VICTIM - 1], 'A', 8);
	} else if (!strcmp(kind, "terminator")) {
		overflow(chunks[VICTIM - 1], 'A', 0)[LARGE] = '\0';
	} else if (!strcmp(kind, "top")) {
		return overflow(chunks[NR_CHUNKS - 1], 0xff, 8) + LARGE + 8;
	} else if (!strcmp(kind, "tcache") || !strcmp(kind, "bin")) {
		for (int i = VICTIM - 4; i <= VICTIM + 4; i += 2)
			free(chunks[i]);
		memset(chunks[VICTIM], 'A', 8);
	} else if (!strcmp(kind, "double-free")) {
		/* The first ones fill the tcache, which would notice. */
		for (int i = 0; i < 20; i++)
			free(chunks[i]);
		free(chunks[VICTIM]);
		free(chunks[VICTIM + 2]);
		free(chunks[VICTIM]);
	}
	return chunks[VICTIM];
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "none";
	size_t size = !strcmp(kind, "tcache") || !strcmp(kind, "double-free") ? SMALL : LARGE;
	pthread_t thread;
	char byte;

	setvbuf(stdout, NULL, _IONBF, 0);
	for (int i = 0; i < NR_CHUNKS; i++)
		chunks[i] = calloc(1, size);
	printf("{\"bad\": \"%p\", \"before\": \"%p\", \"chunks\": %d}\n", damage(kind),
	       chunks[VICTIM - 1], NR_CHUNKS);
	if (!strcmp(kind, "churn")) {
		alarm(LIFETIME);
		for (long i = strtol(argv[2], NULL, 10); i > 1; i--)
			pthread_create(&thread, NULL, churn, NULL);
		churn(NULL);
	}
	if (read(STDIN_FILENO, &byte, 1) > 0)
		free(chunks[VICTIM]);
	return 0;
}
