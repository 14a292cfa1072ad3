/* The help, made from the tables of commands and options. */
#include "inspector/cli/options.h"

static void list_options(FILE *out, const char *title, const struct option_spec *specs)
{
	struct strbuf usage = {};

	if (specs)
		fprintf(out, "\n%s:\n", title);
	for (; specs && specs->name; specs++) {
		usage.len = 0;
		if (specs->letter)
			strbuf_printf(&usage, "-%c, ", specs->letter);
		strbuf_printf(&usage, "--%s %s", specs->name,
			      specs->argument ? specs->argument : "");
		fprintf(out, "  %-20s %s\n", strbuf_text(&usage), specs->help);
	}
	strbuf_free(&usage);
}

void help_overview(FILE *out, bool in_shell)
{
	if (!in_shell)
		fputs("Usage: heapscope COMMAND TARGET [ARGUMENT] [OPTIONS]\n"
		      "       heapscope TARGET        the same as: heapscope report TARGET\n"
		      "\n"
		      "Shows what holds the memory of a managed program. TARGET is a dump file,\n"
		      "- for standard input, or -p PID for a live process.\n"
		      "\n",
		      out);
	fputs("Commands:\n", out);
	registry_for_each(command, command_ops)
		if (!in_shell || !(command->flags & COMMAND_NOT_IN_SHELL))
			fprintf(out, "  %-12s %s\n", command->name, command->summary);
	if (in_shell)
		return;
	list_options(out, "Options", common_options);
	fputs("\nExit status: 0 a complete answer, 1 no answer, 2 wrong usage,\n"
	      "3 a partial answer, 4 over the --fail-over limit.\n"
	      "'heapscope COMMAND --help' describes a command.\n",
	      out);
}

void help_command(FILE *out, const struct command_ops *command, bool in_shell)
{
	const char *target = command->flags & COMMAND_LIVE_ONLY ? " -p PID" : " TARGET";

	fprintf(out, "Usage: %s%s%s%s%s [OPTIONS]\n\n%s\n", in_shell ? "" : "heapscope ",
		command->name, in_shell || (command->flags & COMMAND_OWN_TARGETS) ? "" : target,
		command->arguments ? " " : "", command->arguments ? command->arguments : "",
		command->summary);
	if (command->help)
		fprintf(out, "\n%s%s", command->help, ends_with(command->help, "\n") ? "" : "\n");
	list_options(out, "Options", command->options);
	if (!in_shell)
		list_options(out, "Options of every command", common_options);
}
