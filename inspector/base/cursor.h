/*
 * Parsers get untrusted bytes only from a cursor. Reading past the end sets @failed for good and
 * yields zeros or NULL, so a parser reads a whole record and then checks once.
 */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include "inspector/base/types.h"

struct cursor {
	const u8 *data;
	size_t pos, len; /* pos <= len always holds */
	bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t len)
{
	return (struct cursor){ .data = data, .len = data ? len : 0, .failed = !data };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->len - c->pos;
}

/* The next @n bytes, or NULL. */
static inline const void *cursor_take(struct cursor *c, u64 n)
{
	if (unlikely(c->failed || n > cursor_left(c))) {
		c->failed = true;
		c->pos = c->len;
		return NULL;
	}
	c->pos += n;
	return c->data + c->pos - n;
}

static inline void cursor_seek(struct cursor *c, u64 pos)
{
	c->failed |= pos > c->len;
	c->pos = c->failed ? c->len : pos;
}

/* A cursor over the next @n bytes, which this one passes. */
static inline struct cursor cursor_sub(struct cursor *c, u64 n)
{
	return cursor_make(cursor_take(c, n), n);
}

static inline bool cursor_read(struct cursor *c, void *out, size_t n)
{
	const void *bytes = cursor_take(c, n);

	if (bytes)
		memcpy(out, bytes, n);
	else
		memset(out, 0, n);
	return bytes;
}

/* Whether the next bytes are @magic, less its NUL. */
static inline bool cursor_starts_with(struct cursor c, const char *magic)
{
	const void *bytes = cursor_take(&c, strlen(magic));

	return bytes && !memcmp(bytes, magic, strlen(magic));
}

/* Little-endian: cursor_u8(), cursor_u16(), cursor_u32() and cursor_u64(). */
#define DEFINE_CURSOR_READ(type)                           \
	static inline type cursor_##type(struct cursor *c) \
	{                                                  \
		type value;                                \
                                                           \
		cursor_read(c, &value, sizeof(value));     \
		return value;                              \
	}

DEFINE_CURSOR_READ(u8)
DEFINE_CURSOR_READ(u16)
DEFINE_CURSOR_READ(u32)
DEFINE_CURSOR_READ(u64)

/* A NUL-terminated string, or NULL. */
static inline const char *cursor_string(struct cursor *c)
{
	return cursor_take(
		c, c->failed ? 1 : strnlen((const char *)c->data + c->pos, cursor_left(c)) + 1);
}

#endif
