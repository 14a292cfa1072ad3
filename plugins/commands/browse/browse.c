/* The `browse` command, and the pages that it starts from. */
#include <curses.h>

#include "inspector/cli/request.h"
#include "inspector/graph/graph.h"
#include "plugins/commands/browse/browser.h"
#include "plugins/commands/browse/terminal.h"

/* Types are searched and sorted, so the page has them all; within reason. */
#define MOST_TYPES 100000

/* Collapse all sections but the suspects, so that those appear right below the verdict. */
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

/* Load the five start pages. One that fails shows its error, and the first that works is chosen. */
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

		keep_warnings(b, page->top.answer);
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
	read_keys(b);
	terminal_close();
}

static int browse_run(struct request *request, struct doc *doc, struct error *err)
{
	struct browser b = { request->session };
	struct target *target;
	int ret;

	if (option_given(request, "output") || option_given(request, "json"))
		return error_set(
			err, -EUSAGE,
			"'browse' cannot write a file or JSON; use another command for that");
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
	.summary = "Browse the heap in a full-screen terminal view",
	.help = "Start from the findings, owners, types, dominators or threads. From any object\n"
		"you can go to its fields, its referrers or its path from a GC root, and back.\n"
		"'?' shows the keys, and 'q' quits. The heap's contents are shown on screen.",
	.flags = COMMAND_NOT_IN_SHELL | COMMAND_NO_DOCUMENT,
	.run = browse_run,
};
REGISTER_COMMAND(browse_command);
