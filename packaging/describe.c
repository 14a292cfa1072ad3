/*
 * Writes the manual page and the shells' completions from the tables of commands and options, so
 * that they cannot fall behind. Usage: describe man|bash|zsh
 */
#include "inspector/cli/request.h"
#include "inspector/cli/version.h"

/* Print @text, with @escape before each character that is in @special. */
static void put_escaped(const char *text, const char *special, const char *escape)
{
	for (; *text; text++)
		printf("%s%c", strchr(special, *text) ? escape : "", *text);
}

static void man_text(const char *text)
{
	for (const char *p = text; *p; p++) {
		if ((p == text || p[-1] == '\n') && strchr(".'", *p))
			fputs("\\&", stdout);
		if (*p == '\n' && p > text && p[-1] == '\n')
			fputs(".PP", stdout);
		printf("%s%c", strchr("-\\", *p) ? "\\" : "", *p);
	}
	if (!ends_with(text, "\n"))
		putchar('\n');
}

static void man_options(const struct option_spec *specs)
{
	for (; specs && specs->name; specs++) {
		fputs(".TP\n\\fB", stdout);
		if (specs->letter)
			printf("\\-%c, ", specs->letter);
		fputs("\\-\\-", stdout);
		put_escaped(specs->name, "-", "\\");
		printf("\\fR \\fI%s\\fR\n", specs->argument ? specs->argument : "");
		man_text(specs->help);
	}
}

static void write_man(void)
{
	puts(".TH HEAPSCOPE 1 \"\" \"heapscope " HEAPSCOPE_VERSION "\"\n"
	     ".SH NAME\nheapscope \\- tell what holds the memory of a managed program\n"
	     ".SH SYNOPSIS\n.B heapscope\n.I COMMAND TARGET\n.RI [ ARGUMENT ]\\ [ OPTIONS ]\n"
	     ".br\n.B heapscope\n.I TARGET\n"
	     ".SH DESCRIPTION\n"
	     "Reads the heap of a program on .NET, HotSpot or libtenure, with no runtime and no network.\n"
	     ".I TARGET\nis a core dump or an hprof file, compressed or not;\n.B \\-\nfor standard input; or\n"
	     ".BI \\-p \" PID\"\nfor a live process. Without a command it gives the report.\n"
	     ".SH OPTIONS");
	man_options(common_options);
	puts(".SH COMMANDS");
	registry_for_each(command, command_ops) {
		printf(".SS \"%s %s\"\n", command->name,
		       command->arguments ? command->arguments : "");
		man_text(command->summary);
		if (command->help)
			man_text(command->help);
		man_options(command->options);
	}
	puts(".SH EXIT STATUS\n"
	     ".IP 0\nA complete answer.\n.IP 1\nNo answer.\n.IP 2\nWrong usage.\n"
	     ".IP 3\nA partial answer; the warnings say what is missing.\n"
	     ".IP 4\nThe limit of\n.B \\-\\-fail\\-over\nwas passed.\n"
	     ".SH ENVIRONMENT\n"
	     ".IP TMPDIR\nThe folder for temporary files, unless it is a tmpfs.\n"
	     ".IP NO_COLOR\nTurns colours off.\n"
	     ".SH SEE ALSO\nThe manual, in\n.IR share/doc/heapscope .");
}

static void bash_options(const struct option_spec *specs)
{
	for (; specs && specs->name; specs++)
		printf(" --%s", specs->name);
}

static void write_bash(void)
{
	fputs("# shellcheck shell=bash\n_heapscope()\n{\n"
	      "\tlocal word words='' now=${COMP_WORDS[COMP_CWORD]} options='",
	      stdout);
	bash_options(common_options);
	fputs("'\n\tlocal commands='", stdout);
	registry_for_each(command, command_ops)
		printf(" %s", command->name);
	puts("'\n\n\tfor word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n\t\tcase $word in");
	registry_for_each(command, command_ops) {
		printf("\t\t%s) options+='", command->name);
		bash_options(command->options);
		puts("' ;;");
	}
	puts("\t\t*) continue ;;\n\t\tesac\n\t\tcommands=''\n\t\tbreak\n\tdone\n"
	     "\t[[ $now == -* ]] && words=$options || words=$commands\n"
	     "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$now\")\n"
	     "}\ncomplete -o default -F _heapscope heapscope");
}

static void zsh_quoted(const char *text, const char *special)
{
	for (; *text; text++)
		printf("%s%c", *text == '\'' ? "'\\'" : strchr(special, *text) ? "\\" : "", *text);
}

static void zsh_option(const struct option_spec *spec, const char *name)
{
	printf(" '%s[", name);
	zsh_quoted(spec->help, "[]");
	putchar(']');
	if (spec->argument)
		printf(":%s:%s", spec->argument,
		       !strcmp(spec->argument, "PID") ? "_pids"
		       : spec->kind == OPTION_TEXT    ? "_files"
						      : " ");
	putchar('\'');
}

static void zsh_options(const struct option_spec *specs)
{
	for (; specs && specs->name; specs++) {
		char *name = xasprintf("--%s", specs->name);

		zsh_option(specs, name);
		if (specs->letter)
			zsh_option(specs, (char[]){ '-', specs->letter, '\0' });
		free(name);
	}
}

static void write_zsh(void)
{
	fputs("#compdef heapscope\n\nlocal word state\nlocal -a specs commands\n\nspecs=(", stdout);
	zsh_options(common_options);
	puts(" )\ncommands=(");
	registry_for_each(command, command_ops) {
		printf("\t'%s:", command->name);
		zsh_quoted(command->summary, "");
		puts("'");
	}
	puts(")\nfor word in ${words[2,CURRENT-1]}; do\n\tcase $word in");
	registry_for_each(command, command_ops) {
		printf("\t%s) specs+=(", command->name);
		zsh_options(command->options);
		puts(" ); break ;;");
	}
	puts("\tesac\ndone\n_arguments $specs '1: :->first' '*:file:_files' && return\n"
	     "[[ $state == first ]] && { _describe command commands || _files }");
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "man"))
		write_man();
	else if (argc == 2 && !strcmp(argv[1], "bash"))
		write_bash();
	else if (argc == 2 && !strcmp(argv[1], "zsh"))
		write_zsh();
	else
		return EXIT_USAGE;
	return fflush(stdout) ? EXIT_NO_ANSWER : EXIT_COMPLETE;
}
