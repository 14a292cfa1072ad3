#include "plugins/commands/browse/page.h"

#include "inspector/base/fit.h"

#define INDENT		 2
#define LEAST_WRAP_WIDTH 20

struct page *page_create(const char *title)
{
	struct page *page = xcalloc(1, sizeof(*page));
	struct strbuf clean = {};

	strbuf_add_clean(&clean, title, true);
	page->title = (char *)strbuf_text(&clean);
	return page;
}

struct page *page_destroy(struct page *page)
{
	struct page *below = page->below;

	row_clear(&page->top);
	vec_free(&page->lines);
	free(page->title);
	free(page);
	return below;
}

/* Break at the last space that fits, or else within the word. */
static void wrap(struct page *page, struct line line, u32 width)
{
	const char *text = line.row->text;
	size_t length = strlen(text);

	do {
		u32 used = GUTTER + line.indent;
		size_t rest = length - line.start;
		const char *from = text + line.start, *space;

		line.size =
			text_prefix(from, rest, MAX(width - MIN(width, used), LEAST_WRAP_WIDTH));
		space = line.size < rest ? memrchr(from, ' ', line.size + 1) : NULL;
		if (space && space > from + (line.start ? 0 : line.row->hang))
			line.size = space - from;
		vec_push(&page->lines, line);
		line.indent += line.start ? 0 : line.row->hang;
		line.start += line.size + (from[line.size] == ' ');
	} while (line.start < length);
}

/* Rows that are nested more deeply than a third of the width all begin at the same place. */
static void add_lines(struct page *page, const struct row *parent, struct line outer, u32 width)
{
	vec_for_each(child, &parent->children) {
		struct line line = { *child, outer.indent, outer.tree_indent };
		bool in_tree = parent->grid && parent->grid->is_tree &&
			       ((*child)->grid == parent->grid || !(*child)->grid);

		if (in_tree)
			line.tree_indent = MIN(line.tree_indent + INDENT, width / 3);
		else if (parent->parent)
			line.indent = MIN(line.indent + INDENT, width / 3);
		if ((*child)->kind == ROW_PROSE)
			wrap(page, line, width);
		else
			vec_push(&page->lines, line);
		if ((*child)->open)
			add_lines(page, *child, line, width);
	}
}

void page_lay_out(struct page *page, u32 width, const struct row *keep)
{
	page->lines.len = 0;
	add_lines(page, &page->top, (struct line){}, width);
	vec_for_each(line, &page->lines)
		if (line->row == keep && !line->start)
			page->cursor = line - page->lines.items;
	page_move(page, 0);
}

struct row *page_row(const struct page *page)
{
	return page->lines.len ? page->lines.items[page->cursor].row : NULL;
}

static bool takes_cursor(const struct page *page, s64 line)
{
	enum row_kind kind = page->lines.items[line].row->kind;

	return kind != ROW_BLANK && kind != ROW_HEADER;
}

void page_move(struct page *page, s64 lines)
{
	s64 count = page->lines.len, wanted = MAX(MIN((s64)page->cursor + lines, count - 1), 0);
	int step = lines < 0 ? -1 : 1;

	page->cursor = wanted;
	for (int tries = 0; tries < 2; tries++, step = -step) {
		for (s64 at = wanted; at >= 0 && at < count; at += step) {
			if (takes_cursor(page, at)) {
				page->cursor = at;
				return;
			}
		}
	}
}

void page_reveal(struct page *page, u32 width, const struct row *row)
{
	for (struct row *above = row->parent; above; above = above->parent)
		above->open = true;
	page_lay_out(page, width, row);
}
