#include "plugins/commands/browse/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "inspector/base/fit.h"
#include "inspector/base/progress.h"

/* This comes last, since it makes macros of words such as "columns" and "cursor_left". */
#include <term.h>

/* How long an Escape waits for the rest of a key's sequence. */
#define ESCAPE_MS 25
/* A signal that comes just before poll() is noticed after this. */
#define POLL_MS 500

static const int fatal_signals[] = { SIGHUP,  SIGQUIT, SIGILL,	SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGSYS };

/* A process has one terminal, and a signal handler must find it. */
static struct {
	const char *type;
	SCREEN *screen;
	struct termios modes;
	char leave[256]; /* the codes that undo what ncurses has set up */
	struct sigaction earlier[ARRAY_SIZE(fatal_signals)], earlier_interrupt;
	bool utf8;
	attr_t pens[PEN_SELECTED + 1];
} terminal;

static const char *capability(const char *name)
{
	const char *codes = tigetstr(name);

	return codes && (intptr_t)codes != -1 ? codes : "";
}

static int keep_code(int code)
{
	size_t length = strlen(terminal.leave);

	if (length + 1 < sizeof(terminal.leave))
		terminal.leave[length] = code;
	return code;
}

static bool can_drive(const char *type)
{
	bool has_cursor;
	int status;

	if (setupterm(type, STDOUT_FILENO, &status) != OK)
		return false;
	has_cursor = *capability("cup");
	del_curterm(cur_term);
	return has_cursor;
}

/* Over SSH, the server often lacks the entry of the user's own terminal. */
int terminal_check(struct error *err)
{
	const char *own = getenv("TERM");
	const char *types[] = { own && *own ? own : "xterm", "xterm", "vt100" };

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || (own && !strcmp(own, "dumb")))
		return error_set(
			err, -ENOTTY,
			"'browse' needs a terminal with a full screen; use 'shell' or 'query' instead");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		terminal.type = types[i];
		if (can_drive(types[i]))
			return 0;
	}
	return error_set(
		err, -ENOTTY,
		"there is no terminfo entry for '%s'; install ncurses-base, or set TERMINFO to a copy of /lib/terminfo",
		types[0]);
}

/* endwin() is not safe in a signal handler. */
static void restore(void)
{
	(void)!write(STDOUT_FILENO, terminal.leave, strlen(terminal.leave));
	tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
}

static void on_fatal_signal(int signal)
{
	restore();
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.earlier[i], NULL);
	raise(signal);
}

static void catch_signals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &terminal.earlier[i]);
		if (terminal.earlier[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i],
				  &(struct sigaction){ .sa_handler = on_fatal_signal,
						       .sa_flags = SA_NODEFER },
				  NULL);
	}
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt },
		  &terminal.earlier_interrupt);
	set_terminal_restorer(restore);
}

static void choose_pens(void)
{
	const char *no_colour = getenv("NO_COLOR");
	attr_t *pens = terminal.pens;

	pens[PEN_STRONG] = pens[PEN_WARNING] = A_BOLD;
	pens[PEN_FAINT] = A_DIM;
	pens[PEN_BAR] = pens[PEN_SELECTED] = A_REVERSE;
	if ((no_colour && *no_colour) || !has_colors() || start_color() || use_default_colors())
		return;
	init_pair(PEN_ACCENT, COLOR_CYAN, -1);
	init_pair(PEN_WARNING, COLOR_RED, -1);
	init_pair(PEN_BAR, COLOR_WHITE, COLOR_BLUE);
	pens[PEN_ACCENT] = COLOR_PAIR(PEN_ACCENT);
	pens[PEN_WARNING] |= COLOR_PAIR(PEN_WARNING);
	pens[PEN_BAR] = COLOR_PAIR(PEN_BAR);
}

void terminal_open(void)
{
	static const char *const undo[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	/* The user's locale is often not installed on the server either. */
	if (!setlocale(LC_CTYPE, ""))
		setlocale(LC_CTYPE, "C.UTF-8");
	terminal.utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	tcgetattr(STDIN_FILENO, &terminal.modes);
	/* ncurses then takes only the signals for a resize and for Ctrl-Z. */
	catch_signals();
	terminal.screen = newterm(terminal.type, stdout, stdin);
	for (size_t i = 0; i < ARRAY_SIZE(undo); i++)
		tputs(capability(undo[i]), 1, keep_code);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_MS);
	typeahead(-1);
	choose_pens();
}

void terminal_close(void)
{
	endwin();
	delscreen(terminal.screen);
	set_terminal_restorer(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.earlier[i], NULL);
	sigaction(SIGINT, &terminal.earlier_interrupt, NULL);
}

int terminal_key(bool wait)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };

	for (;;) {
		int key = interrupted() ? KEY_INTERRUPT : getch();

		if (key == KEY_INTERRUPT)
			set_interrupted(false);
		if (key != ERR || !wait)
			return key;
		if (poll(&input, 1, POLL_MS) > 0 && input.revents != POLLIN)
			return KEY_GONE;
	}
}

/* Without UTF-8, each column of another character is a '?'. */
static void put_ascii(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += MAX(length, 1)) {
		u32 c = '?';

		length = utf8_decode((const u8 *)text + at, size - at, &c);
		for (size_t n = text_width(text + at, length); n; n--)
			addch(c < 0x80 ? c : starts_with(text + at, ELLIPSIS) ? '~' : '?');
	}
}

void terminal_put(int y, int x, int width, enum pen pen, const char *text, size_t size)
{
	width = MIN(width, COLS - x);
	if (width <= 0 || move(y, x) == ERR)
		return;
	size = text_prefix(text, size, width);
	attrset(terminal.pens[pen]);
	if (terminal.utf8)
		addnstr(text, size);
	else
		put_ascii(text, size);
}

void terminal_fill(int y, enum pen pen)
{
	mvhline(y, 0, ' ' | terminal.pens[pen], COLS);
}
