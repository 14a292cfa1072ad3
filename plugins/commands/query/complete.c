/* Completing a statement at the prompt: a table after FROM, and elsewhere a column or a function. */
#include <ctype.h>
#include <strings.h>

#include "inspector/heap/type_names.h"
#include "plugins/commands/query/database.h"
#include "plugins/commands/query/names.h"
#include "plugins/commands/query/tokens.h"
#include "plugins/commands/query/values.h"

/* Offer @name, spelled as @text. A name with control codes is left out. */
static void offer(struct completions *found, const char *name, const char *text)
{
	const char *typed = found->typed + (*found->typed == '"');
	struct strbuf clean = {};

	if (strncasecmp(name, typed, strlen(typed)) != 0)
		return;
	strbuf_add_clean(&clean, text, true);
	if (!strcmp(strbuf_text(&clean), text))
		vec_push(&found->names, arena_strdup(&found->arena, text));
	strbuf_free(&clean);
}

static void offer_name(struct completions *found, const char *name, bool may_need_quotes)
{
	struct strbuf text = {};

	if (*found->typed == '"')
		add_quoted_name(&text, name);
	else if (may_need_quotes)
		add_sql_name(&text, name);
	else
		strbuf_puts(&text, name);
	offer(found, name, strbuf_text(&text));
	strbuf_free(&text);
}

static void offer_types(struct completions *found, struct heap *heap,
			void (*spell)(struct strbuf *out, const char *name))
{
	struct strbuf name = {};

	for_each_type(type, heap) {
		if (!type->count)
			continue;
		name.len = 0;
		spell(&name, type_name(heap, type));
		offer_name(found, strbuf_text(&name), strpbrk(strbuf_text(&name), "</-, "));
	}
	strbuf_free(&name);
}

/* Whole names come only if no class's own name fits. */
static void offer_tables(struct completions *found, struct heap *heap)
{
	for (size_t i = 0; builtin_name(i); i++)
		offer_name(found, builtin_name(i), false);
	if (heap)
		offer_types(found, heap, add_class_name);
	if (heap && !found->names.len)
		offer_types(found, heap, add_bare_name);
}

static void offer_columns(struct completions *found, struct session *session,
			  const struct table_names *tables)
{
	struct request request = { .session = session };
	struct doc unread = {};
	struct query query;

	query_init(&query, &request, &unread);
	vec_for_each(table, tables)
		if (!open_relation(&query, table->name))
			vec_for_each(column, &vec_last(&query.relations)->columns)
				offer_name(found, column->name, true);
	query_deinit(&query);
	warnings_free(&unread.warnings);
}

/* Keywords come only if nothing else fits, and in the letter case in which they were begun. */
static void offer_words(struct completions *found)
{
	static const char *const keywords[] = { "distinct",   "from",	"group by", "having",
						"instanceof", "join",	"limit",    "order by",
						"regexp",     "select", "using",    "where" };

	for (size_t i = 0; *found->typed && function_name(i); i++)
		offer(found, function_name(i),
		      arena_printf(&found->arena, "%s(", function_name(i)));
	for (size_t i = 0; *found->typed && !found->names.len && i < ARRAY_SIZE(keywords); i++) {
		char *word = arena_printf(&found->arena, "%s ", keywords[i]);

		for (char *c = word; *c && isupper((u8)*found->typed); c++)
			*c = toupper(*c);
		offer(found, word, word);
	}
}

static void complete_sql(struct session *session, const char *sql, size_t cursor,
			 struct completions *found)
{
	const char *at = sql + cursor, *start = name_before(sql, at);
	struct table_names tables = {};
	bool is_table = false;

	find_table_names(sql, &tables);
	vec_for_each(table, &tables) {
		if (table->own_start <= at && at <= table->end) {
			start = table->own_start;
			is_table = true;
		}
	}
	found->typed = start ? arena_printf(&found->arena, "%.*s", (int)(at - start), start) : "";
	if (is_table) {
		offer_tables(found, session->heap);
	} else if (start) {
		offer_columns(found, session, &tables);
		offer_words(found);
	}
	table_names_free(&tables);
}

const struct language_ops sql_language = { statement_length, complete_sql };
