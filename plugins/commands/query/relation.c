/* The one module of virtual tables, through which SQLite calls every relation. */
#include "plugins/commands/query/relation.h"

#include <ctype.h>
#include <strings.h>

#include "inspector/graph/index.h"
#include "plugins/commands/query/tokens.h"

/* SQLite converts no value that is compared with a BLOB column, and ADDRESS counts as a number. */
static const char *const declarations[] = {
	[COLUMN_ANY] = "BLOB",
	[COLUMN_NUMBER] = "NUMERIC",
	[COLUMN_TEXT] = "TEXT",
	[COLUMN_ADDRESS] = "ADDRESS",
};

int query_heap(struct query *query)
{
	struct heap *heap;
	int ret = query->heap ? 0 : request_heap(query->request, &heap, &query->error);

	if (ret || query->heap)
		return ret;
	/* Each row may ask a question of its own. */
	heap_allow_indexes(heap);
	query->heap = heap;
	return 0;
}

void *relation_create(struct query *query, const struct relation_ops *ops, size_t size,
		      const char *name)
{
	struct relation *relation = xcalloc(1, size);

	relation->ops = ops;
	relation->query = query;
	relation->name = arena_strdup(&query->arena, name);
	vec_push(&query->relations, relation);
	return relation;
}

void relation_destroy(struct relation *relation)
{
	if (relation->ops->release)
		relation->ops->release(relation);
	vec_free(&relation->columns);
	strmap_free(&relation->names);
	free(relation);
}

static char *lower_case(const char *name)
{
	char *copy = xstrdup(name);

	for (char *c = copy; *c; c++)
		*c = isascii(*c) ? tolower(*c) : *c;
	return copy;
}

int relation_column(const struct relation *relation, const char *name)
{
	char *key = lower_case(name);
	const struct strmap_entry *found = strmap_find(&relation->names, key);

	free(key);
	return found ? (int)found->value - 1 : -1;
}

void relation_add_column(struct relation *relation, const char *name, enum column_kind kind,
			 bool hidden)
{
	char *key = lower_case(name);

	name = arena_strdup(&relation->query->arena, name);
	vec_push(&relation->columns, (struct relation_column){ name, kind, hidden });
	strmap_add(&relation->names, key)->value = relation->columns.len;
	free(key);
}

enum column_kind declared_kind(const char *declaration)
{
	for (enum column_kind kind = 0; declaration && kind < ARRAY_SIZE(declarations); kind++)
		if (!strcmp(declaration, declarations[kind]))
			return kind;
	return COLUMN_ANY;
}

int find_constraint(sqlite3_index_info *info, int column, int op)
{
	for (int i = 0; column >= 0 && i < info->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];

		if (constraint->usable && constraint->iColumn == column && constraint->op == op &&
		    !strcasecmp(sqlite3_vtab_collation(info, i), "BINARY"))
			return i;
	}
	return -1;
}

void take_constraint(sqlite3_index_info *info, int constraint, bool exact)
{
	int taken = 0;

	for (int i = 0; i < info->nConstraint; i++)
		taken = MAX(taken, info->aConstraintUsage[i].argvIndex);
	info->aConstraintUsage[constraint].argvIndex = taken + 1;
	info->aConstraintUsage[constraint].omit = exact;
}

int take_parameter(struct relation *relation, sqlite3_index_info *info, int column)
{
	int constraint = find_constraint(info, column, SQLITE_INDEX_CONSTRAINT_EQ);

	if (constraint < 0) {
		relation->query->lacks_argument = relation->name;
		return -EAGAIN;
	}
	take_constraint(info, constraint, true);
	return 0;
}

static int status_of(struct query *query, int ret)
{
	if (ret >= 0)
		return SQLITE_OK;
	query->failure = ret;
	return SQLITE_ERROR;
}

