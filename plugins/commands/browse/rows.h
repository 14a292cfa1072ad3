/* An answer as a tree of rows that can be opened, sorted and searched. All its text is safe to show. */
#ifndef BROWSE_ROWS_H
#define BROWSE_ROWS_H

#include "inspector/doc/doc.h"

enum view {
	VIEW_NONE,
	VIEW_FIELDS,
	VIEW_RAW_FIELDS,
	VIEW_REFERRERS,
	VIEW_PATH,
	VIEW_RETAINED,
	VIEW_INSTANCES,
	VIEW_OWNERS,
	VIEW_COMMAND,
};

/* What a row stands for, as its columns for programs tell. Each member may be 0 or NULL. */
struct subject {
	u64 address;
	u64 key; /* the address of an entry's key */
	const char *type, *owner;
	const char *root;    /* the name of one in the dominator tree */
	const char *command; /* that the row offers to run */
	u64 retained, bytes;
	bool is_leaf; /* it retains only itself */
};

/* A question whose answer can be shown, and asked again for more rows. */
struct question {
	enum view view;
	struct heap *heap; /* that has the address or the node; or NULL */
	u64 address;
	u32 node;	  /* for VIEW_RETAINED */
	const char *text; /* a type, or a command line */
	u64 limit;
};

struct cell {
	const char *text;
	struct doc_value value; /* to sort by, if it is a number */
};

struct grid_column {
	const char *title;
	u32 width; /* of its widest cell */
	bool numeric, is_address, has_values;
};

/* The columns of a table. */
struct grid {
	VEC(struct grid_column) columns;
	bool is_tree;
	bool is_incoming; /* its rows are referrers */
	bool is_plain;	  /* the user chose the columns, so none is left out */
	int sorted_by;	  /* a column, or -1 for the command's own order */
	bool reversed;
};

enum row_kind {
	ROW_BLANK,
	ROW_PROSE, /* it is wrapped */
	ROW_LINE,
	ROW_HEADER,
	ROW_DATA,
	ROW_MORE, /* stands for rows that were left out */
};

struct row_vec VEC_OF(struct row *);

struct row {
	enum row_kind kind;
	enum doc_style style;
	const char *text; /* unless it has a grid */
	u32 hang;	  /* the indent of its lines after the first */
	struct grid *grid;
	struct cell *cells;
	u32 number; /* in the command's own order */
	struct subject subject;

	struct row *parent;
	struct row_vec children;
	bool open;
	bool is_item;	       /* it is the title of one section in a list, such as a suspect */
	struct answer *answer; /* from which its children come, if that is not the one it is in */
};

struct answer {
	struct question question;
	VEC(struct grid *) grids;
	struct warnings warnings;
	bool partial;
	struct arena arena;
};

/* Which parts of a document become rows. */
struct selection {
	const char *without_table; /* the key of one to leave out, or NULL */
	bool only_tables;
	bool brief;	     /* without the fields of an object's header */
	bool omits_siblings; /* the rows that a tree leaves out are those of its last row */
	bool with_folded;    /* what text leaves out, as the closed children of the row before */
	bool children_only;  /* of a tree: the rows at this depth */
	u32 depth;
	struct grid *grid; /* for a tree's rows to join, or NULL */
};

/* Set up @doc so that what a command adds becomes the children of @parent, which has an answer. */
void capture_begin(struct doc *doc, struct row *parent, struct selection selection);
void capture_end(struct doc *doc);

/* Give @row a new, empty answer in place of its children. */
void row_begin_answer(struct row *row, struct question question);
/* Move the children and the answer of @other to @row, in place of its own. */
void row_take_answer(struct row *row, struct row *other);
/* Free its children, and its answer. */
void row_clear(struct row *row);
/* @text may hold any bytes. The row lasts as long as @answer. */
struct row *row_add_text(struct row *parent, struct answer *answer, enum row_kind kind,
			 enum doc_style style, const char *text);

/* Put the rows of @grid, at any depth below @top, in the order that it names. */
void rows_sort(struct row *top, const struct grid *grid);
/*
 * The first row that has @text in any letter case, open or not, from @skip rows after @from on; or
 * NULL. It goes round at the end. @step is 1, or -1 to go backwards.
 */
struct row *rows_search(struct row *top, const struct row *from, const char *text, int skip,
			int step);

#endif
