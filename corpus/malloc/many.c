/*
 * Fills malloc's heap with as many chunks as its argument says, and leaks about one in a hundred.
 * The others are in the lists of a hash table. A leak is a list of three chunks.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NR_BUCKETS (1 << 18)
#define LEAK_EVERY 300
#define LEAK_NODES 3
#define LEAK_SIZE  72

struct node {
	struct node *next;
	char text[];
};

static struct node **buckets;

static __attribute__((noinline)) struct node *make_node(struct node *next, size_t size)
{
	struct node *node = malloc(size);

	if (!node)
		abort();
	node->next = next;
	memset(node->text, 'x', size - sizeof(*node));
	return node;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */
static __attribute__((noinline)) long plant(long count)
{
	unsigned int seed = 1;
	long leaked = 0;

	buckets = calloc(NR_BUCKETS, sizeof(struct node *));
	for (long i = 0; i + leaked < count; i++) {
		struct node **bucket = &buckets[rand_r(&seed) % NR_BUCKETS], *lost = NULL;

		for (int n = 0; i % LEAK_EVERY == 0 && n < LEAK_NODES; n++, leaked++)
			lost = make_node(lost, LEAK_SIZE);
		*bucket = make_node(*bucket, 16 + rand_r(&seed) % 200);
	}
	return leaked;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 5000000, leaked = plant(count);
	char byte;

	printf("{\"chunks\": %ld, \"leaked\": %ld, \"leaked_bytes\": %ld}\n", count, leaked,
	       leaked * LEAK_SIZE);
	fflush(stdout);
	return read(STDIN_FILENO, &byte, 1) < 0;
}
