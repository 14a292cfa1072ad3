/*
 * The writer that turns a document into rows. Columns with a title are displayed, and those with a
 * JSON key tell what the row refers to.
 */
#include "inspector/base/fit.h"
#include "plugins/commands/browse/rows.h"

#define LABEL_WIDTH 12
/* A cell is never shown longer than a line. */
#define MAX_CELL_BYTES 2048

struct capture {
	struct answer *answer;
	struct selection selection;
	struct row *top, *section;
	struct grid *grid;  /* of the open table, once it has a row */
	struct row_vec way; /* the last row at each depth of that table */
	struct strbuf text, clean;
	struct writer_ops writer;
};

static struct row *add_text(struct capture *c, enum row_kind kind, enum doc_style style,
			    const char *text)
{
	return row_add_text(c->section, c->answer, kind, style, text);
}

static void separate(struct capture *c)
{
	if (c->section == c->top && c->top->children.len && !c->selection.only_tables &&
	    vec_last(&c->top->children)->kind != ROW_BLANK)
		add_text(c, ROW_BLANK, DOC_PLAIN, "");
}

static bool is_folded(const struct doc_block *block)
{
	return block->flags & DOC_NOT_IN_TEXT;
}

static bool is_heading(const struct capture *c, const struct doc_block *block)
{
	return (block->title || is_folded(block)) && !doc_has_rows(block) &&
	       !c->selection.only_tables;
}

static void capture_open(struct doc *doc, const struct doc_block *block)
{
	struct capture *c = doc->private;

	c->grid = NULL;
	c->way.len = 0;
	if (!is_heading(c, block))
		return;
	if (!block->title && c->section->children.len) {
		c->section = vec_last(&c->section->children);
		return;
	}
	separate(c);
	c->section = add_text(c, ROW_LINE, DOC_STRONG, block->title ?: "...");
	c->section->open = !is_folded(block);
	c->section->is_item = doc_current(doc) && doc_current(doc)->kind == DOC_LIST;
}

static void capture_close(struct doc *doc, const struct doc_block *block)
{
	struct capture *c = doc->private;

	if (is_heading(c, block))
		c->section = c->section->parent;
}

/* A sentence may name an object, as in "holds 0x7f3a5c001e28". */
static u64 address_in(const char *text)
{
	const char *start = strstr(text, " 0x");

	return start ? strtoull(start, NULL, 16) : 0;
}

static void capture_say(struct doc *doc, enum doc_style style, const char *text)
{
	struct capture *c = doc->private;
	enum row_kind kind = style >= DOC_LINE ? ROW_LINE : ROW_PROSE;

	if (!c->selection.only_tables)
		add_text(c, *text ? kind : ROW_BLANK, style, text)->subject.address =
			address_in(text);
}

static bool is_of_header(const char *key)
{
	return key &&
	       (!strcmp(key, "address") || !strcmp(key, "method_table") || !strcmp(key, "header"));
}

static void capture_field(struct doc *doc, const char *key, const char *label,
			  struct doc_value value)
{
	struct capture *c = doc->private;
	struct row *row;

	/* A string that is expanded has its text to show. */
	if (!label || (c->selection.only_tables && !(key && !strcmp(key, "text"))) ||
	    (c->selection.brief && is_of_header(key)))
		return;
	c->text.len = 0;
	strbuf_printf(&c->text, "%-*s  ", LABEL_WIDTH, label);
	doc_format(&c->text, value);
	row = add_text(c, ROW_PROSE, DOC_PLAIN, strbuf_text(&c->text));
	row->hang = LABEL_WIDTH + 2;
	row->subject.address = address_in(row->text);
	if (key && !strcmp(key, "next") && value.kind == DOC_TEXT)
		row->subject.command = arena_strdup(&c->answer->arena, value.text);
}

static const char *keep_clean(struct capture *c, const char *text)
{
	c->clean.len = 0;
	strbuf_add_clean(&c->clean, text, true);
	return arena_strdup(&c->answer->arena, strbuf_text(&c->clean));
}

static struct grid *add_grid(struct capture *c, const struct doc_block *table)
{
	struct grid *grid = arena_alloc(&c->answer->arena, sizeof(*grid));

	*grid = (struct grid){ .is_tree = table->kind == DOC_TREE,
			       .is_plain = table->flags & DOC_ROWS_ARE_ARRAYS,
			       .sorted_by = -1 };
	grid->is_incoming = table->key && !strcmp(table->key, "incoming");
	vec_push(&c->answer->grids, grid);
	for (size_t i = 0; i < table->nr_columns; i++)
		if (table->columns[i].title)
			vec_push(&grid->columns,
				 (struct grid_column){ keep_clean(c, table->columns[i].title) });
	if (!(table->flags & DOC_BARE) || table->title)
		separate(c);
	if (table->title && !c->selection.only_tables)
		add_text(c, ROW_LINE, DOC_STRONG, table->title);
	if (!(table->flags & DOC_BARE) && !c->selection.only_tables)
		add_text(c, ROW_HEADER, DOC_FAINT, "")->grid = grid;
	return grid;
}

static struct cell make_cell(struct capture *c, struct grid_column *column, struct doc_value value)
{
	struct cell cell = { .value = value };

	c->text.len = 0;
	doc_format(&c->text, value.kind == DOC_NULL ? doc_text("-") : value);
	c->text.len = MIN(c->text.len, MAX_CELL_BYTES);
	cell.text = keep_clean(c, strbuf_text(&c->text));
	column->width = MAX(column->width, text_width(c->clean.items, c->clean.len));
	column->has_values |= value.kind != DOC_NULL && *cell.text;
	column->is_address |= value.kind == DOC_ADDRESS;
	column->numeric |= value.kind != DOC_NULL && value.kind != DOC_TEXT &&
			   value.kind != DOC_ADDRESS && value.kind != DOC_BOOL;
	return cell;
}

