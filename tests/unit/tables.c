/* A table's cursor. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/table/table.h"

static void read_number(const struct table *table, u64 index, struct table_row *row)
{
	strbuf_printf(&row->texts[0], "%" PRIu64, index);
	row_set(row, doc_count(index), doc_text(strbuf_text(&row->texts[0])));
}

/* The rows of a table of the numbers 0 to 4, side by side, are @expected. */
static void check_page(u64 offset, u64 limit, const char *expected)
{
	static const struct doc_column columns[] = { { "number" }, { "text" } };
	static const struct table_ops ops = { "numbers", TABLE_COLUMNS(columns), read_number };
	const struct table table = { &ops, .nr_rows = 5 };
	const struct table_row *row;
	struct table_cursor cursor;
	struct strbuf seen = {};

	table_cursor_init(&cursor, &table, offset, limit);
	while ((row = table_next(&cursor))) {
		assert_int_equal(row->cells[0].number, offset++);
		strbuf_puts(&seen, row->cells[1].text);
	}
	assert_string_equal(strbuf_text(&seen), expected);
	table_cursor_deinit(&cursor);
	strbuf_free(&seen);
}

static void a_cursor_keeps_to_its_offset_and_limit(void **state)
{
	check_page(0, UINT64_MAX, "01234");
	check_page(1, 2, "12");
	check_page(3, UINT64_MAX, "34");
	check_page(2, 0, "");
	check_page(UINT64_MAX, UINT64_MAX, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_keeps_to_its_offset_and_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
