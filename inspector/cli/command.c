/* Running one command line: from its words to a request, a document and an exit status. */
#include "inspector/cli/request.h"

#include <sys/stat.h>
#include <unistd.h>

#include "inspector/base/bigmem.h"
#include "inspector/base/jobs.h"
#include "inspector/base/progress.h"
#include "inspector/cli/options.h"
#include "inspector/cli/output.h"
#include "inspector/cli/version.h"

const struct command_ops *command_find(const char *name)
{
	registry_for_each(command, command_ops)
		if (!strcmp(command->name, name))
			return command;
	return NULL;
}

int request_heap(struct request *request, struct heap **heap, struct error *err)
{
	request->needs |= LACKS_OBJECTS;
	return session_loaded_heap(request->session, heap, err);
}

int request_native_heap(struct request *request, struct heap **heap, struct error *err)
{
	request->session->native = true;
	return request_heap(request, heap, err);
}

static void add_word(struct strbuf *out, const char *word)
{
	strbuf_puts(out, " ");
	strbuf_add_quoted(out, word);
}

void request_suggest(const struct request *request, const char *command, const char *argument,
		     struct strbuf *out)
{
	const struct session *session = request->session;
	const char *path = session->spec.path;

	strbuf_printf(out, "%s%s", session->interactive ? "" : "heapscope ", command);
	if (!session->interactive) {
		if (path) {
			strbuf_puts(out, path[0] == '-' && path[1] ? " ./" : " ");
			strbuf_add_quoted(out, path);
		} else {
			strbuf_printf(out, " -p %d", session->spec.pid);
		}
		if (session->spec.member) {
			add_word(out, "--member");
			add_word(out, session->spec.member);
		}
		if (session->spec.sysroot) {
			add_word(out, "--sysroot");
			add_word(out, session->spec.sysroot);
		}
		for (const char *const *app = session->spec.apps; *app; app++) {
			add_word(out, "--app");
			add_word(out, *app);
		}
		vec_for_each(option, &request->options) {
			if (!strcmp(option->spec->name, "plugin")) {
				add_word(out, "--plugin");
				add_word(out, option->text);
			}
		}
	}
	if (session->others.len) {
		add_word(out, "--runtime");
		add_word(out, session->heap->runtime.ops->name);
	}
	if (argument && *argument == '-')
		add_word(out, "--");
	if (argument)
		add_word(out, argument);
}

void session_report(struct session *session, struct doc *doc)
{
	if (session->target)
		vec_for_each(text, &session->target->warnings)
			doc_warn(doc, "%s", *text);
	if (session_is_partial(session))
		doc->incomplete = true;
}

static const char *take_argument(struct request *request)
{
	const char *first = request->arguments.items[0];

	memmove(request->arguments.items, request->arguments.items + 1,
		--request->arguments.len * sizeof(first));
	return first;
}

/* A lone word that is no command is a dump, unless it looks like a mistyped command. */
static int choose_command(struct request *request, bool in_shell, struct error *err)
{
	const char *word = request->arguments.len ? request->arguments.items[0] : NULL;

	request->command = word ? command_find(word) : NULL;
	if (request->command) {
		take_argument(request);
		return 0;
	}
	if (word && (in_shell || request->arguments.len > 1 || option_given(request, "pid") ||
		     (access(word, F_OK) && !strpbrk(word, "./-"))))
		return error_set(err, -EUSAGE, "'%s' is not a command%s", word,
				 in_shell ? "" : ", nor a file");
	if (!word && !option_given(request, "pid"))
		return error_set(err, -EUSAGE, "name a command, or a dump to report on");
	request->command = command_find("report");
	return request->command ? 0 : error_set(err, -EUSAGE, "name a command");
}

