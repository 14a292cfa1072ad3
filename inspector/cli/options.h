/* From the words of a command line to options and arguments, and the help for them. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "inspector/cli/request.h"

int plugin_load(const char *path, struct error *err);
int options_load_plugins(int argc, char **argv, struct error *err);
/* Fill request->options and ->arguments. The options of any command are taken, anywhere. */
int options_parse(struct request *request, int argc, char **argv, struct error *err);
/* Refuse the options that request->command does not have. */
int options_check(const struct request *request, struct error *err);

void help_overview(FILE *out, bool in_shell);
void help_command(FILE *out, const struct command_ops *command, bool in_shell);

#endif
