#include "inspector/cli/prompt.h"

#include <histedit.h>
#include <locale.h>

#include "inspector/base/progress.h"
#include "inspector/cli/request.h"
#include "inspector/cli/words.h"

#define HISTORY_LINES 1000
#define MAX_LISTED    40

struct prompt {
	struct session *session;
	EditLine *editor;
	History *history;
	char *history_path; /* or NULL */
};

static void offer(struct completions *m, const char *name)
{
	if (starts_with(name, m->typed))
		vec_push(&m->names, name);
}

static void offer_options(struct completions *m, const struct option_spec *specs)
{
	for (; specs && specs->name; specs++)
		offer(m, arena_printf(&m->arena, "--%s", specs->name));
}

/* Names also match by substring, as in commands. Names with control codes are left out. */
static void offer_types(struct completions *m, struct heap *heap, bool by_part)
{
	struct strbuf clean = {};

	for (size_t id = 0; id < heap->types.list.len; id++) {
		const char *name = heap->types.list.items[id]->count
					   ? type_name(heap, heap->types.list.items[id])
					   : "";

		if (!*name ||
		    !(by_part ? strcasestr(name, m->typed) != NULL : starts_with(name, m->typed)))
			continue;
		clean.len = 0;
		strbuf_add_clean(&clean, name, true);
		if (!strcmp(strbuf_text(&clean), name))
			vec_push(&m->names, name);
	}
	strbuf_free(&clean);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void find_matches(struct completions *m, const struct words *words, struct heap *heap)
{
	size_t index = words->list.len - words->in_word;
	const struct command_ops *command = index ? command_find(words->list.items[0]) : NULL;

	m->typed = words->in_word ? vec_last(&words->list) : "";
	if (!command) {
		registry_for_each(other, command_ops)
			if (!(other->flags & COMMAND_NOT_IN_SHELL))
				offer(m, other->name);
		offer(m, "help");
		offer(m, "quit");
	} else if (*m->typed == '-') {
		offer_options(m, command->options);
		offer_options(m, common_options);
	} else if (heap && command->arguments && strstr(command->arguments, "TYPE")) {
		offer_types(m, heap, false);
		if (!m->names.len)
			offer_types(m, heap, true);
	}
}

/* The length of the common prefix of sorted names, in whole UTF-8 characters. */
static size_t common_length(const char *first, const char *last)
{
	size_t length = 0;

	while (first[length] && first[length] == last[length])
		length++;
	while (length && (first[length] & 0xc0) == 0x80)
		length--;
	return length;
}

static unsigned char list_matches(const struct completions *m)
{
	putchar('\n');
	for (size_t i = 0; i < MIN(m->names.len, MAX_LISTED); i++)
		printf("  %s\n", m->names.items[i]);
	if (m->names.len > MAX_LISTED)
		printf("  ... and %zu more\n", m->names.len - MAX_LISTED);
	return CC_REDISPLAY;
}

static unsigned char insert_match(EditLine *editor, const struct completions *m,
				  const char *replaced, bool as_word)
{
	const char *first = m->names.items[0], *last = vec_last(&m->names);
	size_t length = common_length(first, last);
	bool whole = !strcmp(first, last);
	struct strbuf text = {};

	if (!whole &&
	    (length <= strlen(m->typed) || !memmem(first, length, m->typed, strlen(m->typed))))
		return list_matches(m);
	if (as_word)
		words_escape(&text, first, length);
	else
		strbuf_add(&text, first, length);
	strbuf_puts(&text, whole && as_word ? " " : "");
	el_deletestr(editor, mbstowcs(NULL, replaced, 0));
	el_insertstr(editor, strbuf_text(&text));
	strbuf_free(&text);
	return CC_REFRESH;
}

static unsigned char complete(EditLine *editor, int key)
{
	const LineInfo *info = el_line(editor);
	char *line = xasprintf("%.*s", (int)(info->cursor - info->buffer), info->buffer);
	unsigned char result = CC_ERROR;
	struct completions matches = {};
	struct words words = {};
	struct prompt *prompt;
	bool in_statement;

	el_get(editor, EL_CLIENTDATA, &prompt);
	words_split(&words, line);
	in_statement = words.language && words.in_word;
	/* What follows the cursor may say which names are meant, as FROM does. */
	if (in_statement)
		words.language->complete(
			prompt->session,
			arena_printf(&matches.arena, "%.*s",
				     (int)(info->lastchar - info->buffer - words.last_start),
				     info->buffer + words.last_start),
			strlen(line) - words.last_start, &matches);
	else if (!words.pipeline)
		find_matches(&matches, &words, prompt->session->heap);
	vec_sort(&matches.names, compare_names);
	if (matches.names.len && in_statement)
		result = insert_match(editor, &matches, matches.typed, false);
	else if (matches.names.len)
		result = insert_match(editor, &matches,
				      words.in_word ? line + words.last_start : "", true);
	vec_free(&matches.names);
	arena_free(&matches.arena);
	words_free(&words);
	free(line);
	return result;
}

static const char *prompt_text(EditLine *editor)
{
	return "heapscope> ";
}

struct prompt *prompt_create(struct session *session)
{
	struct prompt *prompt = xcalloc(1, sizeof(*prompt));
	HistEvent event;

	setlocale(LC_CTYPE, "");
	prompt->session = session;
	prompt->editor = el_init("heapscope", stdin, stdout, stderr);
	prompt->history = history_init();
	if (!prompt->editor || !prompt->history) {
		prompt_destroy(prompt);
		return NULL;
	}
	history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
	history(prompt->history, &event, H_SETUNIQUE, 1);
	if (getenv("HOME")) {
		prompt->history_path = xasprintf("%s/.heapscope_history", getenv("HOME"));
		history(prompt->history, &event, H_LOAD, prompt->history_path);
	}
	el_set(prompt->editor, EL_CLIENTDATA, prompt);
	el_set(prompt->editor, EL_PROMPT, prompt_text);
	el_set(prompt->editor, EL_EDITOR, "emacs");
	el_set(prompt->editor, EL_SIGNAL, 1);
	el_set(prompt->editor, EL_HIST, history, prompt->history);
	/* The narrow form of this call leaks its copies of the names. */
	el_wset(prompt->editor, EL_ADDFN, L"complete", L"Complete a word", complete);
	el_set(prompt->editor, EL_BIND, "^I", "complete", NULL);
	el_set(prompt->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_source(prompt->editor, NULL);
	return prompt;
}

void prompt_destroy(struct prompt *prompt)
{
	if (prompt->editor)
		el_end(prompt->editor);
	if (prompt->history)
		history_end(prompt->history);
	free(prompt->history_path);
	free(prompt);
}

const char *prompt_read(struct prompt *prompt)
{
	HistEvent event;
	int length;
	const char *line;

	/* libedit would do this only after the prompt, and a Ctrl-D in between is lost. */
	el_set(prompt->editor, EL_PREP_TERM, 1);
	line = el_gets(prompt->editor, &length);
	if (!line) {
		putchar('\n');
		return interrupted() ? "" : NULL;
	}
	if (line[strspn(line, " \t\n")]) {
		history(prompt->history, &event, H_ENTER, line);
		if (prompt->history_path)
			history(prompt->history, &event, H_SAVE, prompt->history_path);
	}
	return line;
}