void give_result(struct query *query, sqlite3_context *context, int ret, struct doc_value value)
{
	if (status_of(query, ret))
		sqlite3_result_error(context, query->error.text, -1);
	else if (value.kind == DOC_NULL)
		sqlite3_result_null(context);
	else if (value.kind == DOC_TEXT)
		sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
	else if (value.kind == DOC_REAL || value.kind == DOC_SHARE)
		sqlite3_result_double(context, value.real);
	else
		sqlite3_result_int64(context, value.integer);
}

static int on_connect(sqlite3 *db, void *argument, int argc, const char *const *argv,
		      sqlite3_vtab **table, char **message)
{
	struct relation *relation = argument;
	struct strbuf sql = {};
	int status;

	vec_for_each(column, &relation->columns) {
		strbuf_puts(&sql, sql.len ? ", " : "CREATE TABLE x(");
		add_quoted_name(&sql, column->name);
		strbuf_printf(&sql, " %s%s", declarations[column->kind],
			      column->hidden ? " HIDDEN" : "");
	}
	strbuf_puts(&sql, ")");
	status = sqlite3_declare_vtab(db, strbuf_text(&sql));
	strbuf_free(&sql);
	*table = &relation->base;
	return status;
}

static int on_disconnect(sqlite3_vtab *table)
{
	return SQLITE_OK;
}

static int on_best_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
	struct relation *relation = container_of(table, struct relation, base);
	int ret = relation->ops->plan(relation, info);

	return ret == -EAGAIN ? SQLITE_CONSTRAINT : status_of(relation->query, ret);
}

static int on_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
	struct relation *relation = container_of(table, struct relation, base);
	struct pass *pass = xcalloc(1, relation->ops->pass_size);

	pass->relation = relation;
	*cursor = &pass->base;
	return SQLITE_OK;
}

static void stop_pass(struct pass *pass)
{
	const struct relation_ops *ops = pass->relation->ops;

	if (ops->stop)
		ops->stop(pass);
	memset(pass + 1, 0, ops->pass_size - sizeof(*pass));
}

static int on_close(sqlite3_vtab_cursor *cursor)
{
	struct pass *pass = container_of(cursor, struct pass, base);

	stop_pass(pass);
	free(pass);
	return SQLITE_OK;
}

static int on_next(sqlite3_vtab_cursor *cursor)
{
	struct pass *pass = container_of(cursor, struct pass, base);
	int ret = pass->relation->ops->next(pass);

	pass->ended = ret <= 0;
	return status_of(pass->relation->query, ret);
}

static int on_filter(sqlite3_vtab_cursor *cursor, int plan, const char *details, int argc,
		     sqlite3_value **argv)
{
	struct pass *pass = container_of(cursor, struct pass, base);
	int ret;

	stop_pass(pass);
	ret = pass->relation->ops->start(pass, plan, details, argv);
	return ret ? status_of(pass->relation->query, ret) : on_next(cursor);
}

static int on_eof(sqlite3_vtab_cursor *cursor)
{
	return container_of(cursor, struct pass, base)->ended;
}

static int on_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
	struct pass *pass = container_of(cursor, struct pass, base);
	struct doc_value value = {};
	int ret = pass->relation->ops->read(pass, column, &value);

	give_result(pass->relation->query, context, ret, value);
	return SQLITE_OK;
}

static int on_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
	*id = container_of(cursor, struct pass, base)->row_id;
	return SQLITE_OK;
}

/* Without xCreate, the module's name is that of its one table. */
static const sqlite3_module module = {
	.xConnect = on_connect,
	.xBestIndex = on_best_index,
	.xDisconnect = on_disconnect,
	.xOpen = on_open,
	.xClose = on_close,
	.xFilter = on_filter,
	.xNext = on_next,
	.xEof = on_eof,
	.xColumn = on_column,
	.xRowid = on_rowid,
};

int relation_register(struct relation *relation)
{
	struct query *query = relation->query;

	if (sqlite3_create_module(query->db, relation->name, &module, relation))
		return error_set(&query->error, -ENOMEM, "%s", sqlite3_errmsg(query->db));
	return 0;
}
