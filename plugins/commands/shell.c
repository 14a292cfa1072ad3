#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspector/base/progress.h"
#include "inspector/cli/output.h"
#include "inspector/cli/prompt.h"
#include "inspector/cli/words.h"
#include "inspector/graph/dominators.h"
#include "inspector/graph/index.h"

#define QUIT (-1)

/* Start `sh -c @pipeline`, and return the stream that feeds it. Unlike popen(), this restores signals. */
static FILE *start_pipeline(const char *pipeline, pid_t *pid)
{
	const char *argv[] = { "sh", "-c", pipeline, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	errno = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	close(ends[0]);
	if (!errno)
		return fdopen(ends[1], "w");
	close(ends[1]);
	return NULL;
}

static int run_words(struct session *session, const struct words *words)
{
	int status, ending = 0;
	FILE *out;
	pid_t pid;

	if (!words->pipeline)
		return command_line_run(words->list.len, words->list.items, session, stdout);
	out = start_pipeline(words->pipeline, &pid);
	if (!out) {
		tell_user("cannot start a shell: ", strerror(errno));
		return EXIT_NO_ANSWER;
	}
	status = command_line_run(words->list.len, words->list.items, session, out);
	fclose(out);
	while (waitpid(pid, &ending, 0) < 0 && errno == EINTR)
		;
	return status || !ending ? status : EXIT_NO_ANSWER;
}

/* Returns an exit status, or QUIT. The shell's own --json and --limit hold for every command. */
static int run_line(const struct request *request, const char *line)
{
	struct words words = {};
	int status = EXIT_COMPLETE;
	size_t first;

	if (option_given(request, "json"))
		vec_push(&words.list, arena_strdup(&words.arena, "--json"));
	if (option_given(request, "limit"))
		vec_push(&words.list,
			 arena_printf(&words.arena, "--limit=%s", option_text(request, "limit")));
	first = words.list.len;
	words_split(&words, line);
	if (words.open_quote || (words.list.len == first && words.pipeline)) {
		tell_user("", words.open_quote ? "a quote is not closed"
					       : "a pipe needs a command before it");
		status = EXIT_USAGE;
	} else if (words.list.len > first) {
		const char *name = words.list.items[first];

		status = !strcmp(name, "quit") || !strcmp(name, "exit")
				 ? QUIT
				 : run_words(request->session, &words);
	}
	fflush(stdout);
	words_free(&words);
	return status;
}

/* Replace @text with the next line of standard input, or in UTF-16 with all lines. */
static bool read_script(struct strbuf *text)
{
	struct strbuf raw = {};

	for (int c; (c = getchar()) != EOF;) {
		vec_push(&raw, c);
		if (c == '\n' && !text_is_utf16(cursor_make(raw.items, raw.len)))
			break;
	}
	if (!raw.len)
		return false;
	text->len = 0;
	strbuf_add_file_text(text, cursor_make(raw.items, raw.len));
	strbuf_free(&raw);
	return true;
}

/* Goes on after a command that fails, and ends with the first status that is not 0. */
static int run_script(const struct request *request)
{
	int status = EXIT_COMPLETE, worst = EXIT_COMPLETE;
	struct strbuf text = {};
	char *rest = NULL;

	while (status != QUIT && (rest || read_script(&text))) {
		const char *line;

		rest = rest ? rest : (char *)strbuf_text(&text);
		line = strsep(&rest, "\r\n");
		status = run_line(request, line);
		if (!worst && status != QUIT)
			worst = status;
	}
	strbuf_free(&text);
	return worst;
}

static int converse(const struct request *request, struct error *err)
{
	struct prompt *prompt = prompt_create(request->session);
	const char *line;

	if (!prompt)
		return error_set(err, -ENOTTY, "cannot set up the terminal");
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
	/* Most questions need these. If this fails, the first such question says why. */
	if (request->session->heap)
		heap_dominators(request->session->heap, NULL);
	puts("'help' lists the commands; Tab completes, Ctrl-C stops a command, Ctrl-D exits.");
	do {
		set_interrupted(false);
		line = prompt_read(prompt);
	} while (line && run_line(request, line) != QUIT);
	prompt_destroy(prompt);
	return EXIT_COMPLETE;
}

static int shell_run(struct request *request, struct doc *doc, struct error *err)
{
	struct session *session = request->session;
	struct target *target;
	struct heap *heap;
	int ret;

	if (session->spec.path && !strcmp(session->spec.path, "-"))
		return error_set(
			err, -EUSAGE,
			"the shell reads its commands from standard input, so the dump must be a file");
	if (option_given(request, "output"))
		return error_set(err, -EUSAGE, "give -o to a command within the shell");
	ret = session_target(session, &target, err);
	if (ret)
		return ret;
	session->interactive = true;
	/* Without a heap there are still threads to ask about. */
	if (request_heap(request, &heap, err))
		tell_user("warning: ", err->text);
	if (session->heap)
		heap_allow_indexes(session->heap);
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? converse(request, err)
							     : run_script(request);
}

static const struct command_ops shell_command = {
	.name = "shell",
	.summary = "Load a dump or process once, and run many commands on it",
	.help = "Type the other commands without their TARGET. The heap is analysed only once,\n"
		"and a live process is copied only once. 'COMMAND | PROGRAM' pipes the output,\n"
		"and 'quit' exits. Commands on standard input run as a script, which exits with\n"
		"the first status that is not 0. History is kept in ~/.heapscope_history.",
	.flags = COMMAND_NOT_IN_SHELL | COMMAND_NO_DOCUMENT,
	.run = shell_run,
};
REGISTER_COMMAND(shell_command);
