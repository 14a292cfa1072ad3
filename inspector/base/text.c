#include "inspector/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

#define HEX_DIGITS    "0123456789abcdefABCDEF"
#define BRAILLE_BLANK 0x2800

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

static bool is_high_surrogate(u32 c)
{
	return (c & ~0x3ffu) == 0xd800;
}

static bool is_low_surrogate(u32 c)
{
	return (c & ~0x3ffu) == 0xdc00;
}

static u32 join_surrogates(u32 high, u32 low)
{
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* As C#, Java and JSON spell it. */
static void add_escape(struct strbuf *buf, u32 c)
{
	if (c < 0x10000)
		strbuf_printf(buf, "\\u%04x", c);
	else
		strbuf_printf(buf, "\\u%04x\\u%04x", 0xd800 | (c - 0x10000) >> 10,
			      0xdc00 | (c & 0x3ff));
}

/* iconv() would stop at the ill-formed text that heaps are full of, and loads modules to start. */
static void add_code_point(struct strbuf *buf, u32 c)
{
	if (!c || is_high_surrogate(c) || is_low_surrogate(c)) {
		add_escape(buf, c);
		return;
	}
	vec_reserve(buf, sizeof(c));
	buf->len += utf8proc_encode_char(c, (u8 *)buf->items + buf->len);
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

		if (is_high_surrogate(c) && i + 4 <= size) {
			u32 low = utf16_unit(data + i + 2, encoding);

			if (is_low_surrogate(low)) {
				c = join_surrogates(c, low);
				i += 2;
			}
		}
		add_code_point(buf, c);
	}
}

#define BOM_UTF8    "\xef\xbb\xbf"
#define BOM_UTF16LE "\xff\xfe"
#define BOM_UTF16BE "\xfe\xff"

bool text_is_utf16(struct cursor file)
{
	return cursor_starts_with(file, BOM_UTF16LE) || cursor_starts_with(file, BOM_UTF16BE);
}

void strbuf_add_file_text(struct strbuf *buf, struct cursor file)
{
	size_t mark = cursor_starts_with(file, BOM_UTF8) ? strlen(BOM_UTF8) : 0;

	if (!text_is_utf16(file))
		strbuf_add(buf, file.data + mark, file.len - mark);
	else
		strbuf_add_encoded(buf, file.data + sizeof(u16), file.len - sizeof(u16),
				   cursor_starts_with(file, BOM_UTF16LE) ? TEXT_UTF16LE
									 : TEXT_UTF16BE);
}

size_t utf8_decode(const u8 *data, size_t size, u32 *c)
{
	ssize_t length = utf8proc_iterate(data, size, (s32 *)c);

	return MAX(length, 0);
}

/* Unicode calls "ignorable" what a font shows as nothing, such as the Hangul filler. */
static bool is_invisible(u32 c)
{
	const utf8proc_property_t *property = utf8proc_get_property(c);

	switch (property->category) {
	case UTF8PROC_CATEGORY_CC: /* controls */
	case UTF8PROC_CATEGORY_CF: /* format characters */
	case UTF8PROC_CATEGORY_CN: /* unassigned */
	case UTF8PROC_CATEGORY_CO: /* for private use */
	case UTF8PROC_CATEGORY_ZL: /* line separator */
	case UTF8PROC_CATEGORY_ZP: /* paragraph separator */
	case UTF8PROC_CATEGORY_ZS: /* spaces */
		return c != ' ';
	default:
		return property->ignorable || c == BRAILLE_BLANK;
	}
}

size_t strbuf_add_clean(struct strbuf *buf, const char *text, bool printable)
{
	size_t characters = 0;

	while (text[characters] >= ' ' && text[characters] <= '~')
		characters++;
	strbuf_add(buf, text, characters);
	for (const u8 *p = (const u8 *)text + characters, *end = rawmemchr(p, 0); p < end;) {
		u32 c;
		size_t before = buf->len, len = utf8_decode(p, end - p, &c);

		if (len && !(printable && is_invisible(c))) {
			strbuf_add(buf, p, len);
			characters++;
		} else {
			if (len > 1)
				add_escape(buf, c);
			else
				strbuf_printf(buf, *p == '\n' ? "\\n" : "\\x%02x", *p);
			characters += buf->len - before;
		}
		p += len ? len : 1;
	}
	return characters;
}

void strbuf_add_escaped(struct strbuf *buf, const char *text)
{
	const u8 *p = (const u8 *)text, *end = rawmemchr(p, 0);
	u32 c;

	for (size_t len; (len = utf8_decode(p, end - p, &c)); p += len) {
		if (is_invisible(c))
			add_escape(buf, c);
		else
			strbuf_add(buf, p, len);
	}
}

/* If @text begins with @prefix and then @digits hexadecimal ones: their value, and the length. */
static size_t read_escape(const char *text, const char *prefix, size_t digits, u32 *c)
{
	char number[8] = {};

	if (!starts_with(text, prefix) || strspn(text + strlen(prefix), HEX_DIGITS) < digits)
		return 0;
	*c = strtoul(memcpy(number, text + strlen(prefix), digits), NULL, 16);
	return strlen(prefix) + digits;
}

void strbuf_add_unescaped(struct strbuf *buf, const char *text)
{
	while (*text) {
		u32 c = 0, low;
		size_t len = read_escape(text, "\\u", 4, &c) ?: read_escape(text, "\\x", 2, &c);

		/* That is an ill-formed byte, and no character. */
		if (len == strlen("\\xff") && c >= 0x80)
			c = 0;
		if (is_high_surrogate(c) && read_escape(text + len, "\\u", 4, &low) &&
		    is_low_surrogate(low)) {
			c = join_surrogates(c, low);
			len *= 2;
		}
		if (c && is_invisible(c)) {
			add_code_point(buf, c);
			text += len;
		} else {
			vec_push(buf, *text++);
		}
	}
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

double shortest_real(float single)
{
	struct number_text digits;

	for (int precision = FLT_DIG; precision < FLT_DECIMAL_DIG; precision++) {
		snprintf(digits.text, sizeof(digits.text), "%.*g", precision, single);
		if (strtof(digits.text, NULL) == single)
			return strtod(digits.text, NULL);
	}
	return single;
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
	const char *low = strchr(text, '`');
	char *joined;
	bool valid;

	if (!low)
		return parse_number(text, 16, address);
	joined = xasprintf("%.*s%s", (int)(low - text), text, low + 1);
	valid = low > text && strspn(low + 1, HEX_DIGITS) == 8 && !low[9] &&
		parse_number(joined, 16, address);
	free(joined);
	return valid;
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
