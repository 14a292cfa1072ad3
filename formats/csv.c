/* The one table of an answer as CSV, with the columns that JSON has. */
#include <math.h>

#include "formats/json.h"

/* In some locales a spreadsheet starts a new cell at these characters, even inside quotes. */
#define CELL_BREAKS ";\t\r\n"

static bool looks_like_formula(const char *text)
{
	/* The last four are the full-width forms of the first four. */
	static const char *const signs[] = {
		"=", "+", "-", "@", "\xef\xbc\x9d", "\xef\xbc\x8b", "\xef\xbc\x8d", "\xef\xbc\xa0"
	};

	text += strspn(text, " \"\t\r\n");
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (starts_with(text, signs[i]))
			return true;
	return false;
}

/* Line breaks and tabs are kept. Other control characters are spelled out, as in text. */
static void put_text(FILE *out, const char *text)
{
	struct strbuf part = {}, clean = {};

	while (*text) {
		size_t length = strcspn(text, CELL_BREAKS);

		part.len = 0;
		strbuf_add(&part, text, length);
		if (looks_like_formula(strbuf_text(&part)) ||
		    (!clean.len && looks_like_formula(text)))
			vec_push(&clean, '\'');
		strbuf_add_clean(&clean, strbuf_text(&part), true);
		text += length;
		if (*text)
			vec_push(&clean, *text++);
	}
	putc_unlocked('"', out);
	vec_for_each(c, &clean) {
		if (*c == '"')
			putc_unlocked('"', out);
		putc_unlocked(*c, out);
	}
	putc_unlocked('"', out);
	strbuf_free(&part);
	strbuf_free(&clean);
}

static void put_value(FILE *out, struct doc_value value)
{
	switch (value.kind) {
	case DOC_NULL:
		break;
	case DOC_BOOL:
		fputs(value.number ? "true" : "false", out);
		break;
	case DOC_COUNT:
	case DOC_BYTES:
		fputs(format_plain(value.number).text, out);
		break;
	case DOC_INTEGER:
	case DOC_COUNT_CHANGE:
	case DOC_BYTES_CHANGE:
		fprintf(out, "%" PRId64, value.integer);
		break;
	case DOC_ADDRESS:
		fputs(format_address(value.number).text, out);
		break;
	case DOC_SHARE:
	case DOC_REAL:
		if (isfinite(value.real))
			fprintf(out, "%.*g", exact_digits(value.real), value.real);
		else
			put_text(out, isnan(value.real) ? "NaN"
				      : value.real < 0	? "-Infinity"
							: "Infinity");
		break;
	case DOC_TEXT:
		put_text(out, value.text);
		break;
	}
}

/* With NULL for @values, the line has the columns' keys. */
static void put_line(FILE *out, const struct doc_block *table, struct doc_value depth,
		     const struct doc_value *values)
{
	bool first = table->kind != DOC_TREE;

	if (!first)
		put_value(out, depth);
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (!table->columns[i].key)
			continue;
		if (!first)
			putc_unlocked(',', out);
		first = false;
		put_value(out, values ? values[i] : doc_text(table->columns[i].key));
	}
	putc_unlocked('\n', out);
}

static void csv_open(struct doc *doc, const struct doc_block *block)
{
	if (doc_has_rows(block))
		put_line(doc->out, block, doc_text("depth"), NULL);
}

static void csv_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	put_line(doc->out, doc_current(doc), doc_count(depth), values);
}

static void csv_end(struct doc *doc, bool complete)
{
}

static const struct writer_ops csv_writer = {
	.name = "csv",
	.extension = ".csv",
	.hides = DOC_FOR_PEOPLE,
	.all_rows = true,
	.one_table = true,
	.open = csv_open,
	.row = csv_row,
	.end = csv_end,
};
REGISTER_WRITER(csv_writer);
