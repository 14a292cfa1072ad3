#include "plugins/commands/browse/browser.h"

#include <curses.h>

#include "inspector/base/progress.h"
#include "inspector/graph/graph.h"

/* After this long, a progress line may have been printed outside ncurses, so redraw everything. */
#define SLOW_MS 200

void keep_warnings(struct browser *b, const struct answer *answer)
{
	vec_for_each(text, &answer->warnings)
		warnings_add(&b->warnings, "%s", *text);
}

/* On failure the user is told why, and @row is left without an answer. */
static bool ask_on_screen(struct browser *b, struct row *row, struct question question)
{
	u64 began = now_ms();
	struct error err;
	int ret;

	if (question.view == VIEW_COMMAND)
		screen_busy("Working; Ctrl-C stops it");
	move(LINES - 1, 0);
	refresh();
	ret = ask(b->session, row, question, &err);
	set_interrupted(false);
	if (now_ms() - began > SLOW_MS)
		clearok(curscr, true);
	keep_warnings(b, row->answer);
	if (!ret)
		return true;
	tell(b, "%s", err.text);
	row_clear(row);
	return false;
}

/* The row of the object or the root that its page is about. */
static bool is_own_row(const struct page *page, const struct row *row)
{
	const struct question *question = &page->top.answer->question;

	if (question->view == VIEW_RETAINED)
		return question->node != SUPER_ROOT && row->parent == &page->top;
	return question->address && row->subject.address == question->address;
}

/* The cursor begins on the first row on the screen that has an object, or else on the first of a table. */
void place_cursor(struct page *page)
{
	size_t first = 0;

	page_lay_out(page, COLS, NULL);
	for (size_t i = 0; i < MIN(page->lines.len, (size_t)screen_height()); i++) {
		const struct row *row = page->lines.items[i].row;

		if (row->kind != ROW_DATA || is_own_row(page, row))
			continue;
		first = first ?: i;
		page->cursor = row->subject.address && !row->grid->is_tree ? i : first;
		if (row->subject.address)
			break;
	}
}

static void push_page(struct browser *b, struct page *page)
{
	page->below = current(b);
	b->pages[b->screen.start] = page;
	place_cursor(page);
}

void open_question(struct browser *b, struct question question)
{
	struct strbuf title = {};
	struct page *page;

	add_question(&title, &question);
	page = page_create(strbuf_text(&title));
	strbuf_free(&title);
	if (ask_on_screen(b, &page->top, question))
		push_page(b, page);
	else
		page_destroy(page);
}

void open_text(struct browser *b, const char *title, const char *const *lines, size_t count)
{
	struct page *page;

	if (!strcmp(current(b)->title, title))
		return;
	page = page_create(title);
	row_begin_answer(&page->top, (struct question){});
	for (size_t i = 0; i < count; i++)
		row_add_text(&page->top, page->top.answer, ROW_PROSE, DOC_PLAIN, lines[i])->hang =
			2;
	push_page(b, page);
}

void go_back(struct browser *b)
{
	if (!current(b)->below)
		return;
	b->pages[b->screen.start] = page_destroy(current(b));
	page_lay_out(current(b), COLS, page_row(current(b)));
}

/* If the row has no object, the key applies to the object that the page is about. */
void open_view(struct browser *b, enum view view)
{
	const struct row *row = page_row(current(b));
	const struct answer *answer = current(b)->top.answer;
	struct question question =
		row ? question_about(b->session, &row->subject, view) : (struct question){};
	bool is_object = row && row->subject.address &&
			 question_about(b->session, &row->subject, VIEW_FIELDS).view;

	if (!question.view && view && !is_object)
		question = question_about(b->session, &(struct subject){ answer->question.address },
					  view);
	if (question.view && question.view == answer->question.view && !question.text &&
	    question.address == answer->question.address && question.node == answer->question.node)
		tell(b, "This page shows that already.");
	else if (question.view)
		open_question(b, question);
	else if (view == VIEW_RETAINED && is_object)
		tell(b, "No root is known to reach this, so it retains nothing.");
	else
		tell(b, "This row has no %s to open.", view == VIEW_INSTANCES ? "type" : "object");
}

void open_key(struct browser *b, const struct row *entry)
{
	struct question question =
		question_about(b->session, &(struct subject){ entry->subject.key }, VIEW_FIELDS);

	if (question.view)
		open_question(b, question);
	else
		tell(b, "This row is not an entry with an object as its key.");
}

