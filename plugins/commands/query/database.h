/* A database in memory that has no data of its own, and can only be read. */
#ifndef QUERY_DATABASE_H
#define QUERY_DATABASE_H

#include "inspector/cli/words.h"
#include "plugins/commands/query/relation.h"

void query_init(struct query *query, struct request *request, struct doc *doc);
/* After its statement has been finalized. */
void query_deinit(struct query *query);

/* Make the relation that a statement means by @name. */
int open_relation(struct query *query, const char *name);

/* Compile @sql, with the relations that it names. The caller finalizes *@statement. */
int query_prepare(struct query *query, const char *sql, sqlite3_stmt **statement);
/* 1 for a row, and 0 at the end. */
int query_step(struct query *query, sqlite3_stmt *statement);

extern const struct language_ops sql_language;

#endif
