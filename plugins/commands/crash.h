/* Why the process died, for `info` and `report`. */
#ifndef COMMANDS_CRASH_H
#define COMMANDS_CRASH_H

#include "inspector/cli/doc.h"
#include "inspector/heap/heap.h"

/*
 * Add `crash` to the open section; it is null, and people see nothing, if the process did not die.
 * @heap may be NULL. The program's messages are left out unless @values is set.
 */
void show_crash(struct doc *doc, struct target *target, struct heap *heap, bool values);

/* Such as "SIGSEGV". */
struct number_text signal_name(int signal);

#endif
