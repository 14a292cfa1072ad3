#include "plugins/commands/query/tokens.h"

#include <ctype.h>
#include <sqlite3.h>
#include <strings.h>

#include "plugins/commands/query/names.h"

#define SPACES " \t\r\n\f"

struct token {
	const char *start, *end;
};

static bool is_name_character(char c)
{
	return !isascii(c) || isalnum(c) || c == '_' || c == '$';
}

static const char *skip_quoted(const char *p)
{
	char quote = *p == '[' ? ']' : *p;

	do
		p = strchrnul(p + 1, quote);
	while (*p && *++p == quote && quote != ']');
	return p;
}

static bool begins_comment(const char *p)
{
	return starts_with(p, "--") || starts_with(p, "/*");
}

/* A comment is a token too. At the end of the text, the token is empty. */
static struct token any_token(const char *p)
{
	const char *start = p + strspn(p, SPACES), *end = start + !!*start;

	if (starts_with(start, "--")) {
		end = strchrnul(start, '\n');
	} else if (starts_with(start, "/*")) {
		end = strstr(start + 2, "*/");
		end = end ? end + 2 : start + strlen(start);
	} else if (starts_with(start, "||")) {
		end++;
	} else if (*start && strchr("'\"`[", *start)) {
		end = skip_quoted(start);
	} else if (is_name_character(*start)) {
		while (is_name_character(*end))
			end++;
	}
	return (struct token){ start, end };
}

static struct token next_token(const char *p)
{
	struct token token = any_token(p);

	while (begins_comment(token.start))
		token = any_token(token.end);
	return token;
}

/* @words are separated by spaces. */
static bool token_is(struct token token, const char *words)
{
	for (; *words; words += strspn(words, " ")) {
		size_t length = strcspn(words, " ");

		if (token.start + length == token.end && !strncasecmp(token.start, words, length))
			return true;
		words += length;
	}
	return false;
}

bool has_statement(const char *sql)
{
	struct token token = next_token(sql);

	while (*token.start == ';')
		token = next_token(token.end);
	return *token.start;
}

bool begins_query(const char *sql)
{
	return token_is(next_token(sql), "select with values explain");
}

static bool begins_option(const char *p)
{
	return isspace((u8)p[-1]) &&
	       (starts_with(p, "-o ") || (starts_with(p, "--") && islower((u8)p[2])));
}

size_t statement_length(const char *text)
{
	struct token token = any_token(text);
	int depth = 0;

	if (begins_comment(token.start) || !begins_query(text))
		return 0;
	for (token = any_token(token.end); *token.start; token = any_token(token.end)) {
		if (*token.start == ';')
			return token.end - text;
		if (depth <= 0 && (token_is(token, "|") || begins_option(token.start)))
			break;
		depth += (*token.start == '(') - (*token.start == ')');
	}
	return token.start - text;
}

/* A type's name goes on through dots, generic arguments and the brackets of an array. */
static const char *skip_type_name(const char *p)
{
	for (size_t depth = 0; *p; p++) {
		if (starts_with(p, "[]"))
			p++;
		else if (*p == '<')
			depth++;
		else if (*p == '>' && depth)
			depth--;
		else if (!is_name_character(*p) && !strchr(depth ? ".+, " : ".+", *p))
			break;
	}
	return p;
}

static bool is_plain_name(const char *name)
{
	const char *end = name;

	while (is_name_character(*end))
		end++;
	return end > name && !*end && !isdigit((u8)*name) && *name != '$' &&
	       !sqlite3_keyword_check(name, end - name);
}

static bool is_quoted_name(struct token token)
{
	return *token.start && strchr("\"`[", *token.start);
}

static void add_unquoted(struct strbuf *out, struct token token)
{
	char quote = *token.start == '[' ? ']' : *token.start;

	for (const char *p = token.start + 1; p < token.end; p++)
		if (*p != quote || ++p < token.end)
			vec_push(out, *p);
}

