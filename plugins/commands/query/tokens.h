/* What heapscope reads of a statement by itself: where it ends, and which tables it names. */
#ifndef QUERY_TOKENS_H
#define QUERY_TOKENS_H

#include "inspector/base/text.h"

/* Begins the name of a table that has the instances of subclasses too. */
#define INSTANCEOF "instanceof "

/*
 * The length of the statement that @text begins with in a line of the shell, or 0 if it begins
 * none. It ends with a semicolon, or before an option or a '|' that is outside parentheses.
 */
size_t statement_length(const char *text);

/* A name where SQL expects a table. */
struct table_name {
	const char *start, *end; /* in the statement */
	const char *own_start;	 /* after INSTANCEOF */
	char *name;		 /* without quotes */
	bool needs_quotes;
};

struct table_names VEC_OF(struct table_name);

/* A name may be empty at the end of @sql, as while it is being typed. */
void find_table_names(const char *sql, struct table_names *names);
void table_names_free(struct table_names *names);

/* Append @sql with quotes around the names that SQLite would misread: Order, java.util.HashMap. */
void add_with_quoted_tables(struct strbuf *out, const char *sql, const struct table_names *names);

/* Append @name in double quotes; or only if it needs them. */
void add_quoted_name(struct strbuf *out, const char *name);
void add_sql_name(struct strbuf *out, const char *name);

/* Where the name that ends at @cursor begins, with its opening quote. NULL within a string. */
const char *name_before(const char *sql, const char *cursor);

/* Whether @sql has more than spaces, comments and semicolons. */
bool has_statement(const char *sql);
/* Whether it begins with SELECT, or another word that a statement which reads may begin with. */
bool begins_query(const char *sql);

#endif
