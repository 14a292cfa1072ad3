/* A cache of responses of 16 bytes to 4 KiB, replaced at random: holes seldom fit what comes next. */
#include <string.h>

#include "tests/bench/tenure/workload.h"

#define ENTRIES	     (1 << 18)
#define REPLACEMENTS (12L * ENTRIES)

struct entry {
	HEADER
	uint64_t size;
	BYTES_TYPE *body;
};

CLASS(entry, RAW(entry, size), REF(entry, body));

static struct entry *new_entry(uint64_t *random)
{
	struct entry *entry = NEW(entry);
	size_t least = 16 << next_random(random) % 8;

	entry->size = least + next_random(random) % least;
	WRITE(entry->body, NEW_BYTES(entry->size));
	memset(BYTES_OF(entry->body), (int)entry->size, entry->size);
	return entry;
}

static uint64_t work(void)
{
	struct entry **table = NEW_REFS(entry, ENTRIES);
	uint64_t random = 1, sum = 0;

	for (size_t i = 0; i < ENTRIES; i++)
		WRITE(table[i], new_entry(&random));
	for (long i = 0; i < REPLACEMENTS; i++) {
		size_t place = next_random(&random) % ENTRIES;

		WRITE(table[place], new_entry(&random));
	}
	for (size_t i = 0; i < ENTRIES; i++)
		sum += BYTES_OF(table[i]->body)[table[i]->size - 1];
	return sum;
}
