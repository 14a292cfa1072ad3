#include "plugins/commands/query/database.h"

#include <strings.h>

#include "plugins/commands/query/names.h"
#include "plugins/commands/query/tokens.h"
#include "plugins/commands/query/values.h"

/* SQLite VM instructions between checks for Ctrl-C. */
#define STEPS_PER_LOOK 4096
/* A sort that needs more goes through temporary files, which have no names. */
#define SORT_MEMORY "PRAGMA cache_size = -65536"

static const struct builtin {
	const char *name;
	int (*open)(struct query *query, const char *name);
} builtins[] = {
	{ "objects", open_objects },
	{ "refs", open_refs },
	{ "references", open_refs },
	{ "entries", open_entries },
};

const char *builtin_name(size_t index)
{
	return index < ARRAY_SIZE(builtins) ? builtins[index].name
					    : listing_name(index - ARRAY_SIZE(builtins));
}

int open_relation(struct query *query, const char *name)
{
	for (size_t i = 0; builtin_name(i); i++)
		if (!strcasecmp(name, builtin_name(i)))
			return (i < ARRAY_SIZE(builtins) ? builtins[i].open : open_listing)(query,
											    name);
	return open_type(query, name);
}

void query_init(struct query *query, struct request *request, struct doc *doc)
{
	*query = (struct query){ request, doc, .reading.max_characters = UINT64_MAX };
}

void query_deinit(struct query *query)
{
	sqlite3_close(query->db);
	vec_for_each(relation, &query->relations)
		relation_destroy(*relation);
	vec_free(&query->relations);
	release_functions(query);
	strbuf_free(&query->reading.text);
	arena_free(&query->arena);
}

/* fts3_tokenizer() takes a pointer to code, so it is as good as an extension. */
static int authorize(void *context, int action, const char *first, const char *second,
		     const char *database, const char *trigger)
{
	struct query *query = context;

	if (action == SQLITE_FUNCTION &&
	    (!strcasecmp(second, "sum") || !strcasecmp(second, "retained_set")))
		query->sums = true;
	if (action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
	    (action == SQLITE_FUNCTION && strcasecmp(second, "load_extension") != 0 &&
	     strcasecmp(second, "fts3_tokenizer") != 0))
		return SQLITE_OK;
	/* SQLite asks this for its own use whenever it meets a virtual table, and writes nothing. */
	if (action == SQLITE_UPDATE && !strcmp(first, "sqlite_master"))
		return SQLITE_IGNORE;
	query->refused = true;
	return SQLITE_DENY;
}

static int on_progress(void *context)
{
	return !progress_step(&((struct query *)context)->progress, 1);
}

static int open_database(struct query *query)
{
	static const char *kept_modules[] = { "json_each", "json_tree", NULL };
	sqlite3 *db;

	/* Without these, each allocation takes a lock. They fail harmlessly after the first query. */
	sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	if (sqlite3_open(":memory:", &query->db))
		return error_set(&query->error, -ENOMEM, "%s", sqlite3_errmsg(query->db));
	db = query->db;
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	/* Without DQS_DML, a mistyped "Column" is an error rather than a string. */
	if (sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL) ||
	    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
	    sqlite3_drop_modules(db, kept_modules) ||
	    sqlite3_exec(db, SORT_MEMORY "; PRAGMA query_only = 1", NULL, NULL, NULL) ||
	    sqlite3_set_authorizer(db, authorize, query))
		return error_set(&query->error, -EINVAL, "cannot set up SQLite: %s",
				 sqlite3_errmsg(db));
	sqlite3_progress_handler(db, STEPS_PER_LOOK, on_progress, query);
	return register_functions(query);
}

