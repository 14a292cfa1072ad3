/* Hangs in a document, for `locks` and `report`. */
#ifndef THREADS_SHOW_HANGS_H
#define THREADS_SHOW_HANGS_H

#include "inspector/doc/doc.h"
#include "inspector/waits/hangs.h"

#define UNDECIDED_HANG "This may be temporary; take another dump to check."

/* A thread's id, or the address of a task. */
struct doc_value actor_id(const struct actor *actor);
/* A list of those, for programs. */
void show_actor_ids(struct doc *doc, const char *key, const struct actor_vec *actors);

/* Add `hangs` and `stalls`. Text leaves out the first @told, which the reader has seen. */
void show_hangs(struct doc *doc, const struct hangs *hangs, size_t told);

#define UNREAD_WAITS \
	"Cannot tell if it hangs: without the C library's file, its locks cannot be read."

/* If threads wait in code whose file is missing, say so, and make the answer partial. */
void warn_of_unread_waits(struct doc *doc, const struct waits *waits);

#endif
