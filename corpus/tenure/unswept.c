/*
 * A cache that is replaced at random, so that its entries are allocated in generation 2. It stops just
 * after a major collection, with dead entries still to be swept and globals that point at some.
 * With the argument "restless" it goes on replacing.
 */
#include <stdlib.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#define ENTRIES 250000
#define STALE	64

struct entry {
	struct tn_object object;
	struct tn_array *body;
};

static TN_CLASS(entry_type, struct entry, "Unswept.Entry", TN_FIELDS(TN_REF(struct entry, body)));

struct tn_array *cache;
void *stale[STALE];
static unsigned int dice = 1;

static void replace(size_t place)
{
	struct entry *entry = tn_new(&entry_type);

	TN_WRITE(entry->body, tn_new_array(&tn_byte_type, rand_r(&dice) % 64 ? 24 : 900));
	tn_set(cache, place, entry);
}

static void replace_until_major(void)
{
	uint64_t before = tn_get_stats().major_collections;

	while (tn_get_stats().major_collections == before)
		replace(rand_r(&dice) % ENTRIES);
}

static void fill_and_churn(void)
{
	uintptr_t disguised[STALE];
	uint64_t compactions;

	cache = tn_new_array(&entry_type, ENTRIES);
	for (size_t i = 0; i < ENTRIES; i++)
		replace(i);
	for (int i = 0; i < 6; i++)
		replace_until_major();
	/* A collection that compacts also sweeps. */
	do {
		compactions = tn_get_stats().compactions;
		for (size_t i = 0; i < STALE; i++) {
			disguised[i] = ~(uintptr_t)tn_get(cache, i);
			replace(i);
		}
		replace_until_major();
	} while (tn_get_stats().compactions > compactions);
	for (size_t i = 0; i < STALE; i++)
		stale[i] = (void *)~disguised[i];
	answer("kept", "%d", ENTRIES);
}

static void keep_replacing(void)
{
	memset(stale, 0, sizeof(stale));
	parked();
	for (;;)
		replace_until_major();
}

int main(int argc, char **argv)
{
	run_and_forget(fill_and_churn);
	if (argc > 1)
		run_until_parked(keep_replacing);
	serve();
	return 0;
}
