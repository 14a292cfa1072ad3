#include "inspector/cli/words.h"

#include "inspector/cli/command.h"

#define SPACES " \t\r\n"

static const char *read_word(struct words *words, const char *p, struct strbuf *word)
{
	int brackets = 0;
	char quote = 0;

	for (; *p; p++) {
		if (quote ? *p == quote : *p == '\'' || *p == '"') {
			quote ^= *p;
			continue;
		}
		if (*p == '\\' && quote != '\'' && p[1]) {
			p++;
		} else if (!quote) {
			if (*p == '|' || (strchr(SPACES, *p) && (brackets <= 0 || *p != ' ')))
				break;
			brackets += (*p == '<') - (*p == '>');
		}
		vec_push(word, *p);
	}
	words->open_quote = quote;
	return p;
}

/* Returns the end of the statement at @p, or NULL if none is due or none begins there. */
static const char *read_statement(struct words *words, const char *p, struct strbuf *word)
{
	const char *name = NULL;

	vec_for_each(earlier, &words->list)
		if (!name && **earlier != '-')
			name = *earlier;
	registry_for_each(command, command_ops) {
		size_t length = command->language && (!name || !strcmp(name, command->name))
					? command->language->measure(p)
					: 0;

		if (!length)
			continue;
		if (!name)
			vec_push(&words->list, arena_strdup(&words->arena, command->name));
		strbuf_add(word, p, length);
		words->language = command->language;
		return p + length;
	}
	words->language = NULL;
	return NULL;
}

void words_split(struct words *words, const char *line)
{
	const char *p = line + strspn(line, SPACES);
	struct strbuf word = {};

	while (*p && *p != '|' && *p != '#') {
		words->last_start = p - line;
		word.len = 0;
		p = read_statement(words, p, &word) ?: read_word(words, p, &word);
		vec_push(&words->list, arena_strdup(&words->arena, strbuf_text(&word)));
		words->in_word = !*p;
		p += strspn(p, SPACES);
	}
	words->pipeline = *p == '|' ? p + 1 : NULL;
	strbuf_free(&word);
}

void words_free(struct words *words)
{
	vec_free(&words->list);
	arena_free(&words->arena);
}

void words_escape(struct strbuf *out, const char *word, size_t length)
{
	int brackets = 0;

	for (size_t i = 0; i < length; i++) {
		brackets += (word[i] == '<') - (word[i] == '>');
		if (strchr("|'\"\\#\t\r\n", word[i]) || (word[i] == ' ' && brackets <= 0))
			vec_push(out, '\\');
		vec_push(out, word[i]);
	}
}
