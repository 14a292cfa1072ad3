/*
 * A command fills a document; a writer turns it into text, JSON or another form as it comes, so
 * long listings stream. Everything has a @key, its name in JSON, and a @label or @title for people.
 * Where the key is NULL, JSON leaves the thing out; where the label is, text does.
 * Strings are used at once and not kept, and may hold any bytes: the writers escape them.
 */
#ifndef DOC_DOC_H
#define DOC_DOC_H

#include <stdio.h>

#include "inspector/base/error.h"
#include "inspector/base/registry.h"
#include "inspector/base/text.h"
#include "inspector/base/warnings.h"
#include "inspector/table/value.h"

/* Of the JSON documents. Raise it when a key changes its meaning, and keep reading the older. */
#define DOC_FORMAT_VERSION 1

enum doc_block_kind {
	DOC_SECTION, /* fields and blocks; without a key, JSON puts them in the enclosing section */
	DOC_LIST,    /* of sections, or of fields, whose keys JSON ignores */
	DOC_TABLE,   /* of rows; in JSON, an array of objects */
	DOC_TREE,    /* a table whose rows nest, in JSON under "children" */
};

/* Only in JSON. */
#define DOC_FOR_PROGRAMS 0x1u
/* Not in JSON. */
#define DOC_FOR_PEOPLE 0x2u
/* Not in text: data for a page's charts, which JSON gets too unless it is for people only. */
#define DOC_NOT_IN_TEXT 0x4u
/* A table that text shows without its column titles. */
#define DOC_BARE 0x8u
/* A table whose rows are arrays in JSON, since the keys of its columns may repeat. */
#define DOC_ROWS_ARE_ARRAYS 0x10u

struct doc_block {
	enum doc_block_kind kind;
	const char *key, *title;
	u32 flags;
	const struct doc_column *columns; /* these must last until the block is closed */
	size_t nr_columns;
};

enum doc_style {
	DOC_PLAIN,
	DOC_STRONG,  /* a verdict */
	DOC_FAINT,   /* an aside */
	DOC_COMMAND, /* something to type */
	/* A line of a listing, such as a frame. It is not wrapped, and its spaces count. */
	DOC_LINE,
	DOC_STRONG_LINE,
	DOC_FAINT_LINE,
};

#define DOC_MAX_DEPTH 16

struct doc {
	const struct writer_ops *writer;
	void *private; /* the writer's */
	FILE *out;
	const char *command, *subject; /* such as "report" and the dump's name */
	u64 limit;		       /* from --limit, or 0 */
	bool incomplete;	       /* for a command that knows so by itself */
	struct warnings warnings;

	/* The rest belongs to doc.c. */
	bool begun;
	u32 depth, hidden_from;
	u64 nr_tables; /* that the writer has not hidden */
	struct doc_block open[DOC_MAX_DEPTH];
};

void doc_open(struct doc *doc, const struct doc_block *block);
void doc_close(struct doc *doc);

#define doc_section(doc, key, title) doc_open(doc, &(struct doc_block){ DOC_SECTION, key, title })
#define doc_list(doc, key, title)    doc_open(doc, &(struct doc_block){ DOC_LIST, key, title })
/* @columns is an array. Text puts the columns in this order, so names go last. */
#define doc_table(doc, key, title, columns) \
	doc_open(doc, &(struct doc_block){ DOC_TABLE, key, title, 0, columns, ARRAY_SIZE(columns) })

void doc_field(struct doc *doc, const char *key, const char *label, struct doc_value value);

/* One value for each column. In a tree, a row is at most one deeper than the row before it. */
void doc_add_row(struct doc *doc, u32 depth, const struct doc_value *values);
#define doc_row(doc, ...) doc_add_row(doc, 0, (struct doc_value[]){ __VA_ARGS__ })

/* A line for people. */
void doc_say(struct doc *doc, enum doc_style style, const char *fmt, ...) __printf(3, 4);

/* How many rows to give: --limit if set; else @for_people in text, all in JSON, and many on a page. */
u64 doc_limit(const struct doc *doc, u64 for_people);
/* After a table: say that @count rows were left out, if any were. It may be DOC_UNCOUNTED. */
#define DOC_UNCOUNTED UINT64_MAX
void doc_omitted(struct doc *doc, u64 count);

#define doc_warn(doc, ...) warnings_add(&(doc)->warnings, __VA_ARGS__)

static inline bool doc_has_rows(const struct doc_block *block)
{
	return block->kind == DOC_TABLE || block->kind == DOC_TREE;
}

/* True once there is no point in more rows: they cannot be written, or the user asked to stop. */
bool doc_stopped(const struct doc *doc);

/* Close what is open, and write the ending. */
void doc_finish(struct doc *doc, bool complete);

/* Append @value as people read it. Text is not yet escaped. */
void doc_format(struct strbuf *out, struct doc_value value);

/*
 * To add an output form: write these in a file under formats/, and REGISTER_WRITER() the table.
 * A writer sees only the blocks that its @hides does not match. The innermost is doc_current().
 */
struct writer_ops {
	const char *name;
	const char *extension; /* that picks it with -o */
	u32 hides;	       /* flags of blocks that it does not want */
	bool all_rows;	       /* by default */
	u64 most_rows;	       /* it gets so many by default, and never more; or 0 */
	const char *only_for;  /* the one command that it can write, or NULL */
	bool one_table;	       /* it can write only an answer that has exactly one table */

	void (*begin)(struct doc *doc);
	void (*open)(struct doc *doc, const struct doc_block *block);
	void (*close)(struct doc *doc, const struct doc_block *block);
	void (*field)(struct doc *doc, const char *key, const char *label, struct doc_value value);
	void (*row)(struct doc *doc, u32 depth, const struct doc_value *values);
	void (*say)(struct doc *doc, enum doc_style style, const char *text);
	/* Optional: takes the place of the sentence that doc_omitted() says. */
	void (*omitted)(struct doc *doc, u64 count);
	/* Also frees doc->private. */
	void (*end)(struct doc *doc, bool complete);
};

DECLARE_REGISTRY(writer_ops);
#define REGISTER_WRITER(ops) REGISTER(writer_ops, ops)

/*
 * For a writer: the value of the column @key in a row of the open table; null if it has none. A NULL
 * @key finds the column with neither key nor title, which only such a writer shows.
 */
struct doc_value doc_cell(const struct doc *doc, const struct doc_value *values, const char *key);
/* Whether the innermost open block has @key. */
bool doc_within(const struct doc *doc, const char *key);

/* The innermost open block, or NULL. While a block opens or closes, that is the one around it. */
static inline const struct doc_block *doc_current(const struct doc *doc)
{
	return doc->depth ? &doc->open[doc->depth - 1] : NULL;
}

#endif
