#include "plugins/commands/browse/screen.h"

#include <curses.h>

#include "inspector/base/fit.h"
#include "plugins/commands/browse/terminal.h"

#define LINES_ABOVE 2
#define LINES_BELOW 2
#define COLUMN_GAP  2
/* If the last column would get less than this, addresses are left to the line about the cursor. */
#define GOOD_LAST_WIDTH 50
#define LEAST_WIDTH	8

#define KEYS "Enter open  Left back  Space expand  / search  s sort  ? all keys  q quit"

const char *const start_names[NR_STARTS] = { "Findings", "Owners", "Types", "Dominators",
					     "Threads" };

int screen_height(void)
{
	return MAX(LINES - LINES_ABOVE - LINES_BELOW, 1);
}

static int width_of(const char *text)
{
	return text_width(text, strlen(text));
}

static void put(int y, int x, enum pen pen, const char *text)
{
	terminal_put(y, x, COLS, pen, text, strlen(text));
}

/* If the text is shortened, it is kept distinct from its neighbour @other, which may be NULL. */
static void put_fitted(int y, int x, int width, enum pen pen, const char *text, const char *other)
{
	struct strbuf fitted = {};

	width = MIN(width, COLS - x);
	if (width <= 0)
		return;
	if (other)
		add_fitted_apart(&fitted, text, other, width);
	else
		add_fitted(&fitted, text, width);
	terminal_put(y, x, width, pen, strbuf_text(&fitted), fitted.len);
	strbuf_free(&fitted);
}

static void put_raw(int y, int x, int width, enum pen pen, const char *text)
{
	struct strbuf clean = {};

	strbuf_add_clean(&clean, text, true);
	put_fitted(y, x, width, pen, strbuf_text(&clean), NULL);
	strbuf_free(&clean);
}

/* A title has room for the mark of the sort. */
static int natural_width(const struct grid_column *column)
{
	return MAX((int)column->width, width_of(column->title) + !column->numeric);
}

static int total_width(const struct grid *grid, const int *widths)
{
	int total = 0;

	for (size_t i = 0; i < grid->columns.len; i++)
		total += widths[i] ? widths[i] + COLUMN_GAP : 0;
	return total - COLUMN_GAP;
}

/*
 * Share @room among the columns; one that is left out gets 0. Columns without values go first, then
 * an address, and then the widest texts are cut.
 */
static int *share_width(const struct grid *grid, u32 first, int room)
{
	const struct grid_column *columns = grid->columns.items;
	size_t count = grid->columns.len, last = count - 1;
	int *widths = xcalloc(count, sizeof(*widths));

	if (!count)
		return widths;
	for (size_t i = MIN(first, last); i < count; i++)
		widths[i] = MIN(natural_width(&columns[i]), MAX(room, 1));
	if (grid->is_tree)
		widths[last] = MAX(widths[last], GOOD_LAST_WIDTH);
	for (size_t i = 0; i < last && total_width(grid, widths) > room && !grid->is_plain; i++)
		if (!columns[i].has_values)
			widths[i] = 0;
	for (size_t i = 0; i < last && !grid->is_plain; i++)
		if (columns[i].is_address &&
		    total_width(grid, widths) - MAX(widths[last] - GOOD_LAST_WIDTH, 0) > room)
			widths[i] = 0;
	for (int excess = total_width(grid, widths) - room; excess > 0; excess--) {
		int *widest = NULL;

		for (size_t i = 0; i < count; i++)
			if (!columns[i].numeric && !columns[i].is_address &&
			    widths[i] > (widest		  ? *widest
					 : grid->is_plain ? 3 * LEAST_WIDTH
							  : LEAST_WIDTH))
				widest = &widths[i];
		if (!widest)
			break;
		--*widest;
	}
	if (!columns[last].numeric)
		widths[last] += MAX(room - total_width(grid, widths), 0);
	return widths;
}

/* Whether a row is open or closed; nothing if it has nothing to show. */
static const char *mark_of(const struct row *row)
{
	const struct subject *subject = &row->subject;

	if (row->children.len)
		return row->open ? "-" : "+";
	if (row->kind != ROW_DATA || row->answer || subject->is_leaf)
		return " ";
	return subject->address || subject->root || subject->owner || subject->type ? "+" : " ";
}