/* The row under @fresh at the position that @row has under @old, which is the first new row. */
static const struct row *counterpart(const struct row *row, const struct row *old,
				     const struct row *fresh)
{
	const struct row *parent = row == old ? NULL : counterpart(row->parent, old, fresh);

	if (!parent)
		return fresh;
	return row->number < parent->children.len ? parent->children.items[row->number] : parent;
}

static void show_more(struct browser *b, const struct row *more)
{
	struct row *asker = more->parent, fresh;
	struct question question;

	while (!asker->answer)
		asker = asker->parent;
	question = asker->answer->question;
	question.limit += MORE_ROWS;
	fresh = (struct row){ .grid = asker->grid,
			      .subject = asker->subject,
			      .parent = asker->parent };
	if (!ask_on_screen(b, &fresh, question))
		return;
	more = counterpart(more, asker, &fresh);
	for (size_t i = 0; i < MIN(asker->children.len, fresh.children.len); i++)
		if (!fresh.children.items[i]->grid)
			fresh.children.items[i]->open = asker->children.items[i]->open;
	row_take_answer(asker, &fresh);
	page_reveal(current(b), COLS, more == &fresh ? asker : more);
}

/* Within a tree of dominators or of referrers, a row expands to more of the same. */
static enum view view_within(const struct row *row)
{
	if (row->grid->is_tree)
		return VIEW_RETAINED;
	return row->grid->is_incoming ? VIEW_REFERRERS : VIEW_NONE;
}

void expand_row(struct browser *b, bool open)
{
	struct row *row = page_row(current(b));
	struct question question;

	if (row->kind == ROW_MORE && open) {
		show_more(b, row);
		return;
	}
	if (!open && !(row->open && row->children.len) && row->parent->parent)
		row = row->parent;
	if (open && row->kind == ROW_DATA && !row->children.len && !row->answer) {
		question = question_about(b->session, &row->subject, view_within(row));
		if (question.view == VIEW_RETAINED && !row->grid->is_tree)
			question.view = VIEW_NONE;
		if (question.view && !ask_on_screen(b, row, question))
			return;
	}
	if (open && !row->children.len)
		tell(b, "There is nothing to expand here%s.",
		     question_about(b->session, &row->subject, VIEW_NONE).view ? "; Enter opens it"
									       : "");
	row->open = open;
	page_lay_out(current(b), COLS, row);
}

/* In the tree of dominators, Enter goes down it, as far as that goes. */
void open_row(struct browser *b)
{
	const struct row *row = page_row(current(b));
	bool descends = row->grid && row->grid->is_tree && !row->subject.is_leaf &&
			!is_own_row(current(b), row);

	if (row->kind == ROW_MORE)
		show_more(b, row);
	else if (!row->grid && row->children.len)
		expand_row(b, !row->open);
	else
		open_view(b, descends ? VIEW_RETAINED : VIEW_NONE);
}

static void open_all(struct row *top, bool open)
{
	vec_for_each(child, &top->children) {
		(*child)->open = open;
		open_all(*child, open);
	}
}

void expand_all(struct page *page, bool open)
{
	struct row *row = page_row(page);

	while (!open && row->parent->parent)
		row = row->parent;
	open_all(&page->top, open);
	page_lay_out(page, COLS, row);
}

void sort_table(struct browser *b, bool reverse)
{
	struct page *page = current(b);
	struct row *row = page_row(page), *parent = row->parent;
	struct grid *grid = row->grid;

	if (!grid) {
		tell(b, "Move to a row of a table to sort it.");
		return;
	}
	grid->reversed = reverse && !grid->reversed;
	if (!reverse && ++grid->sorted_by == (int)grid->columns.len)
		grid->sorted_by = -1;
	rows_sort(&page->top, grid);
	if (grid->sorted_by < 0)
		tell(b, "In the original order");
	else
		tell(b, "Sorted by %s", grid->columns.items[grid->sorted_by].title);
	tell(b, "%s.", grid->reversed ? ", reversed" : "");
	if (vec_last(&parent->children)->kind == ROW_MORE)
		tell(b, " Only the rows that are shown were sorted.");
	vec_for_each(child, &parent->children) {
		if ((*child)->kind == ROW_DATA && (*child)->grid == grid) {
			page_lay_out(page, COLS, *child);
			break;
		}
	}
}

void scroll_sideways(struct page *page, int step)
{
	const struct grid *grid = page_row(page)->grid;

	if (step < 0 ? page->first_column > 0 : grid && page->first_column + 1 < grid->columns.len)
		page->first_column += step;
}