static int choose_target(struct request *request, struct error *err)
{
	const struct command_ops *command = request->command;
	const char *sysroot = option_text(request, "sysroot"), *path = NULL;
	bool live = option_given(request, "pid");
	struct stat st;

	if (sysroot && (stat(sysroot, &st) || !S_ISDIR(st.st_mode)))
		return error_set(err, -ENOTDIR, "--sysroot '%s' is not a directory", sysroot);
	if (command->flags & COMMAND_OWN_TARGETS)
		return live ? error_set(err, -EUSAGE, "'%s' takes files, not -p", command->name)
			    : 0;
	if (!live && (command->flags & COMMAND_LIVE_ONLY))
		return error_set(err, -EUSAGE, "'%s' needs -p PID", command->name);
	if (!live && !request->arguments.len)
		return error_set(err, -EUSAGE, "'%s' needs a dump file, or -p PID", command->name);
	if (!live)
		path = take_argument(request);
	request->session->spec = request_spec(request, path);
	return 0;
}

static int check_in_shell(const struct request *request, struct error *err)
{
	if (request->command->flags & COMMAND_NOT_IN_SHELL)
		return error_set(err, -EUSAGE, "'%s' does not run in the shell",
				 request->command->name);
	if (option_given(request, "pid") || option_given(request, "sysroot") ||
	    option_given(request, "member"))
		return error_set(err, -EUSAGE, "the shell's target is already open");
	if (option_given(request, "app"))
		return error_set(err, -EUSAGE, "give --app when you start the shell");
	return 0;
}

static int check_arguments(const struct request *request, struct error *err)
{
	const struct command_ops *command = request->command;

	if (request->arguments.len < command->min_arguments)
		return error_set(err, -EUSAGE, "'%s' needs %s", command->name, command->arguments);
	if (request->arguments.len > command->max_arguments)
		return error_set(err, -EUSAGE, "'%s' does not take the extra argument '%s'",
				 command->name, request->arguments.items[command->max_arguments]);
	return options_check(request, err);
}

static void apply_resources(const struct request *request)
{
	jobs_start(option_number(request, "jobs", 0));
	if (option_given(request, "max-memory"))
		big_set_limit(option_number(request, "max-memory", 0));
}

/* A shell prints each of the target's warnings only once. */
static void print_warnings(struct session *session, const struct doc *doc)
{
	vec_for_each(text, &doc->warnings) {
		bool said = false;

		for (size_t i = 0; i < session->warnings_said && !doc->incomplete; i++)
			said |= !strcmp(*text, session->target->warnings.items[i]);
		if (!said)
			tell_user("warning: ", *text);
	}
	session->warnings_said = session->target ? session->target->warnings.len : 0;
}

/* Report how long a live process was stopped. */
static void show_pause(const struct request *request, struct doc *doc)
{
	const struct target *target = request->session->target;

	if (!target || !target->was_live || request->output_taken || doc->depth)
		return;
	doc_field(doc, "pause_ms", NULL, doc_real(target->pause_ms));
	if (!request->session->interactive)
		doc_say(doc, DOC_FAINT, "The process was stopped for %.1f ms.", target->pause_ms);
}

/* A partial answer may have no table at all. That is not a usage error. */
static int check_one_table(const struct doc *doc, struct error *err)
{
	if (!doc->writer->one_table || doc->nr_tables == 1 || (!doc->nr_tables && doc->incomplete))
		return 0;
	return error_set(
		err, -EUSAGE,
		"a %s file holds one table, and this answer of '%s' has %s; use .json, or 'query'",
		doc->writer->extension, doc->command, doc->nr_tables ? "several" : "none");
}

static int fill(struct request *request, struct doc *doc, struct error *err)
{
	int ret;

	session_serve(request->session, &request->needs);
	apply_resources(request);
	ret = run_on_runtimes(request, doc, err);
	if (!ret && interrupted())
		ret = error_set(err, -EINTR, "interrupted");
	session_report(request->session, doc);
	session_serve(request->session, NULL);
	if (ret != -EPARTIAL)
		return ret;
	doc_warn(doc, "%s", err->text);
	doc->incomplete = true;
	return 0;
}

