/* binary-trees: many perfect trees of each depth are built and walked beside one that stays. */
#include "tests/bench/tenure/workload.h"

#define MIN_DEPTH 4
#define MAX_DEPTH 18

struct node {
	HEADER
	struct node *left, *right;
};

CLASS(node, REF(node, left), REF(node, right));

static struct node *build(int depth)
{
	struct node *node = NEW(node);

	if (depth) {
		WRITE(node->left, build(depth - 1));
		WRITE(node->right, build(depth - 1));
	}
	return node;
}

static uint64_t count(const struct node *node)
{
	return node->left ? 1 + count(node->left) + count(node->right) : 1;
}

static __attribute__((noinline)) uint64_t build_and_count(int depth)
{
	return count(build(depth));
}

static uint64_t work(void)
{
	uint64_t nodes = build_and_count(MAX_DEPTH + 1);
	struct node *long_lived = build(MAX_DEPTH);

	for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2)
		for (long i = 0; i < 1L << (MAX_DEPTH - depth + MIN_DEPTH); i++)
			nodes += build_and_count(depth);
	return nodes + count(long_lived);
}
