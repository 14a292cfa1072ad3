/*
 * A server with a cache of a million entries: a hash table and a list by last use. Each request
 * makes a little garbage, and half of them miss and evict the oldest entry.
 */
#include "tests/bench/tenure/workload.h"

#define ENTRIES	 (1 << 20)
#define KEYS	 (2 * ENTRIES)
#define REQUESTS (6L * ENTRIES)
#define HEADERS	 8 /* of a request */

struct header {
	HEADER
	struct header *next;
	uint64_t words[2];
};

struct entry {
	HEADER
	struct entry *same_bucket, *older, *newer;
	struct header *value;
	uint64_t key;
};

CLASS(header, REF(header, next), RAW(header, words));
CLASS(entry, REF(entry, same_bucket), REF(entry, older), REF(entry, newer), REF(entry, value),
      RAW(entry, key));

static struct header *new_headers(int count, uint64_t key)
{
	struct header *first = NULL;

	while (count--) {
		struct header *header = NEW(header);

		WRITE(header->next, first);
		header->words[0] = key % 1000;
		first = header;
	}
	return first;
}

static struct entry **find(struct entry **buckets, uint64_t key)
{
	struct entry **link = &buckets[key * 0x9e3779b97f4a7c15 >> 44];

	while (*link && (*link)->key != key)
		link = &(*link)->same_bucket;
	return link;
}

static void unlist(struct entry *entry)
{
	WRITE(entry->older->newer, entry->newer);
	WRITE(entry->newer->older, entry->older);
}

static void list_as_newest(struct entry *ring, struct entry *entry)
{
	WRITE(entry->older, ring->older);
	WRITE(entry->newer, ring);
	WRITE(ring->older->newer, entry);
	WRITE(ring->older, entry);
}

static void evict(struct entry **buckets, struct entry *entry)
{
	unlist(entry);
	WRITE(*find(buckets, entry->key), entry->same_bucket);
	WRITE(entry->same_bucket, NULL);
	WRITE(entry->older, NULL);
	WRITE(entry->newer, NULL);
}

static uint64_t work(void)
{
	struct entry **buckets = NEW_REFS(entry, ENTRIES), *ring = NEW(entry);
	uint64_t random = 1, sum = 0, count = 0;

	WRITE(ring->older, ring);
	WRITE(ring->newer, ring);
	for (long i = 0; i < REQUESTS; i++) {
		uint64_t key = next_random(&random) % KEYS;
		struct header *request = new_headers(HEADERS, key);
		struct entry **link = find(buckets, key), *entry = *link;

		if (entry) {
			unlist(entry);
		} else {
			entry = NEW(entry);
			entry->key = key;
			WRITE(entry->value, new_headers(2, key));
			WRITE(*link, entry);
			if (++count > ENTRIES)
				evict(buckets, ring->newer);
		}
		list_as_newest(ring, entry);
		sum += request->words[0] + entry->value->words[0];
	}
	return sum;
}
