#include "inspector/base/alloc.h"

#include <stdio.h>
#include <unistd.h>

#include "inspector/base/progress.h"

#define ARENA_BLOCK_BYTES (64 * KiB)

struct arena_block {
	struct arena_block *next;
	size_t size;
	u8 data[];
};

static void *checked(void *memory)
{
	if (!memory) {
		restore_terminal();
		fprintf(stderr, "heapscope: %s\n", out_of_memory());
		_exit(1);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xvasprintf(const char *fmt, va_list ap)
{
	char *text;

	return checked(vasprintf(&text, fmt, ap) < 0 ? NULL : text);
}

char *xasprintf(const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	return text;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->block;

	size = ALIGN(size, 8);
	if (!block || size > block->size - arena->used) {
		size_t room = MAX(size, ARENA_BLOCK_BYTES);

		block = xcalloc(1, sizeof(*block) + room);
		block->size = room;
		block->next = arena->block;
		arena->block = block;
		arena->used = 0;
	}
	arena->used += size;
	return block->data + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
	char *text, *copy;
	va_list ap;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	copy = arena_strdup(arena, text);
	free(text);
	return copy;
}

void arena_free(struct arena *arena)
{
	while (arena->block) {
		struct arena_block *next = arena->block->next;

		free(arena->block);
		arena->block = next;
	}
}
