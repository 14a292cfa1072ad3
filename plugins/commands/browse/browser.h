/* The state of the browser, and what can be done to it. */
#ifndef BROWSE_BROWSER_H
#define BROWSE_BROWSER_H

#include "plugins/commands/browse/questions.h"
#include "plugins/commands/browse/screen.h"

struct browser {
	struct session *session;
	struct screen screen;
	struct page *pages[NR_STARTS]; /* the last that was opened from each start */
	struct warnings warnings;
	struct strbuf search, command; /* as they were typed last */
	bool done;
};

#define tell(b, ...) strbuf_printf(&(b)->screen.message, __VA_ARGS__)

static inline struct page *current(const struct browser *b)
{
	return b->pages[b->screen.start];
}

/* Keep the warnings of @answer for the page that lists them. */
void keep_warnings(struct browser *b, const struct answer *answer);

/* Lay out a new page, and put its cursor on the first row of interest. */
void place_cursor(struct page *page);

void go_back(struct browser *b);

/* These open a page. If there is nothing to open, they tell the user why. */
void open_question(struct browser *b, struct question question);
void open_text(struct browser *b, const char *title, const char *const *lines, size_t count);
void open_view(struct browser *b, enum view view);
void open_key(struct browser *b, const struct row *entry);
void open_row(struct browser *b);

/* Open or close the row at the cursor in place. */
void expand_row(struct browser *b, bool open);
void expand_all(struct page *page, bool open);

/* Sort the cursor's table by its next column, or reverse its order. */
void sort_table(struct browser *b, bool reverse);
void scroll_sideways(struct page *page, int step);

/* Show the pages and act on keys, until the user quits. The terminal is open. */
void read_keys(struct browser *b);

#endif
