/*
 * The workload of Ellis, Kovac and Boehm's GCBench, with its usual sizes: trees built from the top
 * and from the bottom, beside a long-lived tree and array.
 */
#include "tests/bench/tenure/workload.h"

#define STRETCH_DEPTH	 18
#define LONG_LIVED_DEPTH 16
#define ARRAY_LENGTH	 500000
#define MIN_DEPTH	 4
#define MAX_DEPTH	 16

struct node {
	HEADER
	struct node *left, *right;
	int i, j;
};

CLASS(node, REF(node, left), REF(node, right), RAW(node, i), RAW(node, j));

static long tree_size(int depth)
{
	return (2L << depth) - 1;
}

static void populate(struct node *node, int depth)
{
	if (!depth)
		return;
	WRITE(node->left, NEW(node));
	WRITE(node->right, NEW(node));
	populate(node->left, depth - 1);
	populate(node->right, depth - 1);
}

static struct node *bottom_up(int depth)
{
	struct node *left, *right, *node;

	if (!depth)
		return NEW(node);
	left = bottom_up(depth - 1);
	right = bottom_up(depth - 1);
	node = NEW(node);
	WRITE(node->left, left);
	WRITE(node->right, right);
	return node;
}

static uint64_t count(const struct node *node)
{
	return node ? 1 + count(node->left) + count(node->right) : 0;
}

static uint64_t work(void)
{
	struct node *long_lived;
	double *array;

	bottom_up(STRETCH_DEPTH);
	long_lived = NEW(node);
	populate(long_lived, LONG_LIVED_DEPTH);
	array = NEW_DOUBLES(ARRAY_LENGTH);
	for (int i = 1; i < ARRAY_LENGTH / 2; i++)
		array[i] = 1.0 / i;
	for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2) {
		long trees = 2 * tree_size(STRETCH_DEPTH) / tree_size(depth);

		for (long i = 0; i < trees; i++)
			populate(NEW(node), depth);
		for (long i = 0; i < trees; i++)
			bottom_up(depth);
	}
	return count(long_lived) + (uint64_t)(1 / array[1024]);
}
