/*
 * The text writer. Rows are held back until the widths of their columns are known, up to a point,
 * after which they stream. Neighbouring fields are aligned the same way, as a table of two columns.
 *
 * On a terminal no line is too wide: cells are shortened, and titles and the values of fields are
 * wrapped. Anywhere else only sentences are wrapped, and names stay whole.
 */
#include <unistd.h>

#include "formats/text_grid.h"
#include "inspector/base/fit.h"
#include "inspector/doc/doc.h"

#define MAX_HELD_CELLS	  8192
#define PROSE_WIDTH	  100
#define LEAST_PROSE_WIDTH 50

#define BOLD  "\033[1m"
#define FAINT "\033[2m"
#define CYAN  "\033[36m"

struct text_writer {
	bool colour, started, separated;
	bool has_sibling; /* a block has closed since the innermost one opened */
	u32 indent;
	u32 width; /* of the terminal, or 0 */

	struct grid grid;
	const struct doc_column *titles; /* of the table that the grid holds */
	bool holds_fields, holds_titles;
	struct strbuf line, scratch;
};

static void pad(struct strbuf *line, size_t count)
{
	vec_reserve(line, count + 1);
	memset(line->items + line->len, ' ', count);
	line->len += count;
}

static void put_line(struct doc *doc, const char *colour)
{
	struct text_writer *w = doc->private;

	while (w->line.len && vec_last(&w->line) == ' ')
		w->line.len--;
	if (colour && w->colour) {
		fputs(colour, doc->out);
		strbuf_puts(&w->line, "\033[m");
	}
	vec_push(&w->line, '\n');
	fwrite_unlocked(w->line.items, 1, w->line.len, doc->out);
	w->line.len = 0;
	w->started = true;
	w->separated = false;
}

static void separate(struct doc *doc)
{
	struct text_writer *w = doc->private;

	if (w->started && !w->separated)
		fputc('\n', doc->out);
	w->separated = true;
}

static const char *cleaned(struct text_writer *w, const char *text)
{
	w->scratch.len = 0;
	strbuf_add_clean(&w->scratch, text, true);
	return strbuf_text(&w->scratch);
}

/* However deep the sections, half of a terminal is left for their contents. */
static u32 indent_of(const struct text_writer *w)
{
	return w->width ? MIN(w->indent, w->width / 2) : w->indent;
}

static void put_text(struct doc *doc, const char *colour, const char *text)
{
	struct text_writer *w = doc->private;

	pad(&w->line, indent_of(w));
	add_fitted(&w->line, cleaned(w, text), w->width ? w->width - indent_of(w) : SIZE_MAX);
	put_line(doc, colour);
}

/* Append wrapped @text to the line, which is @start columns long. Further lines get that indent. */
static void put_wrapped(struct doc *doc, const char *colour, const char *text, size_t start,
			size_t end)
{
	struct text_writer *w = doc->private;
	size_t width = MAX(end - MIN(start, end), LEAST_PROSE_WIDTH);

	for (;;) {
		size_t length = text_line(text, width, w->width ? w->width - start : SIZE_MAX);

		strbuf_add(&w->line, text, length);
		put_line(doc, colour);
		text += length + (text[length] == ' ');
		if (!*text)
			return;
		pad(&w->line, start);
	}
}

/* A title may be a sentence. */
static void put_title(struct doc *doc, const char *text)
{
	struct text_writer *w = doc->private;

	pad(&w->line, indent_of(w));
	put_wrapped(doc, BOLD, cleaned(w, text), indent_of(w), w->width ?: SIZE_MAX);
}

/*
 * Wrap a shell command with a backslash at the end of each line, outside any quotes. Our own prompt
 * has no continuation lines, so its commands are left for the terminal to wrap.
 */
static void put_command(struct doc *doc, const char *colour, const char *text, size_t start)
{
	struct text_writer *w = doc->private;
	bool breaks = w->width && starts_with(text, "heapscope "), quoted = false;

	while (breaks && start + text_width(text, strlen(text)) > w->width) {
		size_t room = w->width - start - strlen("'\\");
		size_t length = text_line(text, room, room);

		/* A backslash stays with the quote that it escapes. */
		length -= length > 1 && text[length - 1] == '\\';
		for (size_t i = 0; i < length; i++) {
			if (text[i] == '\\' && !quoted)
				i++;
			else
				quoted ^= text[i] == '\'';
		}
		strbuf_add(&w->line, text, length);
		strbuf_puts(&w->line, quoted ? "'\\" : "\\");
		put_line(doc, colour);
		strbuf_puts(&w->line, quoted ? "'" : "");
		start = quoted;
		text += length;
	}
	strbuf_puts(&w->line, text);
	put_line(doc, colour);
}

