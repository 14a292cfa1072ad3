/* Sessions that expire in the order in which they began. Each is a small tree of 8 to 39 nodes. */
#include "tests/bench/tenure/workload.h"

#define SESSIONS (1 << 17)
#define LOGINS	 (10L * SESSIONS)

struct node {
	HEADER
	struct node *left, *right;
	uint64_t value;
};

CLASS(node, REF(node, left), REF(node, right), RAW(node, value));

static struct node *build(uint32_t count)
{
	struct node *node;

	if (!count)
		return NULL;
	node = NEW(node);
	node->value = count;
	WRITE(node->left, build(count / 2));
	WRITE(node->right, build((count - 1) / 2));
	return node;
}

static uint64_t total(const struct node *node)
{
	return node ? node->value + total(node->left) + total(node->right) : 0;
}

static uint64_t work(void)
{
	struct node **sessions = NEW_REFS(node, SESSIONS);
	uint64_t random = 1, sum = 0;

	for (long i = 0; i < LOGINS; i++)
		WRITE(sessions[i % SESSIONS], build(8 + next_random(&random) % 32));
	for (size_t i = 0; i < SESSIONS; i++)
		sum += total(sessions[i]);
	return sum;
}
