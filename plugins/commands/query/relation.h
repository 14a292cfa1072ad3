/*
 * A relation is a table as SQL sees it: a virtual table whose rows are read from the dump on demand.
 * It is made when a statement first names it, and lasts as long as the query.
 *
 * To add one: if it shows a table of inspector/table, add a listing to listings.c. Otherwise write
 * these operations, and name the function that makes it in database.c.
 */
#ifndef QUERY_RELATION_H
#define QUERY_RELATION_H

#include <sqlite3.h>

#include "inspector/base/progress.h"
#include "inspector/cli/request.h"
#include "inspector/heap/reading.h"

struct query {
	struct request *request;
	struct doc *doc;   /* for warnings */
	struct heap *heap; /* NULL until query_heap() */
	sqlite3 *db;
	VEC(struct relation *) relations;
	struct reading reading; /* the value that was read last; its text is scratch for all */
	struct arena arena;

	/* SQLite passes on only that a callback failed, so the code and the cause are kept here. */
	int failure;
	struct error error;

	struct progress progress;
	const char *lacks_argument; /* the last table function for which a plan was rejected */
	bool refused;		    /* the statement tried something other than reading */
	bool sums;		    /* it calls sum() or retained_set() */
	bool ended;		    /* no more rows are wanted */
	struct strmap paths;	    /* of fields, to a struct path_use */
	struct strmap classes;	    /* names given to instanceof(), to a struct type_choice */
	bool knows_loaders;
	struct hashmap loaders, loader_of_type; /* from ids to the addresses of loaders */
};

/* These functions return a negative errno, with the cause in query->error. */
int query_heap(struct query *query);

enum column_kind {
	COLUMN_ANY, /* its values differ in kind from row to row */
	COLUMN_NUMBER,
	COLUMN_TEXT,
	COLUMN_ADDRESS,
};

struct relation_column {
	const char *name;
	enum column_kind kind;
	bool hidden; /* from "*" */
};

struct relation {
	sqlite3_vtab base;
	const struct relation_ops *ops;
	struct query *query;
	const char *name;
	VEC(struct relation_column) columns;
	struct strmap names; /* of the columns, in lower case, to 1 + the index */
};

/* One pass over a relation's rows. A relation's own struct begins with this, and starts zeroed. */
struct pass {
	sqlite3_vtab_cursor base;
	struct relation *relation;
	bool ended;
	u64 row_id; /* set by next(): the same for a row whichever plan finds it */
};

struct relation_ops {
	size_t pass_size;
	/* As SQLite's xBestIndex(), but with our errors. -EAGAIN rejects the given constraints. */
	int (*plan)(struct relation *relation, sqlite3_index_info *info);
	/* Go to the place before the first row. @arguments are those that plan() took. */
	int (*start)(struct pass *pass, int plan, const char *details, sqlite3_value **arguments);
	/* 1 for a row, 0 at the end. */
	int (*next)(struct pass *pass);
	/* Text must last until the next call. */
	int (*read)(struct pass *pass, u32 column, struct doc_value *value);
	/* Optional. These free the members that they added. A pass is stopped before each new start. */
	void (*stop)(struct pass *pass);
	void (*release)(struct relation *relation);
};

/* A zeroed struct of @size bytes that begins with a relation. The query owns it. */
void *relation_create(struct query *query, const struct relation_ops *ops, size_t size,
		      const char *name);
void relation_destroy(struct relation *relation);
/* The index of the column of that name in any letter case, or -1. */
int relation_column(const struct relation *relation, const char *name);
/* There must be none of that name yet. */
void relation_add_column(struct relation *relation, const char *name, enum column_kind kind,
			 bool hidden);
/* Make it known to query->db. */
int relation_register(struct relation *relation);
/* From the type with which a column was declared. */
enum column_kind declared_kind(const char *declaration);

/* For plan(): the usable constraint with @op on @column in the binary collation, or -1. */
int find_constraint(sqlite3_index_info *info, int column, int op);
/* Have its value passed as the next argument. With @exact, SQLite does not test the rows again. */
void take_constraint(sqlite3_index_info *info, int constraint, bool exact);
/* Take the argument of a table function, or reject a plan that lacks it. */
int take_parameter(struct relation *relation, sqlite3_index_info *info, int column);

/* Give SQLite @value, or else the failure @ret. */
void give_result(struct query *query, sqlite3_context *context, int ret, struct doc_value value);

/* Each makes the relation @name. */
int open_objects(struct query *query, const char *name);
int open_type(struct query *query, const char *name);
int open_refs(struct query *query, const char *name);
int open_entries(struct query *query, const char *name);
int open_listing(struct query *query, const char *name);
/* The name of listing @index, or NULL after the last. */
const char *listing_name(size_t index);
/* The same for all the tables that are no types. */
const char *builtin_name(size_t index);

#endif
