/* Building text, and making a dump's bytes safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "inspector/base/cursor.h"
#include "inspector/base/vec.h"

/* A growing string. A zeroed one is empty. */
struct strbuf VEC_OF(char);

void strbuf_add(struct strbuf *buf, const void *data, size_t len);
void strbuf_puts(struct strbuf *buf, const char *text);
void strbuf_printf(struct strbuf *buf, const char *fmt, ...) __printf(2, 3);
/* The text so far, NUL-terminated. It lasts until the buffer changes. */
const char *strbuf_text(struct strbuf *buf);
#define strbuf_free(buf) vec_free(buf)
/* Free @buf, and return its text as a copy in @arena. */
char *strbuf_keep(struct strbuf *buf, struct arena *arena);

enum text_encoding {
	TEXT_UTF16LE,
	TEXT_UTF16BE,
	TEXT_LATIN1,
};

static inline size_t text_unit_size(enum text_encoding encoding)
{
	return encoding == TEXT_LATIN1 ? 1 : 2;
}

/* Append as UTF-8. A NUL or a lone surrogate is spelled as \uXXXX. */
void strbuf_add_encoded(struct strbuf *buf, const u8 *data, size_t size,
			enum text_encoding encoding);

/* Append a text file as UTF-8. It is that already, unless a byte order mark says UTF-16. */
void strbuf_add_file_text(struct strbuf *buf, struct cursor file);
bool text_is_utf16(struct cursor file);

/* The length of the well-formed UTF-8 character among the @size bytes at @data, or 0. */
size_t utf8_decode(const u8 *data, size_t size, u32 *c);

/*
 * Append @text as well-formed UTF-8, with any other byte spelled as \xNN. With @printable, the
 * characters that cannot be seen or that steer a terminal are spelled out too, as \xNN or \uXXXX.
 * Returns the number of characters.
 */
size_t strbuf_add_clean(struct strbuf *buf, const char *text, bool printable);
/* Append well-formed @text with each such character as \uXXXX, which is how JSON spells it. */
void strbuf_add_escaped(struct strbuf *buf, const char *text);
/* Append @text with those characters put back, for a name that the user copied from an answer. */
void strbuf_add_unescaped(struct strbuf *buf, const char *text);

/* Append two hexadecimal digits for each byte. */
void strbuf_add_hex(struct strbuf *buf, const u8 *data, size_t size);

/* Append @word so that a POSIX shell reads it back as one word. */
void strbuf_add_quoted(struct strbuf *buf, const char *word);

/* Numbers for people. Use as printf("%s", format_bytes(n).text). */
struct number_text {
	char text[32];
};

struct number_text format_address(u64 address); /* "0x7f3a" */
struct number_text format_plain(u64 number);	/* "1048576" */
struct number_text format_bytes(u64 bytes);	/* "1.5 GiB" */
struct number_text format_count(u64 count);	/* "1,048,576" */

/* The double with the fewest digits that stands for @single: 0.1 rather than 0.100000001490116. */
double shortest_real(float single);

/* These accept nothing but a whole number. A size may have a fraction and a binary unit: 1.5G, 16MiB. */
bool parse_count(const char *text, u64 *count);
bool parse_size(const char *text, u64 *bytes);
/* Hexadecimal, with or without 0x, and with or without WinDbg's ` between the halves. */
bool parse_address(const char *text, u64 *address);

#endif
