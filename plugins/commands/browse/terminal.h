/* The full screen, on ncurses. The terminal is put back however the program ends. */
#ifndef BROWSE_TERMINAL_H
#define BROWSE_TERMINAL_H

#include "inspector/base/error.h"

/* Beside ncurses's keys: the terminal has gone, or the user pressed Ctrl-C. */
#define KEY_GONE      (-2)
#define KEY_INTERRUPT 3

enum pen {
	PEN_PLAIN,
	PEN_STRONG,
	PEN_FAINT,
	PEN_ACCENT,
	PEN_WARNING,
	PEN_BAR,
	PEN_SELECTED,
};

/* Fails if terminal_open() would. This leaves the screen alone, so it can come before long work. */
int terminal_check(struct error *err);
void terminal_open(void);
void terminal_close(void);

/* The next key, or byte of a character. Without @wait it is ERR if none has been pressed. */
int terminal_key(bool wait);
/* Draw as much of @text as fits in @width columns. It is as strbuf_add_clean() gives it. */
void terminal_put(int y, int x, int width, enum pen pen, const char *text, size_t size);
void terminal_fill(int y, enum pen pen);

#endif
