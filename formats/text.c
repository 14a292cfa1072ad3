/*
 * The text writer. Rows are held back until the widths of their columns are known, up to a point,
 * after which they stream. Neighbouring fields are aligned the same way, as a table of two columns.
 */
#include <sys/ioctl.h>
#include <unistd.h>

#include "inspector/doc/doc.h"

#define MAX_HELD_CELLS 8192
/* One long name should not push the other rows' columns off the screen. */
#define MAX_COLUMN_WIDTH 60
#define PROSE_WIDTH	 100
#define MAX_TREE_INDENT	 40

#define BOLD  "\033[1m"
#define FAINT "\033[2m"
#define CYAN  "\033[36m"

struct cell {
	size_t start, size; /* in the text of the held cells */
	u32 width;
};

struct column {
	u32 width;
	bool numeric;
};

struct text_writer {
	bool colour, started, separated;
	bool has_sibling; /* a block has closed since the innermost one opened */
	u32 indent, prose_width;

	VEC(struct column) columns;
	bool holds_fields, holds_titles;
	VEC(struct cell) cells;
	struct strbuf held, line, scratch;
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

static void put_text(struct doc *doc, const char *colour, const char *text)
{
	struct text_writer *w = doc->private;

	pad(&w->line, w->indent);
	strbuf_add_clean(&w->line, text, true);
	put_line(doc, colour);
}

static void put_held_rows(struct doc *doc)
{
	struct text_writer *w = doc->private;

	for (size_t i = 0; w->columns.len && i < w->cells.len; i++) {
		const struct cell *cell = &w->cells.items[i];
		u32 column = i % w->columns.len,
		    room = w->columns.items[column].width -
			   MIN(cell->width, w->columns.items[column].width);

		pad(&w->line,
		    (column ? 2 : w->indent) + (w->columns.items[column].numeric ? room : 0));
		strbuf_add(&w->line, w->held.items + cell->start, cell->size);
		pad(&w->line, w->columns.items[column].numeric ? 0 : room);
		if (column == w->columns.len - 1) {
			put_line(doc, w->holds_titles ? FAINT : NULL);
			w->holds_titles = false;
		}
	}
	w->cells.len = w->held.len = 0;
}

static void end_rows(struct doc *doc)
{
	struct text_writer *w = doc->private;

	put_held_rows(doc);
	w->holds_fields = false;
	w->columns.len = 0;
}

static void hold_cell(struct text_writer *w, u32 column, u32 indent, struct doc_value value)
{
	struct cell cell = { .start = w->held.len };

	w->scratch.len = 0;
	doc_format(&w->scratch, value);
	pad(&w->held, indent);
	cell.width = indent + strbuf_add_clean(&w->held, strbuf_text(&w->scratch), true);
	cell.size = w->held.len - cell.start;
	vec_push(&w->cells, cell);
	if (cell.width <= MAX_COLUMN_WIDTH)
		w->columns.items[column].width = MAX(w->columns.items[column].width, cell.width);
}

static void text_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	struct text_writer *w = doc->private;

	if (!label)
		return;
	if (!w->holds_fields)
		end_rows(doc);
	w->holds_fields = true;
	while (w->columns.len < 2)
		vec_push(&w->columns, (struct column){});
	hold_cell(w, 0, 0, doc_text(label));
	hold_cell(w, 1, 0, value);
	if (w->cells.len >= MAX_HELD_CELLS)
		put_held_rows(doc);
}

static void begin_rows(struct doc *doc, const struct doc_block *table)
{
	struct text_writer *w = doc->private;

	w->holds_titles = !(table->flags & DOC_BARE);
	if (w->holds_titles && !w->indent)
		separate(doc);
	if (table->title)
		put_text(doc, BOLD, table->title);
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (!table->columns[i].title)
			continue;
		vec_push(&w->columns, (struct column){});
		if (w->holds_titles)
			hold_cell(w, w->columns.len - 1, 0, doc_text(table->columns[i].title));
	}
}

static void text_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	const struct doc_block *table = doc_current(doc);
	struct text_writer *w = doc->private;
	u32 column = 0;

	if (!w->columns.len)
		begin_rows(doc, table);
	for (size_t i = 0; i < table->nr_columns && column < w->columns.len; i++) {
		enum doc_kind kind = values[i].kind;
		bool last = column == w->columns.len - 1;

		if (!table->columns[i].title)
			continue;
		if (!last || table->kind != DOC_TREE)
			w->columns.items[column].numeric |=
				kind == DOC_COUNT || kind == DOC_BYTES || kind == DOC_SHARE ||
				kind == DOC_COUNT_CHANGE || kind == DOC_BYTES_CHANGE ||
				(kind == DOC_INTEGER && !last);
		hold_cell(w, column++, last ? 2 * MIN(depth, MAX_TREE_INDENT) : 0,
			  kind == DOC_NULL ? doc_text("-") : values[i]);
	}
	if (w->cells.len >= MAX_HELD_CELLS)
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
		put_text(doc, BOLD, block->title);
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
	size_t width = w->prose_width - MIN(w->indent, w->prose_width / 2);
	char *copy = xstrdup(text), *rest = copy, *space;

	end_rows(doc);
	while (style < DOC_COMMAND && strlen(rest) > width) {
		space = memrchr(rest, ' ', width + 1);
		if (!space && !(space = strchr(rest, ' ')))
			break;
		*space = '\0';
		put_text(doc, colours[style], rest);
		rest = space + 1;
	}
	put_text(doc, colours[style], rest);
	w->separated = !*text;
	free(copy);
}

static void text_begin(struct doc *doc)
{
	struct text_writer *w = xcalloc(1, sizeof(*w));
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	struct winsize size;

	w->colour = isatty(fileno(doc->out)) && !(no_colour && *no_colour) && term &&
		    strcmp(term, "dumb") != 0;
	w->prose_width = PROSE_WIDTH;
	if (!ioctl(fileno(doc->out), TIOCGWINSZ, &size) && size.ws_col > 40)
		w->prose_width = MIN(size.ws_col - 1, PROSE_WIDTH);
	doc->private = w;
}

static void text_end(struct doc *doc, bool complete)
{
	struct text_writer *w = doc->private;

	end_rows(doc);
	if (doc->incomplete) {
		separate(doc);
		put_text(doc, BOLD, "This answer is partial; the warnings say what it lacks.");
	}
	vec_free(&w->cells);
	vec_free(&w->columns);
	strbuf_free(&w->held);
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
