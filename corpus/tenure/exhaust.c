/* On a line of input, fills the heap to its limit and so dumps core. */
#include "corpus/tenure/support/planted.h"

#define LIMIT (8 << 20)

struct page {
	struct tn_object object;
	struct page *next;
	char text[1000];
};

static TN_CLASS(page_type, struct page, "Log.Page", TN_FIELDS(TN_REF(struct page, next)));

struct page *pages;

int main(void)
{
	struct tn_config config = tn_get_config();

	config.heap_limit = LIMIT;
	config.dump_at_limit = true;
	tn_set_config(&config);
	printf("{\"limit\": %d, \"root\": \"pages\"}\n", LIMIT);
	fflush(stdout);
	getchar();
	for (;;) {
		struct page *page = tn_new(&page_type);

		TN_WRITE(page->next, pages);
		pages = page;
	}
}
