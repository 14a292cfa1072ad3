/* A page is one answer, with those that were opened within it, as lines on the screen. */
#ifndef BROWSE_PAGE_H
#define BROWSE_PAGE_H

#include "plugins/commands/browse/rows.h"

/* The columns before a row: for the cursor, and for a mark that says whether it is open. */
#define GUTTER 3

struct line {
	struct row *row;
	u32 indent;	 /* of all of it */
	u32 tree_indent; /* of its last column */
	u32 start, size; /* of its part of a row that is wrapped */
};

struct page {
	struct page *below; /* to go back to */
	char *title;
	struct row top; /* which is not shown */
	VEC(struct line) lines;
	size_t cursor, scroll; /* lines */
	u32 first_column;      /* of the tables; those before it are scrolled away */
};

/* @title may hold any bytes. */
struct page *page_create(const char *title);
/* Returns the page below. */
struct page *page_destroy(struct page *page);

/* Make the lines anew, after the rows or the width have changed. The cursor goes to @keep, or NULL. */
void page_lay_out(struct page *page, u32 width, const struct row *keep);
/* The row at the cursor, or NULL if there are none. */
struct row *page_row(const struct page *page);
/* Move the cursor, passing over blank lines and headers. */
void page_move(struct page *page, s64 lines);
/* Open the rows above @row, and put the cursor on it. */
void page_reveal(struct page *page, u32 width, const struct row *row);

#endif