static const char *text_of(struct doc *doc, const struct doc_value *values, const char *key)
{
	struct doc_value value = doc_cell(doc, values, key);
	struct capture *c = doc->private;

	return value.kind == DOC_TEXT ? arena_strdup(&c->answer->arena, value.text) : NULL;
}

/* An entry stands for its value rather than its key, and any other row for its first address. */
static struct subject find_subject(struct doc *doc, const struct doc_value *values)
{
	const struct doc_block *table = doc_current(doc);
	struct doc_value address = doc_cell(doc, values, "value");
	struct subject subject = { .owner = text_of(doc, values, "owner") };

	for (size_t i = 0; address.kind != DOC_ADDRESS && i < table->nr_columns; i++)
		address = values[i];
	if (address.kind == DOC_ADDRESS)
		subject.address = address.number;
	if (doc_cell(doc, values, "key").kind == DOC_ADDRESS)
		subject.key = doc_cell(doc, values, "key").number;
	if (table->kind == DOC_TREE) {
		subject.retained = doc_cell(doc, values, "retained").number;
		subject.bytes = doc_cell(doc, values, "bytes").number;
		subject.is_leaf = subject.retained == subject.bytes;
	}
	if (table->kind == DOC_TREE && doc_cell(doc, values, "root").kind == DOC_TEXT)
		subject.root = text_of(doc, values, "type");
	else
		subject.type = text_of(doc, values, doc_within(doc, "types") ? "name" : "type");
	return subject;
}

static bool keeps_row(const struct doc *doc, u32 depth)
{
	const struct selection *selection = &((struct capture *)doc->private)->selection;

	return (!selection->without_table || !doc_within(doc, selection->without_table)) &&
	       (!selection->children_only || depth == selection->depth);
}

static bool fits(const struct grid *grid, const struct doc_block *table)
{
	size_t count = 0;

	for (size_t i = 0; i < table->nr_columns; i++)
		count += table->columns[i].title != NULL;
	return grid && grid->columns.len == count;
}

static void capture_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	const struct doc_block *table = doc_current(doc);
	struct capture *c = doc->private;
	struct row *row;
	size_t next = 0;

	if (!keeps_row(doc, depth))
		return;
	if (!c->grid)
		c->grid = fits(c->selection.grid, table) ? c->selection.grid : add_grid(c, table);
	c->way.len = c->selection.children_only ? 0 : MIN(depth, c->way.len);
	row = row_add_text(c->way.len ? vec_last(&c->way) : c->section, c->answer, ROW_DATA,
			   DOC_PLAIN, "");
	row->parent->open = true;
	row->grid = c->grid;
	row->cells = arena_alloc(&c->answer->arena, c->grid->columns.len * sizeof(*row->cells));
	row->subject = find_subject(doc, values);
	vec_push(&c->way, row);
	vec_for_each(column, &c->grid->columns) {
		while (!table->columns[next].title)
			next++;
		row->cells[column - c->grid->columns.items] = make_cell(c, column, values[next++]);
	}
}

/* What a node retains beyond itself and the children that are listed; 0 if that is unknown. */
static u64 unlisted_bytes(const struct row *node)
{
	u64 listed = node->subject.bytes;

	vec_for_each(child, &node->children)
		listed += (*child)->subject.retained;
	return node->subject.retained - MIN(listed, node->subject.retained);
}

static void capture_omitted(struct doc *doc, u64 count)
{
	struct capture *c = doc->private;
	struct row *parent =
		c->selection.omits_siblings && c->way.len ? vec_last(&c->way)->parent : c->section;

	/* The rows that were left out belong to the table before, which may not have been kept. */
	if (c->selection.without_table && !c->grid)
		return;
	c->text.len = 0;
	strbuf_puts(&c->text, "... and ");
	if (count != DOC_UNCOUNTED)
		strbuf_printf(&c->text, "%s ", format_count(count).text);
	else if (unlisted_bytes(parent))
		strbuf_printf(&c->text, "%s ", format_bytes(unlisted_bytes(parent)).text);
	strbuf_puts(&c->text, "more (Enter shows more)");
	row_add_text(parent, c->answer, ROW_MORE, DOC_FAINT, strbuf_text(&c->text));
}

static void capture_free(struct doc *doc, bool complete)
{
	struct capture *c = doc->private;

	c->answer->warnings = doc->warnings;
	c->answer->partial = doc->incomplete;
	vec_free(&c->way);
	strbuf_free(&c->text);
	strbuf_free(&c->clean);
	free(c);
}

void capture_begin(struct doc *doc, struct row *parent, struct selection selection)
{
	struct capture *c = xcalloc(1, sizeof(*c));

	*c = (struct capture){ parent->answer, selection, parent, parent };
	c->writer = (struct writer_ops){
		.name = "rows",
		.hides = DOC_FOR_PROGRAMS | (selection.with_folded ? 0 : DOC_NOT_IN_TEXT),
		.open = capture_open,
		.close = capture_close,
		.field = capture_field,
		.row = capture_row,
		.say = capture_say,
		.omitted = capture_omitted,
		.end = capture_free,
	};
	*doc = (struct doc){ &c->writer, c, stdout, .limit = parent->answer->question.limit };
}

void capture_end(struct doc *doc)
{
	doc_finish(doc, true);
}
