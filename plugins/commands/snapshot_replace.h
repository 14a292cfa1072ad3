/* Which existing files `snapshot` may write over. */
#ifndef COMMANDS_SNAPSHOT_REPLACE_H
#define COMMANDS_SNAPSHOT_REPLACE_H

#include "inspector/cli/session.h"

/*
 * Fail unless nothing of value is lost by writing @path: it does not exist, is empty, or is a
 * snapshot of the program that @session is about. The process is not stopped for this.
 */
int check_replaceable(struct session *session, const char *path, struct error *err);

#endif
