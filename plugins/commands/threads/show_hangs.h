/* Hangs in a document, for `locks` and `report`. */
#ifndef THREADS_SHOW_HANGS_H
#define THREADS_SHOW_HANGS_H

#include "inspector/doc/doc.h"
#include "inspector/waits/hangs.h"

#define UNDECIDED_HANG "One dump cannot tell if this lasts, so take another."

/* A thread's id, or the address of a task. */
struct doc_value actor_id(const struct actor *actor);
/* A list of those, for programs. */
void show_actor_ids(struct doc *doc, const char *key, const struct actor_vec *actors);

/* Add `hangs` and `stalls`. Text leaves out the first @told, which the reader has seen. */
void show_hangs(struct doc *doc, const struct hangs *hangs, size_t told);

#endif
