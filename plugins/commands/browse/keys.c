/* What each key does, and the line in which the user types a search or a command. */
#include <curses.h>

#include "plugins/commands/browse/browser.h"
#include "plugins/commands/browse/terminal.h"

#define ESCAPE	   27
#define DELETE	   127
#define CONTROL(c) ((c)&0x1f)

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
	"w                 Show the warnings: what is missing from a partial answer",
	"Ctrl-C            Stop a slow answer, or else quit",
	"q                 Quit",
};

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
		expand_row(b, key == ' ' ? !(row->open && row->children.len) : key == '+');
	else if (key == 'K')
		open_key(b, row);
	else if (key == 'E' || key == 'C')
		expand_all(current(b), key == 'E');
	else if (key == 's' || key == 'S')
		sort_table(b, key == 'S');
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

void read_keys(struct browser *b)
{
	while (!b->done)
		act(b, next_key(b));
}
