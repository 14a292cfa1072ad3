/*
 * A table gives a computed result columns, and a cursor reads its rows. It knows nothing of how
 * they are shown.
 *
 * To add one: compute the result in a lower layer. Write its columns, read_row() and a function
 * that returns the table in one of the files here.
 */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "inspector/base/text.h"
#include "inspector/table/value.h"

#define TABLE_MAX_COLUMNS 12

struct table_row {
	u32 depth; /* in a tree */
	struct doc_value cells[TABLE_MAX_COLUMNS];
	struct strbuf texts[2]; /* room for the cells' text; empty when read_row() is called */
};

/* Give one value for each column. */
#define row_set(row, ...)                                         \
	memcpy((row)->cells, (struct doc_value[]){ __VA_ARGS__ }, \
	       sizeof((struct doc_value[]){ __VA_ARGS__ }))

/* Rows nest by their depth. A row is at most one deeper than the row before it. */
#define TABLE_TREE 0x1u
/* People need no column titles. */
#define TABLE_BARE 0x2u

struct table;

struct table_ops {
	const char *name; /* its key in JSON */
	const struct doc_column *columns;
	size_t nr_columns;
	/* Rows may be read in any order, but not from a parallel loop. */
	void (*read_row)(const struct table *table, u64 index, struct table_row *row);
	u32 flags;
};

#define TABLE_COLUMNS(columns) columns, ARRAY_SIZE(columns)

/* A table owns nothing, and is valid as long as its @source. */
struct table {
	const struct table_ops *ops;
	struct heap *heap;
	const void *source; /* the result that it shows */
	u64 nr_rows;
	u64 omitted;	    /* rows after those, which were counted but not computed */
	u64 max_characters; /* of a string from the heap in one cell */
};

struct table_cursor {
	const struct table *table;
	u64 next, end;
	struct table_row row;
};

/* Read at most @limit rows, after skipping @offset. */
void table_cursor_init(struct table_cursor *cursor, const struct table *table, u64 offset,
		       u64 limit);
void table_cursor_deinit(struct table_cursor *cursor);
/* The next row, which lasts until the next call; or NULL at the end. */
const struct table_row *table_next(struct table_cursor *cursor);

#endif
