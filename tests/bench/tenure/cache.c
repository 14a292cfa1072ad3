/*
 * A cache of two million entries, replaced at random: nearly all that is allocated lives long and
 * then dies, which is the worst case for a generational collector.
 */
#include "tests/bench/tenure/workload.h"

#define ENTRIES	     (1 << 21)
#define REPLACEMENTS (5L * ENTRIES)

struct value {
	HEADER
	uint64_t words[6];
};

struct entry {
	HEADER
	uint64_t key;
	struct value *value;
};

CLASS(value, RAW(value, words));
CLASS(entry, RAW(entry, key), REF(entry, value));

static struct entry *new_entry(uint64_t key)
{
	struct entry *entry = NEW(entry);

	entry->key = key;
	WRITE(entry->value, NEW(value));
	entry->value->words[0] = key % 1000;
	return entry;
}

static uint64_t work(void)
{
	struct entry **table = NEW_REFS(entry, ENTRIES);
	uint64_t random = 1, sum = 0;

	for (size_t i = 0; i < ENTRIES; i++)
		WRITE(table[i], new_entry(i));
	for (long i = 0; i < REPLACEMENTS; i++) {
		size_t place = next_random(&random) % ENTRIES;

		WRITE(table[place], new_entry(random));
	}
	for (size_t i = 0; i < ENTRIES; i++)
		sum += table[i]->value->words[0];
	return sum;
}
