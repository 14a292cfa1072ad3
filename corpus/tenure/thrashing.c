/*
 * An old leak in a process that collects most of the time: minor collections, or with the argument
 * "full" major ones. Its bodies are replaced now and then, so that compaction slides the leak itself.
 */
#include <stdlib.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#define COUNT		      40000
#define BODY_BYTES	      200
#define RECENT		      16000
#define SCRAPS_PER_COLLECTION 10000

struct item {
	struct tn_object object;
	struct tn_array *body;
};

static TN_CLASS(receipt_type, struct item, "Till.Receipt", TN_FIELDS(TN_REF(struct item, body)));
static TN_CLASS(scrap_type, struct item, "Till.Scrap", TN_FIELDS(TN_REF(struct item, body)));

struct tn_array *receipts;
static int generation;

static struct item *fill(struct item *item, size_t bytes)
{
	struct tn_array *body = tn_new_array(&tn_byte_type, bytes);

	TN_WRITE(item->body, body);
	return item;
}

static void leak(void)
{
	receipts = tn_new_array(&tn_object_type, COUNT);
	for (int i = 0; i < COUNT; i++)
		tn_set(receipts, i, fill(tn_new(&receipt_type), BODY_BYTES));
	tn_collect(2);
	answer("owner", "\"receipts\"");
	answer("type", "\"Till.Receipt\"");
	answer("count", "%d", COUNT);
}

static void work(void)
{
	struct tn_array *recent = tn_new_array(&tn_object_type, RECENT);
	unsigned int seed = 1;

	parked();
	for (unsigned int i = 1;; i++) {
		tn_set(recent, rand_r(&seed) % RECENT,
		       fill(tn_new(&scrap_type), rand_r(&seed) % BODY_BYTES));
		if (i % 16 == 0)
			fill(tn_get(receipts, rand_r(&seed) % COUNT), BODY_BYTES);
		if (i % SCRAPS_PER_COLLECTION == 0)
			tn_collect(generation);
	}
}

int main(int argc, char **argv)
{
	generation = argc > 1 && !strcmp(argv[1], "full") ? 2 : 0;
	run_and_forget(leak);
	run_until_parked(work);
	serve();
	return 0;
}
