/*
 * One list whose entries come from three lines, amid garbage of the same type from a fourth. The
 * first line's entries are older by a pause, and all have been moved.
 */
#include <alloca.h>
#include <unistd.h>

#include "corpus/tenure/support/planted.h"

#define EARLY	 150000
#define LATE	 50000
#define LARGE	 20
#define PAUSE_MS 150
#define noinline __attribute__((noinline))

struct entry {
	struct tn_object object;
	struct entry *next;
	struct tn_array *body;
	long padding;
};

static TN_CLASS(entry_type, struct entry, "Sites.Entry",
		TN_FIELDS(TN_REF(struct entry, next), TN_REF(struct entry, body),
			  TN_FIELD(struct entry, padding)));

struct entry *journal;
static int entry_line;

/* Its frame has no fixed size, so it is unwound by its frame pointer. */
static noinline void append(size_t scratch)
{
	struct entry *entry;

	tn_keep_alive(alloca(scratch + 1));
	entry = tn_new(&entry_type), entry_line = __LINE__;
	TN_WRITE(entry->next, journal);
	journal = entry;
	tn_new(&entry_type);
}

static void answer_site(const char *function, int line, int count)
{
	answer(function, "{\"line\": %d, \"count\": %d}", line, count);
}

static noinline void load(void)
{
	for (int i = 0; i < EARLY; i++)
		append(i % 64);
	answer_site(__func__, __LINE__ - 1, EARLY);
}

static noinline void handle(void)
{
	for (int i = 0; i < LATE; i++)
		append(i % 64);
	answer_site(__func__, __LINE__ - 1, LATE);
}

static noinline void attach(void)
{
	struct entry *entry = journal;

	for (int i = 0; i < LARGE; i++, entry = entry->next)
		TN_WRITE(entry->body, tn_new_array(&tn_byte_type, 100000));
	answer_site(__func__, __LINE__ - 1, LARGE);
}

static void work(void)
{
	load();
	usleep(PAUSE_MS * 1000);
	handle();
	attach();
	answer("entry_line", "%d", entry_line);
	answer("pause", "%f", PAUSE_MS / 1e3);
}

int main(void)
{
	run_and_forget(work);
	tn_collect(2);
	serve();
	return 0;
}