static void draw_title(int y, int x, int width, const struct grid *grid, size_t index)
{
	const struct grid_column *column = &grid->columns.items[index];
	bool sorts = grid->sorted_by == (int)index;
	int start = column->numeric ? x + MAX(width - width_of(column->title), 0) : x;

	put_fitted(y, start, width, sorts ? PEN_STRONG : PEN_FAINT, column->title, NULL);
	if (sorts)
		put(y, start + MIN(width_of(column->title), width), PEN_STRONG,
		    grid->reversed == column->numeric ? "^" : "v");
}

static void draw_cells(int y, const struct page *page, const struct line *line, enum pen pen,
		       bool as_header)
{
	const struct row *row = line->row, *above = line > page->lines.items ? line[-1].row : row;
	const struct grid *grid = row->grid;
	int x = GUTTER + line->indent, *widths = share_width(grid, page->first_column, COLS - x);

	for (size_t i = 0; i < grid->columns.len && x < COLS; i++) {
		bool has_neighbour = above != row && above->kind == ROW_DATA && above->grid == grid;
		int width = widths[i], skip = 0;

		if (!width)
			continue;
		if (as_header) {
			draw_title(y, x, width, grid, i);
		} else {
			if (grid->is_tree && i + 1 == grid->columns.len) {
				skip = MIN((int)line->tree_indent, width / 2) + 2;
				put(y, x + skip - 2, pen, mark_of(row));
			} else if (grid->columns.items[i].numeric) {
				skip = MAX(width - width_of(row->cells[i].text), 0);
			}
			put_fitted(y, x + skip, width - skip, pen, row->cells[i].text,
				   has_neighbour ? above->cells[i].text : NULL);
		}
		x += width + COLUMN_GAP;
	}
	free(widths);
}

static enum pen pen_of(enum doc_style style)
{
	if (style == DOC_STRONG || style == DOC_STRONG_LINE)
		return PEN_STRONG;
	if (style == DOC_FAINT || style == DOC_FAINT_LINE)
		return PEN_FAINT;
	return style == DOC_COMMAND ? PEN_ACCENT : PEN_PLAIN;
}

static void draw_line(int y, const struct page *page, const struct line *line)
{
	const struct row *row = line->row;
	bool selected = line == &page->lines.items[page->cursor];
	enum pen pen = selected ? PEN_SELECTED : pen_of(row->style);
	int x = GUTTER + line->indent;

	if (selected) {
		terminal_fill(y, pen);
		put(y, 0, pen, ">");
	}
	if (!(row->grid && row->grid->is_tree) && !line->start)
		put(y, x - 2, selected ? pen : PEN_ACCENT, mark_of(row));
	if (row->grid)
		draw_cells(y, page, line, pen, row->kind == ROW_HEADER);
	else if (row->kind == ROW_PROSE)
		terminal_put(y, x, COLS, pen, row->text + line->start, line->size);
	else
		put_fitted(y, x + line->tree_indent, COLS, pen, row->text, NULL);
}

/* The header of the table that the first line on the screen is in, if that has scrolled away. */
static const struct line *hidden_header(const struct page *page)
{
	const struct line *line = &page->lines.items[page->scroll];
	const struct row *row = line->row;

	while (row->parent->grid)
		row = row->parent;
	while (row->kind == ROW_DATA && line-- > page->lines.items)
		if (line->row->kind == ROW_HEADER)
			return line->row->grid == row->grid ? line : NULL;
	return NULL;
}

/* A line is kept above the cursor, for such a header. */
static void draw_page(struct page *page)
{
	size_t height = screen_height(), margin = MIN(page->cursor, height > 2);
	const struct line *header;

	if (!page->lines.len)
		return;
	page->scroll = MIN(page->scroll, page->lines.len - MIN(page->lines.len, height));
	page->scroll = MIN(page->scroll, page->cursor - margin);
	if (page->cursor >= page->scroll + height)
		page->scroll = page->cursor + 1 - height;
	header = margin ? hidden_header(page) : NULL;
	for (size_t i = 0; i < height && page->scroll + i < page->lines.len; i++)
		draw_line(LINES_ABOVE + i, page,
			  header && !i ? header : &page->lines.items[page->scroll + i]);
}

