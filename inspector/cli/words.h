/* A line of the shell, as words. */
#ifndef CLI_WORDS_H
#define CLI_WORDS_H

#include "inspector/base/text.h"

struct session;

/* What could be typed at the cursor. */
struct completions {
	const char *typed; /* the part before the cursor, which a name replaces */
	VEC(const char *) names;
	struct arena arena;
};

/* A language in which a command takes its argument, such as SQL. */
struct language_ops {
	/* The length of the statement that @text begins with, or 0 if it begins none. */
	size_t (*measure)(const char *text);
	/* Fill @found for the place that is @cursor bytes into @statement. */
	void (*complete)(struct session *session, const char *statement, size_t cursor,
			 struct completions *found);
};

struct words {
	VEC(char *) list;
	const char *pipeline; /* what follows the first '|' in the line, or NULL */
	size_t last_start;    /* in the line, of the last word */
	bool in_word;	      /* the line ends within that word */
	bool open_quote;
	const struct language_ops *language; /* of the last word, if that is a statement */
	struct arena arena;
};

/*
 * Add the words of @line. Quotes and backslashes work as in sh, and '#' begins a comment. Nothing is
 * expanded. Spaces between angle brackets are part of the word, so a generic type can be pasted.
 * A statement in a command's language is one word, as it stands. If it comes first, the name of that
 * command is put before it.
 */
void words_split(struct words *words, const char *line);
void words_free(struct words *words);

/* Append @word so that words_split() reads it back, also when more is typed after it. */
void words_escape(struct strbuf *out, const char *word, size_t length);

#endif
