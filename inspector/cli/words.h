/* A line of the shell, as words. */
#ifndef CLI_WORDS_H
#define CLI_WORDS_H

#include "inspector/base/text.h"

struct words {
	VEC(char *) list;
	const char *pipeline; /* what follows the first '|' in the line, or NULL */
	size_t last_start;    /* in the line, of the last word */
	bool in_word;	      /* the line ends within that word */
	bool open_quote;
	struct arena arena;
};

/*
 * Add the words of @line. Quotes and backslashes work as in sh, and '#' begins a comment. Nothing is
 * expanded. Spaces between angle brackets are part of the word, so a generic type can be pasted.
 */
void words_split(struct words *words, const char *line);
void words_free(struct words *words);

/* Append @word so that words_split() reads it back, also when more is typed after it. */
void words_escape(struct strbuf *out, const char *word, size_t length);

#endif
