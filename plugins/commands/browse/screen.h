/* Drawing: two lines that say where the user is, the page, and two lines about the cursor and the keys. */
#ifndef BROWSE_SCREEN_H
#define BROWSE_SCREEN_H

#include "plugins/commands/browse/page.h"

enum start {
	START_FINDINGS,
	START_OWNERS,
	START_TYPES,
	START_DOMINATORS,
	START_THREADS,
	NR_STARTS,
};

extern const char *const start_names[NR_STARTS];

struct screen {
	const char *target;
	enum start start;
	struct page *page;
	bool partial, has_warnings;
	struct strbuf details; /* of the row at the cursor; it may hold any bytes */
	/* In place of the keys, unless it is empty. It may hold any bytes. */
	struct strbuf message;
	bool is_prompt; /* the message is being typed */
};

/* How many lines of a page are shown. */
int screen_height(void);
/* This also scrolls the page to its cursor. */
void screen_draw(struct screen *screen);
/* Show @text on the last line at once, and leave the cursor there for a line of progress. */
void screen_busy(const char *text);

#endif
