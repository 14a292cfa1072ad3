/*
 * Small allocations. They do not fail: with no memory for a name or a table row there is no
 * answer to give, so the program ends with a message. Arrays that grow with the number of objects
 * come from bigmem.h, which does report failure.
 */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include <stdarg.h>
#include <stdlib.h>

#include "inspector/base/types.h"

#define __never_null __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) __never_null;
void *xrealloc(void *old, size_t count, size_t size) __never_null;
char *xstrdup(const char *text) __never_null;
char *xasprintf(const char *fmt, ...) __printf(1, 2) __never_null;
char *xvasprintf(const char *fmt, va_list ap) __printf(1, 0) __never_null;

/* Zeroed memory that is all freed at once. A zeroed struct is an empty arena. Not thread-safe. */
struct arena {
	struct arena_block *block;
	size_t used;
};

void *arena_alloc(struct arena *arena, size_t size) __never_null;
void *arena_copy(struct arena *arena, const void *data, size_t size) __never_null;
char *arena_strdup(struct arena *arena, const char *text) __never_null;
char *arena_printf(struct arena *arena, const char *fmt, ...) __printf(2, 3) __never_null;
void arena_free(struct arena *arena);

#endif