/* A label, and beside it a value that is given whole. */
static void put_labelled(struct doc *doc, const char *label, u32 label_width,
			 const struct grid_cell *value)
{
	struct text_writer *w = doc->private;
	size_t start = indent_of(w);

	label_width = MIN(label_width, (w->width - start) / 2);
	pad(&w->line, start);
	add_fitted(&w->line, label, label_width);
	start += label_width + COLUMN_GAP;
	pad(&w->line, start - text_width(w->line.items, w->line.len));
	if (value->is_command)
		put_command(doc, NULL, grid_text(&w->grid, value), start);
	else
		put_wrapped(doc, NULL, grid_text(&w->grid, value), start, w->width);
}

/* A table with too many columns for the terminal has a line for each cell. */
static void put_records(struct doc *doc)
{
	struct text_writer *w = doc->private;
	const struct grid *grid = &w->grid;
	const struct doc_column *title = w->titles;
	struct strbuf label = {};
	u32 widest = 0;

	for (size_t i = 0; i < grid->columns.len; title++) {
		if (title->title) {
			widest = MAX(widest, strlen(title->title));
			i++;
		}
	}
	for (size_t i = w->holds_titles ? grid->columns.len : 0, end = i; i < grid->cells.len;
	     i++) {
		if (i == end) {
			end += grid->columns.len;
			separate(doc);
			title = w->titles;
		}
		while (!title->title)
			title++;
		label.len = 0;
		strbuf_add_clean(&label, title++->title, true);
		put_labelled(doc, strbuf_text(&label), widest, &grid->cells.items[i]);
	}
	strbuf_free(&label);
}

static void put_row(struct doc *doc, const struct grid_cell *cell, const char *colour)
{
	struct text_writer *w = doc->private;
	size_t gap = indent_of(w);

	for (size_t i = 0; i < w->grid.columns.len; i++, cell++) {
		const struct grid_column *column = &w->grid.columns.items[i];
		u32 indent = grid_indent(&w->grid, cell);
		u32 room = column->width - MIN(indent + cell->width, column->width);

		if (column->hidden)
			continue;
		pad(&w->line, gap + indent + (column->numeric ? room : 0));
		if (w->width && indent + cell->width > column->width) {
			size_t start = text_width(w->line.items, w->line.len);

			put_wrapped(doc, colour, grid_text(&w->grid, cell), start, w->width);
			return;
		}
		strbuf_puts(&w->line, grid_text(&w->grid, cell));
		gap = COLUMN_GAP + (column->numeric ? 0 : room);
	}
	put_line(doc, colour);
}

static void put_held_rows(struct doc *doc)
{
	struct text_writer *w = doc->private;
	struct grid *grid = &w->grid;

	if (!grid->cells.len)
		return;
	if (w->width && w->holds_fields) {
		for (size_t i = 0; i < grid->cells.len; i += 2)
			put_labelled(doc, grid_text(grid, &grid->cells.items[i]),
				     grid->columns.items->longest, &grid->cells.items[i + 1]);
	} else if (w->width && !grid_fit(grid, w->width - indent_of(w))) {
		put_records(doc);
	} else {
		for (size_t i = 0; i < grid->cells.len; i += grid->columns.len)
			put_row(doc, &grid->cells.items[i], w->holds_titles && !i ? FAINT : NULL);
	}
	w->holds_titles = false;
	grid_clear(grid);
}

static void end_rows(struct doc *doc)
{
	struct text_writer *w = doc->private;

	put_held_rows(doc);
	w->holds_fields = false;
	w->grid.columns.len = 0;
}

static void hold_cell(struct text_writer *w, struct doc_value value, u32 depth)
{
	w->scratch.len = 0;
	doc_format(&w->scratch, value);
	grid_add(&w->grid, strbuf_text(&w->scratch), depth);
}

static void text_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	struct text_writer *w = doc->private;

	if (!label)
		return;
	if (!w->holds_fields)
		end_rows(doc);
	w->holds_fields = true;
	while (w->grid.columns.len < 2)
		vec_push(&w->grid.columns, (struct grid_column){});
	hold_cell(w, doc_text(label), 0);
	hold_cell(w, value, 0);
	vec_last(&w->grid.cells).is_command = key && !strcmp(key, "next");
	if (w->grid.cells.len >= MAX_HELD_CELLS)
		put_held_rows(doc);
}

