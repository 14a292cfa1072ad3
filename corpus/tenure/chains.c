/*
 * chains SHAPE COUNT: links of five types in a random order, each with a leaf, so that no two paths
 * are alike. The shape is "chain" or "tree"; or "comb", a long list of one type that ends in a tree.
 * A global array holds a few more objects, one in each element.
 */
#include <stdlib.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#define NR_KINDS 5
#define NR_SLOTS 6

struct link {
	struct tn_object object;
	struct link *left, *right, *leaf;
};

#define LINK_FIELDS \
	TN_FIELDS(TN_REF(struct link, left), TN_REF(struct link, right), TN_REF(struct link, leaf))

static TN_CLASS(add_type, struct link, "Ast.Add", LINK_FIELDS);
static TN_CLASS(call_type, struct link, "Ast.Call", LINK_FIELDS);
static TN_CLASS(block_type, struct link, "Ast.Block", LINK_FIELDS);
static TN_CLASS(if_type, struct link, "Ast.If", LINK_FIELDS);
static TN_CLASS(let_type, struct link, "Ast.Let", LINK_FIELDS);
static TN_CLASS(leaf_type, struct link, "Ast.Leaf", LINK_FIELDS);
static TN_CLASS(next_type, struct link, "Ast.Next", LINK_FIELDS);
static TN_CLASS(slot_type, struct link, "Ast.Slot", LINK_FIELDS);

struct link *start, *slots[NR_SLOTS];
static const char *shape;
static long count, adds;

static struct link *new_link(struct link *left, struct link *right)
{
	static struct tn_type *const kinds[NR_KINDS] = { &add_type, &call_type, &block_type,
							 &if_type, &let_type };
	long kind = random() % NR_KINDS;
	struct link *link = tn_new(kinds[kind]);

	adds += kinds[kind] == &add_type;
	TN_WRITE(link->left, left);
	TN_WRITE(link->right, right);
	TN_WRITE(link->leaf, tn_new(&leaf_type));
	return link;
}

/* Join the first two of a queue of subtrees until all links are made. */
static void build_tree(void)
{
	struct tn_array *queue = tn_new_array(&tn_object_type, 2 * count + 1);

	for (long i = 0; i < count; i++) {
		start = new_link(tn_get(queue, 2 * i), tn_get(queue, 2 * i + 1));
		tn_set(queue, count + 1 + i, start);
	}
}

static void build(void)
{
	if (strcmp(shape, "chain") != 0)
		build_tree();
	for (long i = 0; !strcmp(shape, "chain") && i < count; i++)
		start = new_link(start, NULL);
	for (long i = 0; !strcmp(shape, "comb") && i < count; i++) {
		struct link *next = tn_new(&next_type);

		TN_WRITE(next->left, start);
		start = next;
	}
	for (int i = 0; i < NR_SLOTS; i++)
		slots[i] = tn_new(&slot_type);
	answer("leaves", "%ld", count);
	answer("adds", "%ld", adds);
	answer("slots", "%d", NR_SLOTS);
}

int main(int argc, char **argv)
{
	shape = argc > 1 ? argv[1] : "chain";
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 100;
	run_and_forget(build);
	serve();
	return 0;
}