static const char *after_prefix(const char *text, const char *prefix)
{
	return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static void offer_column(struct nearest *nearest, const char *name)
{
	struct strbuf quoted = {};

	add_sql_name(&quoted, name);
	nearest_offer(nearest, name, strbuf_text(&quoted));
	strbuf_free(&quoted);
}

/* "Customer.Name" may be a column of the table Customer, or a field behind the column Customer. */
static void advise_on_column(const struct query *query, const char *name, struct strbuf *out)
{
	const char *dot = strchr(name, '.');
	char *before = xasprintf("%.*s", dot ? (int)(dot - name) : 0, name);
	struct nearest nearest = { dot ? strrchr(name, '.') + 1 : name }, whole = { name };
	bool is_path = false;

	vec_for_each(relation, &query->relations) {
		is_path |= dot && relation_column(*relation, before) >= 0;
		vec_for_each(column, &(*relation)->columns) {
			offer_column(&nearest, column->name);
			if (dot && strchr(column->name, '.'))
				offer_column(&whole, column->name);
		}
	}
	if (is_path && !whole.count)
		strbuf_printf(out, "; to follow a reference, write field(this, '%s')", name);
	else
		add_nearest(
			out, whole.count ? &whole : &nearest,
			"; 'SELECT * FROM TABLE LIMIT 1' shows the columns, and text goes in single quotes");
	nearest_free(&nearest);
	free(before);
}

static void add_advice(const struct query *query, const char *message, struct strbuf *out)
{
	const char *column = after_prefix(message, "no such column: ");
	const char *near = after_prefix(message, "near \"");
	struct nearest nearest = { after_prefix(message, "no such function: ") };

	if (column)
		advise_on_column(query, column, out);
	if (near && sqlite3_keyword_check(near, strcspn(near, "\"")))
		strbuf_printf(out, "; if %.*s is a name here, put it in double quotes",
			      (int)strcspn(near, "\""), near);
	for (size_t i = 0; nearest.wanted && function_name(i); i++)
		nearest_offer(&nearest, function_name(i), function_name(i));
	add_nearest(out, &nearest, "");
}

static int refuse(struct query *query)
{
	return error_set(
		&query->error, -EUSAGE,
		"a query can only read the heap: it cannot write, attach a database or load an extension; -o saves the answer");
}

static int explain_failure(struct query *query)
{
	int code = sqlite3_errcode(query->db);
	struct strbuf text = {};

	if (query->failure)
		return query->failure;
	if (query->refused)
		return refuse(query);
	if (query->lacks_argument && !strcmp(sqlite3_errmsg(query->db), "no query solution"))
		return error_set(
			&query->error, -EUSAGE,
			"'%s' is a table function: give it an object, as in %s(0x7f3a5c001e28)",
			query->lacks_argument, query->lacks_argument);
	if (code == SQLITE_INTERRUPT)
		return error_set(&query->error, -EINTR, "interrupted");
	strbuf_puts(&text, sqlite3_errmsg(query->db));
	add_advice(query, sqlite3_errmsg(query->db), &text);
	if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
		strbuf_puts(&text, "; a large sort needs room in TMPDIR");
	error_format(&query->error, "%s", strbuf_text(&text));
	strbuf_free(&text);
	return code == SQLITE_ERROR ? -EUSAGE : -EIO;
}

/* SQLite would take two names that differ in letter case for one table, but types may so differ. */
static int check_spelling(struct query *query, const struct table_names *names, const char *name)
{
	vec_for_each(other, names)
		if (!strcasecmp(other->name, name) && strcmp(other->name, name) != 0)
			return error_set(
				&query->error, -EUSAGE,
				"'%s' and '%s' differ only in letter case; spell the table one way",
				name, other->name);
	return 0;
}

/* The table that the last attempt lacked, unless it has been made already. */
static const char *missing_table(struct query *query)
{
	const char *name = after_prefix(sqlite3_errmsg(query->db), "no such table: ");

	vec_for_each(relation, &query->relations)
		if (name && !strcasecmp((*relation)->name, name))
			return NULL;
	return name && !query->refused ? arena_strdup(&query->arena, name) : NULL;
}

/* A heap has thousands of types, so a table is created only when SQLite reports it missing. */
static int compile(struct query *query, const char *sql, const struct table_names *names,
		   sqlite3_stmt **statement)
{
	const char *rest;

	while (sqlite3_prepare_v2(query->db, sql, -1, statement, &rest)) {
		const char *name = missing_table(query);
		int ret;

		if (!name)
			return explain_failure(query);
		ret = check_spelling(query, names, name) ?:
			      open_relation(query, name) ?:
				      relation_register(vec_last(&query->relations));
		if (ret)
			return ret;
	}
	if (!*statement || has_statement(rest))
		return error_set(&query->error, -EUSAGE, "give exactly one statement");
	return sqlite3_stmt_readonly(*statement) ? 0 : refuse(query);
}

int query_prepare(struct query *query, const char *sql, sqlite3_stmt **statement)
{
	struct table_names names = {};
	struct strbuf quoted = {};
	int ret;

	*statement = NULL;
	if (has_statement(sql) && !begins_query(sql))
		return error_set(
			&query->error, -EUSAGE,
			"a query can only read the heap, so it begins with SELECT or WITH");
	find_table_names(sql, &names);
	add_with_quoted_tables(&quoted, sql, &names);
	ret = open_database(query) ?: compile(query, strbuf_text(&quoted), &names, statement);
	table_names_free(&names);
	strbuf_free(&quoted);
	return ret;
}

int query_step(struct query *query, sqlite3_stmt *statement)
{
	int status = sqlite3_step(statement);

	return status == SQLITE_ROW ? 1 : status == SQLITE_DONE ? 0 : explain_failure(query);
}
