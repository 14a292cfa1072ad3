/* Reading lines from a person: editing, history, and completion of commands, options and types. */
#ifndef CLI_PROMPT_H
#define CLI_PROMPT_H

#include "inspector/cli/session.h"

/* NULL if the terminal cannot be set up. */
struct prompt *prompt_create(struct session *session);
void prompt_destroy(struct prompt *prompt);

/* The next line, which lasts until the next call; "" after Ctrl-C, and NULL at the end. */
const char *prompt_read(struct prompt *prompt);

#endif
