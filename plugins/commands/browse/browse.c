/* The `browse` command: its pages, and what each key does. */
#include <curses.h>

#include "inspector/base/progress.h"
#include "inspector/cli/request.h"
#include "inspector/graph/graph.h"
#include "plugins/commands/browse/questions.h"
#include "plugins/commands/browse/screen.h"
#include "plugins/commands/browse/terminal.h"

#define ESCAPE	   27
#define DELETE	   127
#define CONTROL(c) ((c)&0x1f)
/* After so long, a line of progress may have been written past ncurses. */
#define SLOW_MS 200
/* Types are searched and sorted, so the page has them all; within reason. */
#define MOST_TYPES 100000

static const char *const help[] = {
	"Up Down k j       Move; also PgUp PgDn, and Home End or g G",
	"Enter Right l     Open the row's object on a page of its own",
	"Left h Esc        Go back; also Backspace",
	"Space + -         Expand or collapse the row in place",
	"E C               Expand or collapse all sections",
	"1 2 3 4 5 Tab     Findings, owners, types, dominators, threads",
	"f F K             Its fields or entries; its fields only; an entry's key",
	"r                 Its referrers; Space then shows theirs",
	"p                 Its path from a root",
	"d                 What it retains: its part of the dominator tree",
	"i                 The instances of its type",
	"/ n N             Search the page; the next and the previous match",
	"s S               Sort by the next column; reverse the order",
	"< >               Scroll a wide table sideways",
	":                 Run a command or a query; @ is the object, as in 'top @'",
	"w                 The warnings, which say what a partial answer lacks",
	"Ctrl-C            Stop a slow answer, or else quit",
	"q                 Quit",
};

struct browser {
	struct session *session;
	struct screen screen;
	struct page *pages[NR_STARTS]; /* the last that was opened from each start */
	struct warnings warnings;
	struct strbuf search, command; /* as they were typed last */
	bool done;
};

#define tell(b, ...) strbuf_printf(&(b)->screen.message, __VA_ARGS__)

static struct page *current(const struct browser *b)
{
	return b->pages[b->screen.start];
}

static void note_warnings(struct browser *b, const struct answer *answer)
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
	note_warnings(b, row->answer);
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
static void place_cursor(struct page *page)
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

static void open_question(struct browser *b, struct question question)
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

static void open_text(struct browser *b, const char *title, const char *const *lines, size_t count)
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

static void go_back(struct browser *b)
{
	if (!current(b)->below)
		return;
	b->pages[b->screen.start] = page_destroy(current(b));
	page_lay_out(current(b), COLS, page_row(current(b)));
}

/* A row that stands for no object leaves the keys to the object of the page. */
static void open_view(struct browser *b, enum view view)
{
	const struct row *row = page_row(current(b));
	const struct answer *answer = current(b)->top.answer;
	struct question question =
		row ? question_about(b->session, &row->subject, view) : (struct question){};

	if (!question.view && view && !(row && row->subject.address))
		question = question_about(b->session, &(struct subject){ answer->question.address },
					  view);
	if (question.view && question.view == answer->question.view && !question.text &&
	    question.address == answer->question.address && question.node == answer->question.node)
		tell(b, "This page shows that already.");
	else if (question.view)
		open_question(b, question);
	else if (view == VIEW_RETAINED && row && row->subject.address)
		tell(b, "No root is known to reach this, so it retains nothing.");
	else
		tell(b, "This row stands for no %s.", view == VIEW_INSTANCES ? "type" : "object");
}

static void open_key(struct browser *b, const struct row *entry)
{
	struct question question =
		question_about(b->session, &(struct subject){ entry->subject.key }, VIEW_FIELDS);

	if (question.view)
		open_question(b, question);
	else
		tell(b, "This row is no entry whose key is an object.");
}

/* The row below @fresh that has the place which @row has below @old. It is the first that is new. */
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

