/*
 * Each line of standard input is a round of work, after which one list has grown again, one has
 * grown only in odd rounds, a cache has filled up, and a backlog has shrunk.
 */
#include "corpus/tenure/support/planted.h"

#define ROUND_ITEMS   4000
#define CACHE_ITEMS   6000
#define BACKLOG_ITEMS 20000

struct item {
	struct tn_object object;
	struct item *next;
	long payload[6];
};

static TN_CLASS(entry_type, struct item, "Growing.Entry",
		TN_FIELDS(TN_REF(struct item, next), TN_RAW(struct item, payload)));
static TN_CLASS(job_type, struct item, "Growing.Job",
		TN_FIELDS(TN_REF(struct item, next), TN_RAW(struct item, payload)));

struct item *leak, *bursts, *cache, *backlog;
static int rounds, cached;
static size_t item_bytes;

static void push(struct item **list, struct tn_type *type, int count)
{
	for (int i = 0; i < count; i++) {
		struct item *item = tn_new(type);

		TN_WRITE(item->next, *list);
		*list = item;
		item_bytes = tn_size(item);
	}
}

static void begin(void)
{
	push(&backlog, &job_type, BACKLOG_ITEMS);
}

static void work(void)
{
	int room = CACHE_ITEMS - cached < ROUND_ITEMS ? CACHE_ITEMS - cached : ROUND_ITEMS;

	push(&leak, &entry_type, ROUND_ITEMS);
	push(&bursts, &job_type, ++rounds % 2 * ROUND_ITEMS / 2);
	push(&cache, &entry_type, room);
	cached += room;
	for (int i = 0; i < ROUND_ITEMS && backlog; i++)
		backlog = backlog->next;
}

int main(void)
{
	char line[64];

	run_and_forget(begin);
	for (;;) {
		printf("{\"round_items\": %d, \"cache_items\": %d, \"item_bytes\": %zu}\n",
		       ROUND_ITEMS, CACHE_ITEMS, item_bytes);
		if (fflush(stdout) || !fgets(line, sizeof(line), stdin))
			return 0;
		run_and_forget(work);
	}
}
