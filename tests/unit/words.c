#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/cli/words.h"

static void any_character_can_be_escaped(void **state)
{
	for (int c = 1; c <= UINT8_MAX; c++) {
		const char word[] = { c, ' ', '<', c, ' ', '>', c, '\0' };
		struct strbuf line = {};
		struct words words = {};

		words_escape(&line, word, strlen(word));
		words_split(&words, strbuf_text(&line));
		assert_int_equal(words.list.len, 1);
		assert_string_equal(words.list.items[0], word);
		words_free(&words);
		strbuf_free(&line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_character_can_be_escaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
