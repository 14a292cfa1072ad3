#include <signal.h>
#include <unistd.h>

#include "inspector/cli/options.h"

/* Dumps are read through mappings, where a missing page is a signal rather than an error. */
static void on_lost_page(int signal)
{
	static const char message[] =
		"heapscope: a file was truncated or changed while it was being read, or its disk failed; wait until the dump is fully written, and try again\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_NO_ANSWER);
}

int main(int argc, char **argv)
{
	signal(SIGBUS, on_lost_page);
	/* Turn a closed pipe or a file size limit into a failed write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (argc < 2) {
		help_overview(stderr, false);
		return EXIT_USAGE;
	}
	return command_line_run(argc - 1, argv + 1, NULL, stdout);
}
