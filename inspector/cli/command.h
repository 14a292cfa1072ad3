/*
 * Commands are thin: they take a request, ask the heap, and fill a document.
 *
 * To add one: write run() in a file under plugins/commands/, and REGISTER_COMMAND() the table.
 * Its help, and the parsing and checking of its options, come from the table.
 */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "inspector/doc/doc.h"

struct heap;
struct language_ops;
struct session;

enum exit_status {
	EXIT_COMPLETE,
	EXIT_NO_ANSWER,
	EXIT_USAGE,
	EXIT_PARTIAL,
	EXIT_OVER_LIMIT,
};

enum option_kind {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_COUNT, /* at least 1 */
	OPTION_SIZE,
};

/* Commands that share an option's name give it the same kind. A table ends with an empty entry. */
struct option_spec {
	const char *name;
	enum option_kind kind;
	const char *argument; /* its name in the help, unless this is a flag */
	const char *help;
	char letter; /* or 0 */
};

struct option_value {
	const struct option_spec *spec;
	const char *text;
	u64 number;
};

struct request {
	const struct command_ops *command;
	struct session *session;     /* of the TARGET */
	VEC(const char *) arguments; /* those after the TARGET */
	VEC(struct option_value) options;
	u32 needs;	   /* what the answer relies on, as LACKS_ flags */
	bool over_limit;   /* set by the command when --fail-over is passed */
	bool output_taken; /* set by a command that wrote something else in the document's place */
};

/* It takes no TARGET, and opens its arguments with request_spec(). */
#define COMMAND_OWN_TARGETS 0x1u
/* Its TARGET must be -p PID. */
#define COMMAND_LIVE_ONLY 0x2u
/* -o names a file that it writes itself; its document goes to standard output. */
#define COMMAND_OWN_OUTPUT 0x4u
/* It makes no sense on a target that is already loaded. */
#define COMMAND_NOT_IN_SHELL 0x8u
/* It runs other commands: it gets no document, and returns an exit status or an error. */
#define COMMAND_NO_DOCUMENT 0x10u
/* It covers all the runtimes of a process itself, and so runs only once. */
#define COMMAND_WHOLE_PROCESS 0x100u

struct command_ops {
	const char *name;
	const char *summary;   /* the question that it answers, in one line */
	const char *help;      /* paragraphs for --help, wrapped at 80 columns */
	const char *arguments; /* for the usage line, such as "[ADDRESS]"; or NULL */
	u32 min_arguments, max_arguments;
	u32 flags;
	const struct option_spec *options;

	/*
	 * Do what can fail before filling @doc. The answer is partial if the heap lacks what the
	 * command relied on, or if it fails with -EPARTIAL.
	 */
	int (*run)(struct request *request, struct doc *doc, struct error *err);

	/* If its argument is a statement that the shell must not split into words; else NULL. */
	const struct language_ops *language;
};

DECLARE_REGISTRY(command_ops);
#define REGISTER_COMMAND(ops) REGISTER(command_ops, ops)

const struct command_ops *command_find(const char *name);

/* The options of every command. */
extern const struct option_spec common_options[];

/* The last value given for --@name. */
bool option_given(const struct request *request, const char *name);
const char *option_text(const struct request *request, const char *name); /* or NULL */
u64 option_number(const struct request *request, const char *name, u64 otherwise);

/* The heap of the TARGET, walked. */
int request_heap(struct request *request, struct heap **heap, struct error *err);

/* Append a command line, quoted for a shell, that runs @command on this TARGET. @argument may be NULL. */
void request_suggest(const struct request *request, const char *command, const char *argument,
		     struct strbuf *out);

#endif