static void expand(struct browser *b, bool open)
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
static void open_row(struct browser *b)
{
	const struct row *row = page_row(current(b));
	bool descends = row->grid && row->grid->is_tree && !row->subject.is_leaf &&
			!is_own_row(current(b), row);

	if (row->kind == ROW_MORE)
		show_more(b, row);
	else if (!row->grid && row->children.len)
		expand(b, !row->open);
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

static void expand_all(struct page *page, bool open)
{
	struct row *row = page_row(page);

	while (!open && row->parent->parent)
		row = row->parent;
	open_all(&page->top, open);
	page_lay_out(page, COLS, row);
}

static void sort(struct browser *b, bool reverse)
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
		tell(b, "In the first order");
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

static void scroll_sideways(struct page *page, int step)
{
	const struct grid *grid = page_row(page)->grid;

	if (step < 0 ? page->first_column > 0 : grid && page->first_column + 1 < grid->columns.len)
		page->first_column += step;
}

static void draw(struct browser *b)
{
	const struct row *row = page_row(current(b));

	b->screen.page = current(b);
	b->screen.partial = current(b)->top.answer->partial;
	b->screen.details.len = 0;
	if (row)
		add_subject(&b->screen.details, b->session, &row->subject);
	for (; row; row = row->parent)
		b->screen.partial |= row->answer && row->answer->partial;
	b->screen.has_warnings = b->warnings.len;
	screen_draw(&b->screen);
}

/* While keys are waiting, as when one is held down, the screen is not drawn. */
static int next_key(struct browser *b)
{
	int key = terminal_key(false);

	if (key == ERR) {
		draw(b);
		key = terminal_key(true);
	}
	if (key == KEY_RESIZE)
		page_lay_out(current(b), COLS, page_row(current(b)));
	else
		b->screen.message.len = 0;
	b->done |= key == KEY_GONE;
	return key;
}

/* Edit @text by one key. Returns 1 once it is entered, and -1 if the user gave up. */
static int edit(struct browser *b, const char *prompt, struct strbuf *text, const char *earlier)
{
	int key;

	b->screen.message.len = 0;
	tell(b, "%s%s", prompt, strbuf_text(text));
	b->screen.is_prompt = true;
	key = next_key(b);
	b->screen.is_prompt = false;
	if (key == '\r' || key == '\n' || key == KEY_ENTER)
		return text->len ? 1 : -1;
	if (key == KEY_BACKSPACE || key == DELETE || key == CONTROL('h')) {
		if (!text->len)
			return -1;
		while (--text->len && (text->items[text->len] & 0xc0) == 0x80)
			;
	} else if (key == CONTROL('u') || key == KEY_UP) {
		text->len = 0;
		strbuf_puts(text, key == KEY_UP ? earlier : "");
	} else if (key >= ' ' && key <= UINT8_MAX) {
		vec_push(text, key);
	}
	return key == ESCAPE || key == KEY_INTERRUPT || key == KEY_GONE ? -1 : 0;
}

static bool find(struct page *page, const struct row *from, const char *text, int skip, int step)
{
	const struct row *found = *text ? rows_search(&page->top, from, text, skip, step) : NULL;

	page_reveal(page, COLS, found ?: from);
	return found;
}

static void search_again(struct browser *b, int step)
{
	struct page *page = current(b);
	bool is_cut = false;

	if (find(page, page_row(page), strbuf_text(&b->search), 1, step))
		return;
	vec_for_each(line, &page->lines)
		is_cut |= line->row->kind == ROW_MORE;
	if (b->search.len)
		tell(b, "No row %s has '%s'.", is_cut ? "that is shown so far" : "on this page",
		     strbuf_text(&b->search));
	else
		tell(b, "Search with / first.");
}

/* The cursor follows the text as it is typed. */
static void search(struct browser *b)
{
	const struct row *origin = page_row(current(b));
	struct strbuf text = {};
	bool found;
	int state;

	do {
		state = edit(b, "/", &text, strbuf_text(&b->search));
		found = find(current(b), origin, state < 0 ? "" : strbuf_text(&text), 0, 1);
	} while (!state);
	if (state > 0) {
		b->search.len = 0;
		strbuf_puts(&b->search, strbuf_text(&text));
	}
	if (state > 0 && !found)
		search_again(b, 1);
	strbuf_free(&text);
}

/* An '@' that is not part of a word stands for the object at the cursor, or else for that of the page. */
static void run_line(struct browser *b, const char *typed)
{
	const struct row *row = page_row(current(b));
	u64 address = row ? question_about(b->session, &row->subject, VIEW_FIELDS).address : 0;
	struct strbuf line = {};

	address = address ?: current(b)->top.answer->question.address;
	for (const char *c = typed; *c; c++) {
		if (*c == '@' && address && c > typed && strchr(" (=", c[-1]) &&
		    strchr(" ),", c[1]))
			strbuf_puts(&line, format_address(address).text);
		else
			vec_push(&line, *c);
	}
	open_question(b, (struct question){ VIEW_COMMAND, .text = strbuf_text(&line),
					    .limit = FIRST_ROWS });
	strbuf_free(&line);
}

static void run_typed(struct browser *b)
{
	struct strbuf text = {};
	int state;

	do
		state = edit(b, ":", &text, strbuf_text(&b->command));
	while (!state);
	if (state > 0) {
		b->command.len = 0;
		strbuf_puts(&b->command, strbuf_text(&text));
		b->done = !strcmp(strbuf_text(&text), "q") || !strcmp(strbuf_text(&text), "quit");
	}
	if (state > 0 && !b->done)
		run_line(b, strbuf_text(&text));
	strbuf_free(&text);
}

/* Choosing the start that is already chosen goes back to its first page. */
static void choose_start(struct browser *b, enum start start)
{
	while (start == b->screen.start && current(b)->below)
		go_back(b);
	b->screen.start = start;
	page_lay_out(current(b), COLS, page_row(current(b)));
}

static bool move_by_key(struct page *page, int key)
{
	static const struct {
		int keys[3];
		s64 lines, screens;
	} moves[] = {
		{ { KEY_UP, 'k', CONTROL('p') }, -1 },
		{ { KEY_DOWN, 'j', CONTROL('n') }, 1 },
		{ { KEY_PPAGE, CONTROL('b'), CONTROL('u') }, 0, -1 },
		{ { KEY_NPAGE, CONTROL('f'), CONTROL('d') }, 0, 1 },
		{ { KEY_HOME, 'g', KEY_FIND }, -INT32_MAX },
		{ { KEY_END, 'G', KEY_SELECT }, INT32_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		s64 far = moves[i].screens * (screen_height() - 1);

		if (key != moves[i].keys[0] && key != moves[i].keys[1] && key != moves[i].keys[2])
			continue;
		page->scroll = MAX((s64)page->scroll + far, 0);
		page_move(page, moves[i].lines + far);
		return true;
	}
	return false;
}

/* The keys that need a row. */
static void act_on_row(struct browser *b, int key)
{
	static const char view_keys[] = {
		[VIEW_FIELDS] = 'f', [VIEW_RAW_FIELDS] = 'F', [VIEW_REFERRERS] = 'r',
		[VIEW_PATH] = 'p',   [VIEW_RETAINED] = 'd',   [VIEW_INSTANCES] = 'i'
	};
	const struct row *row = page_row(current(b));

	for (enum view view = VIEW_FIELDS; view < ARRAY_SIZE(view_keys); view++)
		if (key == view_keys[view])
			open_view(b, view);
	if (key == '\r' || key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l')
		open_row(b);
	else if (key == ' ' || key == '+' || key == '-')
		expand(b, key == ' ' ? !(row->open && row->children.len) : key == '+');
	else if (key == 'K')
		open_key(b, row);
	else if (key == 'E' || key == 'C')
		expand_all(current(b), key == 'E');
	else if (key == 's' || key == 'S')
		sort(b, key == 'S');
	else if (key == '<' || key == '>')
		scroll_sideways(current(b), key == '<' ? -1 : 1);
	else if (key == '/')
		search(b);
	else if (key == 'n' || key == 'N')
		search_again(b, key == 'n' ? 1 : -1);
}

static void act(struct browser *b, int key)
{
	bool is_help = !strcmp(current(b)->title, "Keys");

	if (key == KEY_LEFT || key == 'h' || key == ESCAPE || key == KEY_BACKSPACE ||
	    key == DELETE || (is_help && (key == 'q' || key == '?')))
		go_back(b);
	else if (key == 'q' || key == KEY_INTERRUPT)
		b->done = true;
	else if (key >= '1' && key < '1' + NR_STARTS)
		choose_start(b, key - '1');
	else if (key == '\t' || key == KEY_BTAB)
		choose_start(b, (b->screen.start + (key == '\t' ? 1 : NR_STARTS - 1)) % NR_STARTS);
	else if (key == '?' || key == KEY_F(1))
		open_text(b, "Keys", help, ARRAY_SIZE(help));
	else if (key == 'w' && b->warnings.len)
		open_text(b, "Warnings", (const char *const *)b->warnings.items, b->warnings.len);
	else if (key == 'w')
		tell(b, "There are no warnings.");
	else if (key == ':')
		run_typed(b);
	else if (key == CONTROL('l'))
		clearok(curscr, true);
	else if (!move_by_key(current(b), key) && page_row(current(b)))
		act_on_row(b, key);
}

/* So the suspects come close to the verdict. */
static void close_summaries(struct row *report)
{
	vec_for_each(section, &report->children)
		(*section)->open = (*section)->is_item;
}

static void offer_all_threads(struct row *threads)
{
	row_add_text(threads, threads->answer, ROW_BLANK, DOC_PLAIN, "");
	row_add_text(threads, threads->answer, ROW_LINE, DOC_COMMAND,
		     "Enter here shows every thread and frame.")
		->subject.command = "stacks --all";
}

/* A start that has no answer says why. The browser begins at the first that has one. */
static int load_starts(struct browser *b, struct error *err)
{
	static const struct question questions[NR_STARTS] = {
		[START_FINDINGS] = { VIEW_COMMAND, .text = "report" },
		[START_OWNERS] = { VIEW_OWNERS, .limit = FIRST_ROWS },
		[START_TYPES] = { VIEW_COMMAND, .text = "types", .limit = MOST_TYPES },
		[START_DOMINATORS] = { VIEW_RETAINED, .node = SUPER_ROOT, .limit = FIRST_ROWS },
		[START_THREADS] = { VIEW_COMMAND, .text = "stacks", .limit = MORE_ROWS },
	};

	b->screen.start = NR_STARTS;
	for (enum start start = 0; start < NR_STARTS; start++) {
		struct page *page = b->pages[start] = page_create(start_names[start]);
		int ret = ask(b->session, &page->top, questions[start], err);

		note_warnings(b, page->top.answer);
		if (ret || !page->top.children.len)
			row_add_text(&page->top, page->top.answer, ROW_PROSE, DOC_PLAIN,
				     ret ? err->text
					 : "There is nothing to show; w shows any warnings.");
		if (!ret)
			b->screen.start = MIN(b->screen.start, start);
		/* If the findings needed malloc's chunks, the other pages must have them too. */
		b->session->native |= start == START_FINDINGS && b->session->whole;
	}
	close_summaries(&b->pages[START_FINDINGS]->top);
	offer_all_threads(&b->pages[START_THREADS]->top);
	prepare_answers(b->session);
	return b->screen.start < NR_STARTS ? 0 : -ENODATA;
}

static void browse(struct browser *b)
{
	terminal_open();
	for (enum start start = 0; start < NR_STARTS; start++)
		page_lay_out(b->pages[start], COLS, NULL);
	for (enum start start = START_OWNERS; start <= START_DOMINATORS; start++)
		place_cursor(b->pages[start]);
	while (!b->done)
		act(b, next_key(b));
	terminal_close();
}

static int browse_run(struct request *request, struct doc *doc, struct error *err)
{
	struct browser b = { request->session };
	struct target *target;
	int ret;

	if (option_given(request, "output") || option_given(request, "json"))
		return error_set(err, -EUSAGE,
				 "'browse' writes no file and no JSON; the other commands do");
	ret = terminal_check(err) ?: session_target(b.session, &target, err);
	if (!ret && option_given(request, "runtime"))
		ret = choose_runtime(b.session, option_text(request, "runtime"), err);
	if (ret)
		return ret;
	if (option_given(request, "runtime"))
		b.session->largest = b.session->heap;
	b.session->interactive = true;
	b.session->native = option_given(request, "native");
	b.screen.target = basename(target->name);
	ret = load_starts(&b, err);
	if (!ret)
		browse(&b);
	for (enum start start = 0; start < NR_STARTS; start++)
		while (b.pages[start])
			b.pages[start] = page_destroy(b.pages[start]);
	warnings_free(&b.warnings);
	strbuf_free(&b.search);
	strbuf_free(&b.command);
	strbuf_free(&b.screen.message);
	strbuf_free(&b.screen.details);
	return ret;
}

static const struct command_ops browse_command = {
	.name = "browse",
	.summary = "Look through the heap on the terminal's full screen",
	.help = "Starts from the findings, owners, types, dominators or threads. From any object\n"
		"you can step to its fields, its referrers and its path from a root, and back.\n"
		"'?' shows the keys, and 'q' quits. It shows the heap's contents.",
	.flags = COMMAND_NOT_IN_SHELL | COMMAND_NO_DOCUMENT,
	.run = browse_run,
};
REGISTER_COMMAND(browse_command);
