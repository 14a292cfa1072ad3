#include "inspector/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

void strbuf_add(struct strbuf *buf, const void *data, size_t len)
{
	vec_reserve(buf, len + 1);
	if (len)
		memcpy(buf->items + buf->len, data, len);
	buf->len += len;
}

void strbuf_puts(struct strbuf *buf, const char *text)
{
	strbuf_add(buf, text, strlen(text));
}

void strbuf_printf(struct strbuf *buf, const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	strbuf_puts(buf, text);
	free(text);
}

const char *strbuf_text(struct strbuf *buf)
{
	vec_reserve(buf, 1);
	buf->items[buf->len] = '\0';
	return buf->items;
}

char *strbuf_keep(struct strbuf *buf, struct arena *arena)
{
	char *text = arena_strdup(arena, strbuf_text(buf));

	strbuf_free(buf);
	return text;
}

static bool is_surrogate(u32 c)
{
	return c >= 0xd800 && c <= 0xdfff;
}

/* iconv() would stop at the ill-formed text that heaps are full of, and loads modules to start. */
static void add_code_point(struct strbuf *buf, u32 c)
{
	static const u8 lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int extra = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	if (!c || is_surrogate(c)) {
		strbuf_printf(buf, "\\u%04x", c);
		return;
	}
	vec_push(buf, lead[extra] | c >> 6 * extra);
	while (extra--)
		vec_push(buf, 0x80 | (c >> 6 * extra & 0x3f));
}

static u32 utf16_unit(const u8 *data, enum text_encoding encoding)
{
	return encoding == TEXT_UTF16BE ? __builtin_bswap16(load16(data)) : load16(data);
}

void strbuf_add_encoded(struct strbuf *buf, const u8 *data, size_t size,
			enum text_encoding encoding)
{
	size_t step = text_unit_size(encoding);

	for (size_t i = 0; i + step <= size; i += step) {
		u32 c = step == 1 ? data[i] : utf16_unit(data + i, encoding);

		if ((c & 0xfc00) == 0xd800 && i + 4 <= size) {
			u32 low = utf16_unit(data + i + 2, encoding);

			if ((low & 0xfc00) == 0xdc00) {
				c = 0x10000 + ((c & 0x3ff) << 10 | (low & 0x3ff));
				i += 2;
			}
		}
		add_code_point(buf, c);
	}
}

/* The length of the well-formed UTF-8 character at @p, or 0. */
static int decode_utf8(const u8 *p, u32 *c)
{
	static const u32 least[] = { 0, 0x80, 0x800, 0x10000 };
	int extra = (*p >= 0xc0) + (*p >= 0xe0) + (*p >= 0xf0);

	*c = extra ? *p & 0x3f >> extra : *p;
	if ((*p & 0xc0) == 0x80 || *p > 0xf4)
		return 0;
	for (int i = 1; i <= extra; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		*c = *c << 6 | (p[i] & 0x3f);
	}
	return *c < least[extra] || *c > 0x10ffff || is_surrogate(*c) ? 0 : extra + 1;
}

static bool is_control(u32 c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

size_t strbuf_add_clean(struct strbuf *buf, const char *text, bool printable)
{
	size_t characters = 0;

	while (text[characters] >= ' ' && text[characters] <= '~')
		characters++;
	strbuf_add(buf, text, characters);
	for (const u8 *p = (const u8 *)text + characters; *p;) {
		size_t before = buf->len;
		u32 c;
		int len = decode_utf8(p, &c);

		if (len && !(printable && is_control(c))) {
			strbuf_add(buf, p, len);
			characters++;
		} else {
			if (len && c == '\n')
				strbuf_puts(buf, "\\n");
			else
				strbuf_printf(buf, len > 1 ? "\\u%04x" : "\\x%02x", len ? c : *p);
			characters += buf->len - before;
		}
		p += len ? len : 1;
	}
	return characters;
}

void strbuf_add_hex(struct strbuf *buf, const u8 *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		strbuf_printf(buf, "%02x", data[i]);
}

void strbuf_add_quoted(struct strbuf *buf, const char *word)
{
	bool plain = *word;

	for (const char *p = word; *p; p++)
		plain &= isalnum((u8)*p) || strchr("_-+./:,@%", *p);
	if (plain) {
		strbuf_puts(buf, word);
		return;
	}
	vec_push(buf, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			strbuf_puts(buf, "'\\''");
		else
			vec_push(buf, *word);
	}
	vec_push(buf, '\'');
}

/* Listings have millions of numbers, for which printf() would take most of the time. */
static __always_inline struct number_text format_digits(u64 number, u32 base, const char *prefix)
{
	char digits[2 * sizeof(struct number_text)] = {}, *p = digits + sizeof(struct number_text);
	struct number_text out;

	do
		*--p = "0123456789abcdef"[number % base];
	while (number /= base);
	p -= strlen(prefix);
	for (size_t i = 0; prefix[i]; i++)
		p[i] = prefix[i];
	memcpy(out.text, p, sizeof(out.text));
	return out;
}

struct number_text format_address(u64 address)
{
	return format_digits(address, 16, "0x");
}

struct number_text format_plain(u64 number)
{
	return format_digits(number, 10, "");
}

struct number_text format_bytes(u64 bytes)
{
	const char *unit = "KMGTPE";
	double value = (double)bytes / KiB;
	struct number_text out;

	for (; value >= 1023.95; unit++)
		value /= KiB;
	if (bytes < KiB) {
		out = format_plain(bytes);
		memcpy(out.text + strlen(out.text), " B", sizeof(" B"));
	} else {
		snprintf(out.text, sizeof(out.text), "%.1f %ciB", value, *unit);
	}
	return out;
}

struct number_text format_count(u64 count)
{
	struct number_text out;
	struct number_text digits = format_plain(count);
	int len = strlen(digits.text);
	char *p = out.text;

	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*p++ = ',';
		*p++ = digits.text[i];
	}
	*p = '\0';
	return out;
}

static bool parse_number(const char *text, int base, u64 *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((u8)*text) && !*end && !errno;
}

bool parse_count(const char *text, u64 *count)
{
	return parse_number(text, 10, count);
}

bool parse_address(const char *text, u64 *address)
{
	return parse_number(text, 16, address);
}

bool parse_size(const char *text, u64 *bytes)
{
	static const char units[] = "KMGT";
	const char *unit;
	char *end;
	double value = strtod(text, &end);

	if (!isdigit((u8)*text) || end != text + strspn(text, "0123456789."))
		return false;
	end += *end == ' ';
	unit = *end ? strchr(units, toupper((u8)*end)) : NULL;
	if (unit) {
		value *= BIT(10 * (unit - units + 1));
		end += strcasecmp(end + 1, "iB") ? 1 : 2;
	}
	if ((*end && strcasecmp(end, "B") != 0) || value >= 0x1p63)
		return false;
	*bytes = value;
	return true;
}
