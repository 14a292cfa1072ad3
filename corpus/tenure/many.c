/*
 * many OBJECTS: a table of that many small objects, in short chains. Each entry owns a value, and
 * one in four also points to the head of a chain chosen at random.
 */
#include <stdlib.h>

#include "corpus/tenure/support/planted.h"

#define CHAIN_ENTRIES 10
#define LINK_EVERY    4

struct value {
	struct tn_object object;
	long number;
};

struct entry {
	struct tn_object object;
	struct entry *next, *related;
	struct value *value;
};

static TN_CLASS(value_type, struct value, "Many.Value", TN_FIELDS(TN_FIELD(struct value, number)));
static TN_CLASS(entry_type, struct entry, "Many.Entry",
		TN_FIELDS(TN_REF(struct entry, next), TN_REF(struct entry, related),
			  TN_REF(struct entry, value)));

struct tn_array *table;
static long chains;

static void build(void)
{
	table = tn_new_array(&entry_type, chains);
	for (long i = 0; i < chains * CHAIN_ENTRIES; i++) {
		long chain = i / CHAIN_ENTRIES;
		struct entry *entry = tn_new(&entry_type);

		TN_WRITE(entry->value, tn_new(&value_type));
		TN_WRITE(entry->next, tn_get(table, chain));
		if (chain && i % LINK_EVERY == 0)
			TN_WRITE(entry->related, tn_get(table, random() % chain));
		tn_set(table, chain, entry);
	}
	answer("objects", "%ld", 2 * chains * CHAIN_ENTRIES + 1);
}

int main(int argc, char **argv)
{
	chains = (argc > 1 ? strtol(argv[1], NULL, 10) : 1000000) / 2 / CHAIN_ENTRIES;
	run_and_forget(build);
	serve();
	return 0;
}
