/* Sentences that several commands say. */
#ifndef COMMON_PHRASES_H
#define COMMON_PHRASES_H

#include "inspector/doc/doc.h"
#include "inspector/heap/heap.h"

/* Say that no path was found, and what that means. */
void say_unreachable(struct doc *doc, const struct heap *heap);
/* Say how to read the steps of a path. @more is a clause about the rest of its notation. */
void say_path_notation(struct doc *doc, const char *more);

#endif
