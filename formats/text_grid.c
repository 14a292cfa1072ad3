#include "formats/text_grid.h"

#include "inspector/base/fit.h"
#include "inspector/base/strmap.h"

/* In a pipe, one long name should not push the other rows' columns off the screen. */
#define MAX_COLUMN_WIDTH    60
#define MAX_TREE_INDENT	    80
#define LEAST_WRAPPED_WIDTH 20
#define TREE_STEP	    2
/*
 * A text column is never cut below LEAST_WIDTH. Below READABLE_WIDTH, optional columns are hidden.
 */
#define LEAST_WIDTH    10
#define READABLE_WIDTH 44

void grid_add(struct grid *grid, const char *text, u32 depth)
{
	struct grid_column *column = &grid->columns.items[grid->cells.len % grid->columns.len];
	struct grid_cell cell = { grid->text.len, .depth = depth };
	size_t characters = strbuf_add_clean(&grid->text, text, true);
	size_t size = grid->text.len - cell.start;
	u32 width;

	cell.width = characters == size ? size : text_width(grid_text(grid, &cell), size);
	vec_push(&grid->text, '\0');
	vec_push(&grid->cells, cell);
	grid->deepest = MAX(grid->deepest, depth);
	grid->tree_step = TREE_STEP;
	grid->max_indent = MAX_TREE_INDENT;
	width = grid_indent(grid, &cell) + cell.width;
	column->longest = MAX(column->longest, width);
	if (width <= MAX_COLUMN_WIDTH)
		column->width = MAX(column->width, width);
}

static u32 capped(const struct grid_column *column, u32 cap)
{
	return column->has_text ? MIN(column->longest, cap) : column->longest;
}

static u64 row_width(const struct grid *grid, u32 cap)
{
	u64 width = 0;

	vec_for_each(column, &grid->columns)
		if (!column->hidden)
			width += capped(column, cap) + (width ? COLUMN_GAP : 0);
	return width;
}

/* The most that each column of text can have. */
static u32 find_cap(const struct grid *grid, u32 room)
{
	u32 cap = room;

	while (cap && row_width(grid, cap) > room)
		cap--;
	return cap;
}

/* A deep tree is indented less, so that its names keep most of the column. */
static void fit_tree(struct grid *grid)
{
	u32 width = vec_last(&grid->columns).width;

	if (vec_last(&grid->columns).longest <= width)
		return;
	grid->tree_step = grid->deepest * TREE_STEP > width / 4 ? 1 : TREE_STEP;
	grid->max_indent = width / 2;
}

struct shortening {
	struct grid *grid;
	struct strbuf whole; /* the grid's text as it was */
	struct strbuf fitted;
	size_t *starts;	    /* of the cells in that */
	struct strmap seen; /* the texts of a column, each to 1 + the first cell that has it */
};

static const char *whole_text(const struct shortening *s, size_t index)
{
	return s->whole.items + s->starts[index];
}

static bool fit_text(struct strbuf *out, const char *text, const char *other, u32 width)
{
	out->len = 0;
	return other ? add_fitted_apart(out, text, other, width) : add_fitted(out, text, width);
}

/* Whether it is a summary of a string, an array or fields. */
static bool has_values(const char *text)
{
	return *text == '"' || strstr(text, ": \"") || strstr(text, " = ");
}

/*
 * Shorten a cell so that it still differs from @other, which may be NULL. The last cell of a row
 * wraps instead of losing its middle, unless it is in a tree or shows values from the heap.
 */
static const char *shorten(struct shortening *s, size_t index, const char *other)
{
	struct grid *grid = s->grid;
	struct grid_cell *cell = &grid->cells.items[index];
	size_t column = index % grid->columns.len;
	u32 width = grid->columns.items[column].width - grid_indent(grid, cell);
	const char *text = whole_text(s, index);

	if (!fit_text(&s->fitted, text, other, width) && column == grid->columns.len - 1 &&
	    !grid->deepest && width >= LEAST_WRAPPED_WIDTH && !has_values(text))
		fit_text(&s->fitted, text, other, 2 * width);
	cell->start = grid->text.len;
	cell->width = text_width(strbuf_text(&s->fitted), s->fitted.len);
	strbuf_add(&grid->text, strbuf_text(&s->fitted), s->fitted.len + 1);
	return strbuf_text(&s->fitted);
}

/* Two names that come out alike are shortened again, around the word in which they differ. */
static void shorten_column(struct shortening *s, size_t column)
{
	for (size_t i = column; i < s->grid->cells.len; i += s->grid->columns.len) {
		struct strmap_entry *known = strmap_add(&s->seen, shorten(s, i, NULL));
		size_t first = known->value - 1;

		if (!known->value) {
			known->value = i + 1;
		} else if (strcmp(whole_text(s, first), whole_text(s, i)) != 0) {
			shorten(s, first, whole_text(s, i));
			shorten(s, i, whole_text(s, first));
		}
	}
	strmap_free(&s->seen);
	s->seen = (struct strmap){};
}

static void shorten_cells(struct grid *grid)
{
	struct shortening s = { grid, .starts = xcalloc(grid->cells.len, sizeof(size_t)) };

	strbuf_add(&s.whole, grid->text.items, grid->text.len);
	for (size_t i = 0; i < grid->cells.len; i++)
		s.starts[i] = grid->cells.items[i].start;
	vec_for_each(column, &grid->columns)
		if (column->longest > column->width)
			shorten_column(&s, column - grid->columns.items);
	strbuf_free(&s.whole);
	strbuf_free(&s.fitted);
	free(s.starts);
}

bool grid_fit(struct grid *grid, u32 room)
{
	u32 cap = find_cap(grid, room);

	if (cap < READABLE_WIDTH && row_width(grid, UINT32_MAX) > room) {
		vec_for_each(column, &grid->columns)
			column->hidden = column->optional;
		cap = find_cap(grid, room);
	}
	if (cap < LEAST_WIDTH)
		return false;
	vec_for_each(column, &grid->columns)
		column->width = capped(column, cap);
	fit_tree(grid);
	shorten_cells(grid);
	return true;
}

void grid_clear(struct grid *grid)
{
	grid->cells.len = grid->text.len = grid->deepest = 0;
}

void grid_free(struct grid *grid)
{
	vec_free(&grid->columns);
	vec_free(&grid->cells);
	strbuf_free(&grid->text);
}
