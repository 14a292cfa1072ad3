/* Fills the heap to its limit. The runtime aborts, and the program waits there to be dumped. */
#include <signal.h>
#include <stdlib.h>

#include "corpus/tenure/support/planted.h"

#define LIMIT (8 << 20)

struct page {
	struct tn_object object;
	struct page *next;
	char text[1000];
};

static TN_CLASS(page_type, struct page, "Log.Page",
		TN_FIELDS(TN_REF(struct page, next), TN_RAW(struct page, text)));

struct page *pages;

static void on_abort(int signal)
{
	serve();
	_Exit(0);
}

int main(void)
{
	struct tn_config config = tn_get_config();

	config.heap_limit = LIMIT;
	config.dump_at_limit = true;
	tn_set_config(&config);
	answer("limit", "%d", LIMIT);
	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_abort }, NULL);
	for (;;) {
		struct page *page = tn_new(&page_type);

		TN_WRITE(page->next, pages);
		pages = page;
	}
}
