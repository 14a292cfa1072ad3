/* What heapscope's own commands can do with a request, beyond what command.h offers to plugins. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "inspector/cli/command.h"
#include "inspector/cli/session.h"

/* How to open @path, or with NULL the process given by -p, under this request's options. */
struct target_spec request_spec(const struct request *request, const char *path);

/* The value of an option that is repeated: that at @index, or else the last; or NULL. */
const char *option_text_at(const struct request *request, const char *name, size_t index);

/* As request_heap(), but with malloc's chunks. Do not use a heap that was requested earlier. */
int request_native_heap(struct request *request, struct heap **heap, struct error *err);

/* Switch session->heap to the runtime called @name. */
int choose_runtime(struct session *session, const char *name, struct error *err);
/* Run the command on the runtime that was asked for, or else on each. */
int run_on_runtimes(struct request *request, struct doc *doc, struct error *err);

/* Add the warnings of @session to @doc, and mark it incomplete if needed data was missing. */
void session_report(struct session *session, struct doc *doc);

/*
 * Run one command line, without the program's name, and return its exit status. Results go to @out
 * and messages to standard error. Given a @session, the line names no TARGET.
 */
enum exit_status command_line_run(int argc, char **argv, struct session *session, FILE *out);
/* The same within a program that shows @doc by itself. Nothing is printed, and @doc is not finished. */
int command_line_fill(int argc, char **argv, struct session *session, struct doc *doc,
		      struct error *err);

#endif