static void draw_starts(const struct screen *screen)
{
	const char *notice = screen->partial	    ? "PARTIAL (w)"
			     : screen->has_warnings ? "warnings (w)"
						    : "";
	int x = 0, end = COLS - width_of(notice) - 1;
	char text[32];

	terminal_fill(0, PEN_BAR);
	for (enum start start = 0; start < NR_STARTS; start++) {
		bool current = start == screen->start;

		snprintf(text, sizeof(text), current ? "[%u %s]" : " %u %s ", start + 1,
			 start_names[start]);
		put(0, x, current ? PEN_STRONG : PEN_BAR, text);
		x += width_of(text);
	}
	put_raw(0, x + 1, end - x - 2, PEN_BAR, screen->target);
	put(0, MAX(end, 0), screen->partial ? PEN_WARNING : PEN_BAR, notice);
}

/* The titles of the pages that lead here; the earliest are left out if they do not fit. */
static void draw_way(const struct page *page)
{
	char *way = xstrdup(page->title);

	for (page = page->below; page; page = page->below) {
		bool fits = width_of(page->title) + width_of(way) + 9 < COLS;
		char *longer = xasprintf("%s > %s", fits ? page->title : "...", way);

		free(way);
		way = longer;
		if (!fits)
			break;
	}
	put_fitted(1, 1, COLS, PEN_STRONG, way, NULL);
	free(way);
}

/* The status line. Without details about the row, it repeats the row's text, which may be cut. */
static void draw_details(struct screen *screen)
{
	const struct page *page = screen->page;
	const struct row *row = page_row(page);
	const char *text = strbuf_text(&screen->details);
	int y = LINES - LINES_BELOW;
	char place[48];

	terminal_fill(y, PEN_BAR);
	if (!row)
		return;
	snprintf(place, sizeof(place), "%zu/%zu", page->cursor + 1, page->lines.len);
	if (!*text && row->kind == ROW_DATA && row->grid->columns.len)
		text = row->cells[row->grid->columns.len - 1].text;
	else if (!*text && row->kind == ROW_LINE)
		text = row->text + strspn(row->text, " ");
	put_raw(y, 1, COLS - width_of(place) - 4, PEN_BAR, text);
	put(y, MAX(COLS - width_of(place) - 1, 0), PEN_BAR, place);
}

/* A long message takes the lines above it too, but a prompt shows only its end. */
static void draw_message(struct screen *screen)
{
	struct strbuf clean = {};
	int width = MAX(COLS - 1, 2), y = LINES - 1;
	const char *rest;

	strbuf_add_clean(&clean, strbuf_text(&screen->message), true);
	rest = strbuf_text(&clean);
	while (screen->is_prompt && width_of(rest) > width)
		rest += text_prefix(rest, strlen(rest), MAX(width / 2, 2));
	for (y -= MIN((width_of(rest) - 1) / width, screen_height()); y < LINES; y++) {
		size_t size = text_prefix(rest, strlen(rest), width);

		terminal_fill(y, PEN_PLAIN);
		terminal_put(y, 0, width, screen->is_prompt ? PEN_PLAIN : PEN_STRONG, rest, size);
		rest += size;
	}
	strbuf_free(&clean);
}

void screen_draw(struct screen *screen)
{
	erase();
	draw_starts(screen);
	draw_way(screen->page);
	draw_page(screen->page);
	draw_details(screen);
	if (screen->message.len)
		draw_message(screen);
	else
		put(LINES - 1, 1, PEN_FAINT, KEYS);
	curs_set(screen->is_prompt);
	refresh();
}

void screen_busy(const char *text)
{
	terminal_fill(LINES - 1, PEN_PLAIN);
	put(LINES - 1, 0, PEN_PLAIN, text);
	refresh();
}
