/* Text from a dump stays text, and numbers from the user are read strictly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/base/text.h"

static void expect(struct strbuf *buf, const char *text)
{
	assert_string_equal(strbuf_text(buf), text);
	strbuf_free(buf);
}

static void ill_formed_utf16_is_spelled_out(void **state)
{
	static const u16 units[] = { 'a', 0x416, 0xd83d, 0xde00, 0xde00, 0, 0xd83d };
	struct strbuf buf = {};

	strbuf_add_encoded(&buf, (const u8 *)units, sizeof(units), TEXT_UTF16LE);
	expect(&buf, "aЖ😀\\ude00\\u0000\\ud83d");
	strbuf_add_encoded(&buf, (const u8 *)"\x04\x16", 2, TEXT_UTF16BE);
	strbuf_add_encoded(&buf, (const u8 *)"\xe9", 1, TEXT_LATIN1);
	expect(&buf, "Жé");
}

static void nothing_steers_the_terminal(void **state)
{
	struct strbuf buf = {};

	assert_int_equal(strbuf_add_clean(&buf, "é\033[2J\n", true), 10);
	expect(&buf, "é\\x1b[2J\\n");
	strbuf_add_clean(&buf, "\xc2\x9b \x9b \xc0\x80 \xed\xa0\x80 \xf0\x9f", true);
	expect(&buf, "\\u009b \\x9b \\xc0\\x80 \\xed\\xa0\\x80 \\xf0\\x9f");
	strbuf_add_clean(&buf, "\n\xff", false);
	expect(&buf, "\n\\xff");
}

static void what_cannot_be_seen_is_spelled_out(void **state)
{
	/* Format characters, spaces, fillers, a variation selector, a tag, and private use. */
	static const char hidden[] =
		"\u200b\u206a\ufeff\u00ad\u00a0\u3000\u3164\u2800\ufe0f\U000e0041\ue000";
	static const char shown[] =
		"\\u200b\\u206a\\ufeff\\u00ad\\u00a0\\u3000\\u3164\\u2800\\ufe0f\\udb40\\udc41\\ue000";
	static const char readable[] = "Größe Заказ 注文 주문 طلب ऑर्डर e\u0301 😀";
	struct strbuf buf = {};

	assert_int_equal(strbuf_add_clean(&buf, hidden, true), strlen(shown));
	expect(&buf, shown);
	strbuf_add_escaped(&buf, hidden);
	expect(&buf, shown);
	strbuf_add_unescaped(&buf, shown);
	expect(&buf, hidden);
	strbuf_add_clean(&buf, readable, true);
	expect(&buf, readable);
	strbuf_add_unescaped(&buf, "\\x1b \\xa0 \\u0041 \\u0000 \\ud800 \\u20");
	expect(&buf, "\033 \\xa0 \\u0041 \\u0000 \\ud800 \\u20");
}

static void words_are_quoted_for_a_shell(void **state)
{
	struct strbuf buf = {};

	strbuf_add_quoted(&buf, "/a/core.1");
	strbuf_add_quoted(&buf, "it's $(x)");
	strbuf_add_quoted(&buf, "");
	expect(&buf, "/a/core.1'it'\\''s $(x)'''");
}

static void numbers_are_formatted(void **state)
{
	assert_string_equal(format_bytes(1023).text, "1023 B");
	assert_string_equal(format_bytes(MiB - 1).text, "1.0 MiB");
	assert_string_equal(format_bytes(UINT64_MAX).text, "16.0 EiB");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(format_address(0).text, "0x0");
}

static void numbers_are_parsed(void **state)
{
	static const char *const bad_sizes[] = { "",  "-1",  "1x",    "1e3",	 "0x10",
						 "M", "1MM", "1.2.3", "9999999T" };
	u64 value;

	assert_true(parse_size("1.5G", &value) && value == 1536 * MiB);
	assert_true(parse_size("16MiB", &value) && value == 16 * MiB);
	assert_true(parse_size("2 kb", &value) && value == 2 * KiB);
	for (size_t i = 0; i < ARRAY_SIZE(bad_sizes); i++)
		assert_false(parse_size(bad_sizes[i], &value));
	assert_true(parse_address("0X7fAb", &value) && value == 0x7fab);
	assert_true(parse_address("00007f64`44440018", &value) && value == 0x7f6444440018);
	assert_true(parse_address("0x7f64`00000018", &value) && value == 0x7f6400000018);
	assert_false(parse_address("Face`1", &value));
	assert_false(parse_address("`44440018", &value));
	assert_false(parse_address("-7f", &value));
	assert_false(parse_address("0x10000000000000000", &value));
	assert_false(parse_count("1f", &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ill_formed_utf16_is_spelled_out),
		cmocka_unit_test(nothing_steers_the_terminal),
		cmocka_unit_test(what_cannot_be_seen_is_spelled_out),
		cmocka_unit_test(words_are_quoted_for_a_shell),
		cmocka_unit_test(numbers_are_formatted),
		cmocka_unit_test(numbers_are_parsed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
