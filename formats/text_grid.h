/* Rows of text that are held back until the widths of their columns are known. For text.c. */
#ifndef FORMATS_TEXT_GRID_H
#define FORMATS_TEXT_GRID_H

#include "inspector/base/text.h"

struct grid_cell {
	size_t start; /* in the grid's text, where it ends with a NUL */
	u32 width;
	u32 depth; /* in a tree */
	bool is_command;
};

struct grid_column {
	u32 width;   /* on the screen */
	u32 longest; /* of its cells, with their indentation */
	bool numeric;
	bool has_text; /* and so it can be shortened */
	bool optional, hidden;
};

struct grid {
	VEC(struct grid_column) columns;
	VEC(struct grid_cell) cells; /* row by row */
	struct strbuf text;
	u32 deepest, tree_step, max_indent;
};

/* Add the next cell. @text may hold any bytes. */
void grid_add(struct grid *grid, const char *text, u32 depth);

/*
 * Set the columns' widths so that a row fits in @room terminal columns, and shorten the cells to
 * match. The last cell of a row may still need wrapping. False, with nothing shortened, if the
 * table has too many columns to fit.
 */
bool grid_fit(struct grid *grid, u32 room);

static inline const char *grid_text(const struct grid *grid, const struct grid_cell *cell)
{
	return grid->text.items + cell->start;
}

static inline u32 grid_indent(const struct grid *grid, const struct grid_cell *cell)
{
	return MIN(cell->depth * grid->tree_step, grid->max_indent);
}

/* Forget the rows, and keep the columns. */
void grid_clear(struct grid *grid);
void grid_free(struct grid *grid);

#define COLUMN_GAP 2

#endif
