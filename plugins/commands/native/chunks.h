/* malloc's chunks in a document, for `native` and `report`. */
#ifndef NATIVE_CHUNKS_H
#define NATIVE_CHUNKS_H

#include "inspector/doc/doc.h"
#include "inspector/heap/heap.h"

/* Do what show_chunks() needs and can fail. */
int analyse_chunks(struct heap *heap, struct error *err);

/*
 * Add `malloc`, `owners`, `undisposed` and `unreachable`. The last three are null unless @heap, which
 * may be NULL, has chunks and has been analysed.
 */
void show_chunks(struct doc *doc, struct target *target, struct heap *heap, u64 rows);

#endif
