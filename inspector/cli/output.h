/* Where a command's document goes, and in which form. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "inspector/cli/request.h"

struct output {
	struct doc doc;
	const char *path; /* from -o, or NULL */
	struct new_file file;
};

/* Set up output->doc from --json, -o and --limit. Without -o it goes to @stream. */
int output_open(struct output *output, const struct request *request, FILE *stream,
		struct error *err);
/* With @keep, check that all was written and commit the file. A closed pipe is not an error. */
int output_close(struct output *output, bool keep, struct error *err);

/* Print "heapscope: @label@text" on standard error, with the text made safe for a terminal. */
void tell_user(const char *label, const char *text);

#endif