static void begin_rows(struct doc *doc, const struct doc_block *table)
{
	struct text_writer *w = doc->private;

	w->titles = table->columns;
	w->holds_titles = !(table->flags & DOC_BARE);
	if (w->holds_titles && !w->indent)
		separate(doc);
	if (table->title)
		put_title(doc, table->title);
	for (size_t i = 0; i < table->nr_columns; i++)
		if (table->columns[i].title)
			vec_push(&w->grid.columns, (struct grid_column){});
	for (size_t i = 0; w->holds_titles && i < table->nr_columns; i++)
		if (table->columns[i].title)
			hold_cell(w, doc_text(table->columns[i].title), 0);
}

/* A percentage only repeats the size beside it, so it is dropped on a narrow terminal. */
static void text_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	const struct doc_block *table = doc_current(doc);
	struct text_writer *w = doc->private;

	if (!w->grid.columns.len)
		begin_rows(doc, table);
	for (size_t i = 0, shown = 0; i < table->nr_columns; i++) {
		enum doc_kind kind = values[i].kind;
		bool last = shown + 1 == w->grid.columns.len;
		struct grid_column *column;

		if (!table->columns[i].title)
			continue;
		column = &w->grid.columns.items[shown++];
		column->has_text |= kind == DOC_TEXT;
		column->optional |= kind == DOC_SHARE;
		if (!last || table->kind != DOC_TREE)
			column->numeric |= kind == DOC_COUNT || kind == DOC_BYTES ||
					   kind == DOC_SHARE || kind == DOC_COUNT_CHANGE ||
					   kind == DOC_BYTES_CHANGE ||
					   (kind == DOC_INTEGER && !last);
		hold_cell(w, kind == DOC_NULL ? doc_text("-") : values[i], last ? depth : 0);
	}
	if (w->grid.cells.len >= MAX_HELD_CELLS)
		put_held_rows(doc);
}

static void text_open(struct doc *doc, const struct doc_block *block)
{
	struct text_writer *w = doc->private;
	const struct doc_block *outer = doc_current(doc);

	/* Fields stay aligned across a section that only JSON shows as one. */
	if (block->kind == DOC_SECTION && !block->title && !(outer && outer->kind == DOC_LIST))
		return;
	end_rows(doc);
	if (doc_has_rows(block))
		return;
	if (!w->indent || (outer && outer->kind == DOC_LIST && outer->title && w->has_sibling))
		separate(doc);
	w->has_sibling = false;
	if (block->title) {
		put_title(doc, block->title);
		w->indent += 2;
	}
}

static void text_close(struct doc *doc, const struct doc_block *block)
{
	struct text_writer *w = doc->private;

	if (block->title || block->kind != DOC_SECTION)
		end_rows(doc);
	if (block->title && !doc_has_rows(block))
		w->indent -= 2;
	w->has_sibling = true;
}

static void text_say(struct doc *doc, enum doc_style style, const char *text)
{
	static const char *const colours[] = {
		[DOC_STRONG] = BOLD,	  [DOC_FAINT] = FAINT,	    [DOC_COMMAND] = CYAN,
		[DOC_STRONG_LINE] = BOLD, [DOC_FAINT_LINE] = FAINT,
	};
	struct text_writer *w = doc->private;

	end_rows(doc);
	if (style > DOC_COMMAND) {
		put_text(doc, colours[style], text);
	} else {
		pad(&w->line, indent_of(w));
		if (style == DOC_COMMAND)
			put_command(doc, colours[style], cleaned(w, text), indent_of(w));
		else
			put_wrapped(doc, colours[style], cleaned(w, text), indent_of(w),
				    w->width ? MIN(w->width - 1, PROSE_WIDTH) : PROSE_WIDTH);
	}
	w->separated = !*text;
}

static void text_begin(struct doc *doc)
{
	struct text_writer *w = xcalloc(1, sizeof(*w));
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");

	w->colour = isatty(fileno(doc->out)) && !(no_colour && *no_colour) && term &&
		    strcmp(term, "dumb") != 0;
	w->width = terminal_width(fileno(doc->out));
	doc->private = w;
}

static void text_end(struct doc *doc, bool complete)
{
	struct text_writer *w = doc->private;

	end_rows(doc);
	if (doc->incomplete) {
		separate(doc);
		text_say(doc, DOC_STRONG,
			 "This answer is partial; the warnings say what is missing.");
	}
	grid_free(&w->grid);
	strbuf_free(&w->line);
	strbuf_free(&w->scratch);
	free(w);
}

static const struct writer_ops text_writer = {
	.name = "text",
	.hides = DOC_FOR_PROGRAMS | DOC_NOT_IN_TEXT,
	.begin = text_begin,
	.open = text_open,
	.close = text_close,
	.field = text_field,
	.row = text_row,
	.say = text_say,
	.end = text_end,
};
REGISTER_WRITER(text_writer);