/* Returns an exit status, or an error. */
static int run(struct request *request, FILE *out, struct error *err)
{
	struct session *session = request->session;
	struct output output;
	struct doc *doc = &output.doc;
	char process[32];
	int ret = output_open(&output, request, out, err);

	if (ret)
		return ret;
	snprintf(process, sizeof(process), "process %d", session->spec.pid);
	doc->subject = session->spec.pid ? process : session->spec.path;
	ret = fill(request, doc, err) ?: check_one_table(doc, err);
	if (!ret)
		show_pause(request, doc);
	/* Finish a document that was begun, but mark it as incomplete. */
	if (!ret || doc->begun)
		doc_finish(doc, !ret && !doc->incomplete);
	fflush(doc->out);
	print_warnings(session, doc);
	if (ret) {
		output_close(&output, false, NULL);
		return ret;
	}
	ret = output_close(&output, true, err);
	if (ret)
		return ret;
	if (request->over_limit)
		return EXIT_OVER_LIMIT;
	return doc->incomplete ? EXIT_PARTIAL : EXIT_COMPLETE;
}

/* Answer --version, --help and "help [COMMAND]". */
static bool give_help(struct request *request, bool in_shell, FILE *out)
{
	bool by_word = request->arguments.len && !strcmp(request->arguments.items[0], "help");
	const struct command_ops *command = NULL;

	if (option_given(request, "version")) {
		fputs("heapscope " HEAPSCOPE_VERSION "\n", out);
		return true;
	}
	if (!by_word && !option_given(request, "help"))
		return false;
	if (request->arguments.len > by_word)
		command = command_find(request->arguments.items[by_word]);
	if (command)
		help_command(out, command, in_shell);
	else
		help_overview(out, in_shell);
	return true;
}

static int run_bare(struct request *request, struct error *err)
{
	apply_resources(request);
	return request->command->run(request, NULL, err);
}

static int dispatch(struct request *request, bool in_shell, FILE *out, struct error *err)
{
	int ret;

	if (give_help(request, in_shell, out))
		return EXIT_COMPLETE;
	ret = choose_command(request, in_shell, err);
	if (!ret)
		ret = in_shell ? check_in_shell(request, err) : choose_target(request, err);
	if (!ret)
		ret = check_arguments(request, err);
	if (ret)
		return ret;
	return request->command->flags & COMMAND_NO_DOCUMENT ? run_bare(request, err)
							     : run(request, out, err);
}

enum exit_status command_line_run(int argc, char **argv, struct session *session, FILE *out)
{
	struct session own = {};
	struct request request = { .session = session ? session : &own };
	struct error err = {};
	int ret = options_load_plugins(argc, argv, &err);

	if (!ret)
		ret = options_parse(&request, argc, argv, &err);
	if (!ret)
		ret = dispatch(&request, session, out, &err);
	if (ret < 0)
		tell_user("", err.text);
	if (ret == -EUSAGE)
		fprintf(stderr, "Try '%shelp%s%s'.\n", session ? "" : "heapscope ",
			request.command ? " " : "", request.command ? request.command->name : "");
	session_close(&own);
	vec_free(&request.arguments);
	vec_free(&request.options);
	if (ret < 0)
		return ret == -EUSAGE ? EXIT_USAGE : EXIT_NO_ANSWER;
	return ret;
}

int command_line_fill(int argc, char **argv, struct session *session, struct doc *doc,
		      struct error *err)
{
	struct request request = { .session = session };
	int ret = options_parse(&request, argc, argv, err) ?: choose_command(&request, true, err);

	if (!ret)
		ret = check_in_shell(&request, err) ?: check_arguments(&request, err);
	if (!ret && (option_given(&request, "output") || option_given(&request, "json") ||
		     (request.command->flags & (COMMAND_NO_DOCUMENT | COMMAND_OWN_OUTPUT))))
		ret = error_set(err, -EUSAGE,
				"files and JSON cannot be written from here; use the shell");
	if (!ret) {
		doc->command = request.command->name;
		doc->limit = MAX(doc->limit, option_number(&request, "limit", 0));
		ret = fill(&request, doc, err);
	}
	vec_free(&request.arguments);
	vec_free(&request.options);
	return ret;
}
