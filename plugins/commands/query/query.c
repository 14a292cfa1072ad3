#include <locale.h>

#include "plugins/commands/query/database.h"
#include "plugins/commands/query/values.h"

#define TEXT_ROWS 1000

struct results {
	struct query *query;
	sqlite3_stmt *statement;
	int nr_columns;
	struct doc_column *columns;
	enum column_kind *kinds;
	struct doc_value *cells;
	struct arena row; /* the text of blobs */
};

/*
 * Only a table's own column says that it holds addresses. Another integer is shown as one if an
 * object starts there, unless it may be a sum of sizes, which can come to an address by chance.
 */
static enum column_kind kind_of_result(const struct results *results, int column)
{
	const char *declaration = sqlite3_column_decltype(results->statement, column);
	const char *name = results->columns[column].key;

	if (!declaration && results->query->sums &&
	    (!strchr(name, '(') || strcasestr(name, "sum") || strcasestr(name, "retained_set")))
		return COLUMN_NUMBER;
	return declared_kind(declaration);
}

static void results_init(struct results *results, struct query *query, sqlite3_stmt *statement)
{
	int count = sqlite3_column_count(statement);

	*results = (struct results){ query,
				     statement,
				     count,
				     arena_alloc(&query->arena, count * sizeof(*results->columns)),
				     arena_alloc(&query->arena, count * sizeof(*results->kinds)),
				     arena_alloc(&query->arena, count * sizeof(*results->cells)) };
	for (int i = 0; i < count; i++) {
		const char *name =
			arena_strdup(&query->arena, sqlite3_column_name(statement, i) ?: "");

		results->columns[i] = (struct doc_column){ name, name };
		results->kinds[i] = kind_of_result(results, i);
	}
}

static struct doc_value integer_cell(const struct results *results, int column)
{
	s64 number = sqlite3_column_int64(results->statement, column);
	const struct heap *heap = results->query->heap;
	struct object object;

	if (results->kinds[column] == COLUMN_ADDRESS ||
	    (results->kinds[column] == COLUMN_ANY && heap && object_at(heap, number, &object)))
		return doc_address(number);
	return doc_integer(number);
}

static struct doc_value read_cell(struct results *results, int column)
{
	sqlite3_stmt *statement = results->statement;
	struct strbuf hex = {};
	const void *blob;

	switch (sqlite3_column_type(statement, column)) {
	case SQLITE_INTEGER:
		return integer_cell(results, column);
	case SQLITE_FLOAT:
		return doc_real(sqlite3_column_double(statement, column));
	case SQLITE_BLOB:
		blob = sqlite3_column_blob(statement, column);
		strbuf_add_hex(&hex, blob, blob ? sqlite3_column_bytes(statement, column) : 0);
		return doc_text(strbuf_keep(&hex, &results->row));
	default:
		return doc_text((const char *)sqlite3_column_text(statement, column));
	}
}

/* @ret is the result of the first query_step(). */
static int show_results(struct doc *doc, struct results *results, int ret)
{
	u64 limit = doc_limit(doc, TEXT_ROWS), count = 0;

	doc_open(doc, &(struct doc_block){ DOC_LIST, "columns", NULL, DOC_FOR_PROGRAMS });
	for (int i = 0; i < results->nr_columns; i++)
		doc_field(doc, NULL, NULL, doc_text(results->columns[i].key));
	doc_close(doc);
	doc_open(doc, &(struct doc_block){ DOC_TABLE, "rows", NULL, DOC_ROWS_ARE_ARRAYS,
					   results->columns, results->nr_columns });
	for (; ret > 0 && count < limit && !doc_stopped(doc); count++) {
		for (int i = 0; i < results->nr_columns; i++)
			results->cells[i] = read_cell(results, i);
		doc_add_row(doc, 0, results->cells);
		arena_free(&results->row);
		ret = query_step(results->query, results->statement);
	}
	doc_close(doc);
	/* To count the rest could take for ever. */
	if (ret > 0 && count == limit)
		doc_omitted(doc, DOC_UNCOUNTED);
	if (!ret && !count)
		doc_say(doc, DOC_FAINT, "No rows.");
	return MIN(ret, 0);
}

static int run_statement(struct query *query, sqlite3_stmt *statement)
{
	struct results results;
	int ret, ended;

	/* The line of progress ends with the first row, so that it does not cut into the answer. */
	progress_begin(&query->progress, "Running the query", 0);
	ret = query_step(query, statement);
	ended = progress_end(&query->progress, &query->error);
	query->progress.next_draw_ms = 0;
	if (ended || ret < 0)
		return ended ?: ret;
	results_init(&results, query, statement);
	ret = show_results(query->doc, &results, ret);
	warn_of_paths(query);
	return ret;
}

static int query_run(struct request *request, struct doc *doc, struct error *err)
{
	sqlite3_stmt *statement;
	struct target *target;
	struct query query;
	int ret = session_target(request->session, &target, err);

	if (ret)
		return ret;
	/* Unless a prompt has set the user's locale, this makes a pattern's '.' one character. */
	if (!strcmp(setlocale(LC_CTYPE, NULL), "C") &&
	    strcasestr(request->arguments.items[0], "regexp"))
		setlocale(LC_CTYPE, "C.UTF-8");
	query_init(&query, request, doc);
	ret = query_prepare(&query, request->arguments.items[0], &statement)
		      ?: run_statement(&query, statement);
	if (ret)
		error_format(err, "%s", query.error.text);
	query.ended = true;
	sqlite3_finalize(statement);
	query_deinit(&query);
	return ret;
}

static const struct command_ops query_command = {
	.name = "query",
	.summary = "Query the heap with SQL",
	.help = "Runs one SELECT in SQLite. Each type is a table, with the column 'this' for\n"
		"the address and a column for each field; FROM INSTANCEOF TYPE adds subclasses.\n"
		"\n"
		"    SELECT Tenant, count(*), sum(retained) FROM Webhook GROUP BY 1\n"
		"\n"
		"Other tables: objects, refs, types, retained_types, roots, holds, owners,\n"
		"loaders, threads, frames, entries(ADDRESS) and path(ADDRESS).\n"
		"Functions of an address: type, bytes, generation, live, retained, dominator,\n"
		"owner, loader, value, summary, entry_count, capacity, field(ADDRESS, 'a.b[0]'),\n"
		"ref(ADDRESS, 'a.b'), instanceof(ADDRESS, 'TYPE') and the aggregate retained_set.\n"
		"\n"
		"Garbage is included unless you say WHERE live. In the shell, type the statement\n"
		"as it is, without quotes around it.",
	.arguments = "SQL",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = query_run,
	.language = &sql_language,
};
REGISTER_COMMAND(query_command);
