/* Which pages a process has touched, from its page tables. Asking touches none. */
#ifndef LIVE_PAGES_H
#define LIVE_PAGES_H

#include "inspector/base/types.h"

struct page_query {
	int pagemap;
	u64 start, end;
	bool without_file; /* leave out pages that are still a file's */
	bool without_swap;
	/* Is given ranges in order, which may touch. */
	void (*found)(void *context, u64 start, u64 end);
	void *context;
};

/* Find the pages that are in memory or in swap. Returns 0 or a negative errno. */
int pages_find(const struct page_query *query);
/* The same, page by page, for kernels before 6.7. */
int pages_find_slowly(const struct page_query *query);

#endif