/* Returns the end of the name that begins with @token. */
static const char *add_table_name(struct table_names *names, struct token token)
{
	struct table_name found = { token.start };
	struct strbuf name = {};

	if (token_is(token, "instanceof") && *token.end) {
		strbuf_puts(&name, INSTANCEOF);
		token = next_token(token.end);
		found.needs_quotes = true;
	}
	found.own_start = token.start;
	if (is_quoted_name(token)) {
		found.end = token.end;
		add_unquoted(&name, token);
	} else {
		found.end = skip_type_name(token.start);
		strbuf_add(&name, token.start, found.end - token.start);
		found.needs_quotes |= !is_plain_name(strbuf_text(&name));
	}
	found.name = (char *)strbuf_text(&name);
	vec_push(names, found);
	return found.end;
}

void find_table_names(const char *sql, struct table_names *names)
{
	struct token token = { sql, sql }, before = token;
	VEC(bool) in_from = {}; /* at each level of parentheses */

	vec_push(&in_from, false);
	while (*(token = next_token(token.end)).start) {
		struct token after = next_token(token.end);
		bool leads_to_table = token_is(token, "join") ||
				      (*token.start == ',' && vec_last(&in_from)) ||
				      (token_is(token, "from") && !token_is(before, "distinct"));

		if (*token.start == '(')
			vec_push(&in_from, false);
		else if (*token.start == ')' && in_from.len > 1)
			in_from.len--;
		else if (leads_to_table)
			vec_last(&in_from) = true;
		else if (token_is(token, "where group order limit having window select values"))
			vec_last(&in_from) = false;
		before = token;
		if (leads_to_table && (is_name_character(*after.start) || is_quoted_name(after) ||
				       (!*after.start && after.start > token.end)))
			token.end = add_table_name(names, after);
	}
	vec_free(&in_from);
}

void table_names_free(struct table_names *names)
{
	vec_for_each(name, names)
		free(name->name);
	vec_free(names);
}

void add_quoted_name(struct strbuf *out, const char *name)
{
	vec_push(out, '"');
	for (; *name; name++) {
		if (*name == '"')
			vec_push(out, '"');
		vec_push(out, *name);
	}
	vec_push(out, '"');
}

void add_sql_name(struct strbuf *out, const char *name)
{
	if (is_plain_name(name))
		strbuf_puts(out, name);
	else
		add_quoted_name(out, name);
}

static bool has_alias(const struct table_name *name)
{
	struct token after = next_token(name->end);

	return *after.start &&
	       !token_is(after, ", ) ; where group order limit having window on using join natural "
				"left right full inner cross union except intersect");
}

/* Whether @word is the first part of a dotted name in @sql, as in "Webhook.Id". */
static bool is_qualifier(const char *sql, const char *word)
{
	struct token before = { sql, sql };

	for (struct token token = next_token(sql); *token.start; token = next_token(token.end)) {
		if (*token.end == '.' && token_is(token, word) && !token_is(before, "."))
			return true;
		before = token;
	}
	return false;
}

/* "FROM Shop.Webhook" goes by Webhook too, as a table in a schema would. */
static void add_alias(struct strbuf *out, const char *sql, const struct table_name *name)
{
	struct strbuf own = {};

	add_class_name(&own, name->name + (name->own_start > name->start ? strlen(INSTANCEOF) : 0));
	if (!has_alias(name) && is_qualifier(sql, strbuf_text(&own))) {
		strbuf_puts(out, " AS ");
		add_quoted_name(out, strbuf_text(&own));
	}
	strbuf_free(&own);
}

void add_with_quoted_tables(struct strbuf *out, const char *sql, const struct table_names *names)
{
	const char *whole = sql;

	vec_for_each(name, names) {
		if (!name->needs_quotes || !*name->name)
			continue;
		strbuf_add(out, sql, name->start - sql);
		add_quoted_name(out, name->name);
		add_alias(out, whole, name);
		sql = name->end;
	}
	strbuf_puts(out, sql);
}

const char *name_before(const char *sql, const char *cursor)
{
	struct token token = any_token(sql);

	while (*token.start && token.end < cursor)
		token = any_token(token.end);
	if (token.start >= cursor)
		return cursor;
	if (*token.start == '\'' || begins_comment(token.start))
		return NULL;
	return is_name_character(*token.start) || is_quoted_name(token) ? token.start : cursor;
}
