#include "plugins/values/spelling.h"

#include <time.h>

#define MAX_YEAR	   9999
#define MAX_OFFSET_SECONDS (18 * 3600)
/* Beyond so many zeros, a decimal is written with an exponent. */
#define MAX_PLAIN_SCALE 40

bool spell_date(struct reading *reading, s64 year, s64 month, s64 day)
{
	if (year < 0 || year > MAX_YEAR || month < 1 || month > 12 || day < 1 || day > 31)
		return false;
	reading->kind = READ_WORDS;
	strbuf_printf(&reading->text, "%04d-%02d-%02d", (int)year, (int)month, (int)day);
	return true;
}

bool spell_day(struct reading *reading, s64 seconds)
{
	time_t time = seconds;
	struct tm parts;

	return gmtime_r(&time, &parts) &&
	       spell_date(reading, parts.tm_year + INT64_C(1900), parts.tm_mon + 1, parts.tm_mday);
}

/* Nothing for 0, and otherwise a point and @digits digits, less the zeros at their end. */
static void add_fraction(struct strbuf *out, u64 fraction, int digits)
{
	if (!fraction)
		return;
	for (; fraction % 10 == 0; digits--)
		fraction /= 10;
	strbuf_printf(out, ".%0*" PRIu64, digits, fraction);
}

bool spell_time(struct reading *reading, s64 second_of_day, s64 nanos)
{
	int second = second_of_day;

	if ((u64)second_of_day >= SECONDS_PER_DAY || (u64)nanos >= NANOS_PER_SECOND)
		return false;
	reading->kind = READ_WORDS;
	strbuf_printf(&reading->text, "%02d:%02d:%02d", second / 3600, second / 60 % 60,
		      second % 60);
	add_fraction(&reading->text, nanos, 9);
	return true;
}

bool spell_instant(struct reading *reading, s64 seconds, s64 nanos)
{
	if (!spell_day(reading, seconds))
		return false;
	strbuf_puts(&reading->text, "T");
	return spell_time(reading, (seconds % SECONDS_PER_DAY + SECONDS_PER_DAY) % SECONDS_PER_DAY,
			  nanos);
}

bool spell_offset(struct reading *reading, s64 seconds)
{
	int minutes;

	if (seconds < -MAX_OFFSET_SECONDS || seconds > MAX_OFFSET_SECONDS)
		return false;
	minutes = abs((int)seconds) / 60;
	if (seconds)
		strbuf_printf(&reading->text, "%c%02d:%02d", seconds < 0 ? '-' : '+', minutes / 60,
			      minutes % 60);
	else
		strbuf_puts(&reading->text, "Z");
	return true;
}

bool spell_duration(struct reading *reading, s64 seconds, s64 nanos)
{
	static const struct {
		u32 seconds;
		char name;
	} units[] = { { SECONDS_PER_DAY, 'd' }, { 3600, 'h' }, { 60, 'm' } };
	struct strbuf *out = &reading->text;
	u64 left = seconds < 0 ? -(u64)seconds - !!nanos : (u64)seconds;
	const char *space = "";

	if ((u64)nanos >= NANOS_PER_SECOND)
		return false;
	reading->kind = READ_QUANTITY;
	reading->real = (double)(seconds + (long double)nanos / NANOS_PER_SECOND);
	if (seconds < 0) {
		strbuf_puts(out, "-");
		nanos = nanos ? NANOS_PER_SECOND - nanos : 0;
	}
	if (!left && nanos) {
		strbuf_puts(out, format_plain(nanos / 1000000).text);
		add_fraction(out, nanos % 1000000, 6);
		strbuf_puts(out, "ms");
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (left < units[i].seconds)
			continue;
		strbuf_printf(out, "%s%" PRIu64 "%c", space, left / units[i].seconds,
			      units[i].name);
		left %= units[i].seconds;
		space = " ";
	}
	if (left || nanos || !*space) {
		strbuf_printf(out, "%s%" PRIu64, space, left);
		add_fraction(out, nanos, 9);
		strbuf_puts(out, "s");
	}
	return true;
}

/* Divide by ten in place, and return the remainder. */
static u32 take_digit(u32 *words, size_t count, bool *more)
{
	u64 rest = 0;

	*more = false;
	for (size_t i = 0; i < count; i++) {
		rest = rest << 32 | words[i];
		words[i] = rest / 10;
		rest %= 10;
		*more |= words[i] != 0;
	}
	return rest;
}

bool spell_decimal(struct reading *reading, bool negative, u32 *words, size_t count, s64 scale)
{
	size_t point = scale > 0 && scale <= MAX_PLAIN_SCALE ? scale : 0;
	struct strbuf *out = &reading->text, digits = {};

	for (bool more = true; more || digits.len <= point;)
		vec_push(&digits, '0' + take_digit(words, count, &more));
	strbuf_puts(out, negative ? "-" : "");
	while (digits.len--) {
		vec_push(out, digits.items[digits.len]);
		if (point && digits.len == point)
			vec_push(out, '.');
	}
	if (scale && !point)
		strbuf_printf(out, "E%+" PRId64, -(s64)(s32)scale);
	strbuf_free(&digits);
	reading->kind = READ_QUANTITY;
	reading->real = strtod(strbuf_text(out), NULL);
	return true;
}

void spell_uuid(struct reading *reading, u64 high, u64 low)
{
	reading->kind = READ_WORDS;
	strbuf_printf(&reading->text, "%08x-%04x-%04x-%04x-%012" PRIx64, (u32)(high >> 32),
		      (u16)(high >> 16), (u16)high, (u16)(low >> 48), low & (BIT(48) - 1));
}
