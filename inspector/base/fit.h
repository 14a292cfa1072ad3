/* Fitting text into the columns of a terminal. All text is well-formed, as strbuf_add_clean() gives it. */
#ifndef BASE_FIT_H
#define BASE_FIT_H

#include "inspector/base/text.h"

/* Stands for what was left out, and takes one column. */
#define ELLIPSIS "…"

/* The columns that @size bytes take: two for a wide character, and none for a combining one. */
size_t text_width(const char *text, size_t size);
/* How many of the @size bytes, from the start, fit in @width columns. */
size_t text_prefix(const char *text, size_t size, size_t width);

/*
 * How many bytes of @text make its first line: up to a space, within @width columns if one comes in
 * time. A longer word is broken only if it passes @most, after a punctuation mark if there is one.
 */
size_t text_line(const char *text, size_t width, size_t most);
/* The columns of the terminal at @fd; 0 if it is none, or does not tell. */
u32 terminal_width(int fd);

/*
 * Append @text in at most @width columns. It may be a type's name, or a phrase with several.
 * What says least goes first: the namespaces of generic arguments, the start of other namespaces,
 * the innermost arguments, and then the middle, in which case it returns false. Text in double
 * quotes is never taken for a name.
 */
bool add_fitted(struct strbuf *out, const char *text, size_t width);
/* The same, but keep the word in which @text first differs from @other, so that they stay apart. */
bool add_fitted_apart(struct strbuf *out, const char *text, const char *other, size_t width);

#endif
