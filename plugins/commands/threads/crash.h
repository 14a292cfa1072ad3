/* Why the process died, for `info` and `report`. */
#ifndef THREADS_CRASH_H
#define THREADS_CRASH_H

#include "inspector/doc/doc.h"
#include "inspector/heap/runtime.h"
#include "inspector/unwind/unwind.h"

/*
 * Add `crash` to the open section; it is null, and people see nothing, if the process did not die.
 * @heap may be NULL. The program's messages are left out unless @values is set.
 */
void show_crash(struct doc *doc, struct target *target, struct heap *heap, bool values);

/* Fill in a zeroed @death if the runtime can tell. The caller frees its exceptions. */
bool explain_death(struct heap *heap, struct death *death);

/* Such as "SIGSEGV". */
struct number_text signal_name(int signal);

#endif
