#include "inspector/doc/doc.h"

#include <assert.h>

#include "inspector/base/progress.h"

/* Nothing is written until there is something to say, so a command that fails prints nothing. */
static bool visible(struct doc *doc)
{
	if (!doc->begun && doc->writer->begin)
		doc->writer->begin(doc);
	doc->begun = true;
	return !doc->hidden_from;
}

void doc_open(struct doc *doc, const struct doc_block *block)
{
	u32 flags = block->flags;

	assert(doc->depth < DOC_MAX_DEPTH);
	if (!block->key && block->kind != DOC_SECTION)
		flags |= DOC_FOR_PEOPLE;
	if (visible(doc) && (flags & doc->writer->hides))
		doc->hidden_from = doc->depth + 1;
	doc->nr_tables += visible(doc) && doc_has_rows(block);
	if (visible(doc) && doc->writer->open)
		doc->writer->open(doc, block);
	doc->open[doc->depth++] = *block;
}

void doc_close(struct doc *doc)
{
	assert(doc->depth);
	doc->depth--;
	if (visible(doc) && doc->writer->close)
		doc->writer->close(doc, &doc->open[doc->depth]);
	if (doc->hidden_from > doc->depth)
		doc->hidden_from = 0;
}

void doc_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	if (visible(doc) && doc->writer->field)
		doc->writer->field(doc, key, label, value);
}

void doc_add_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	if (visible(doc) && doc->writer->row)
		doc->writer->row(doc, depth, values);
}

void doc_say(struct doc *doc, enum doc_style style, const char *fmt, ...)
{
	va_list ap;
	char *text;

	if (!visible(doc) || !doc->writer->say)
		return;
	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	doc->writer->say(doc, style, text);
	free(text);
}

u64 doc_limit(const struct doc *doc, u64 for_people)
{
	if (doc->writer->most_rows)
		return MIN(doc->limit ?: UINT64_MAX, doc->writer->most_rows);
	return doc->limit ?: doc->writer->all_rows ? UINT64_MAX : for_people;
}

void doc_omitted(struct doc *doc, u64 count)
{
	if (!count || !visible(doc))
		return;
	if (doc->writer->omitted)
		doc->writer->omitted(doc, count);
	else if (count == DOC_UNCOUNTED)
		doc_say(doc, DOC_FAINT, "... and more (--limit N shows more)");
	else
		doc_say(doc, DOC_FAINT, "... and %s more (--limit N shows more)",
			format_count(count).text);
}

bool doc_stopped(const struct doc *doc)
{
	return ferror_unlocked(doc->out) || interrupted() ||
	       (doc->writer->one_table && doc->nr_tables > 1);
}

void doc_finish(struct doc *doc, bool complete)
{
	while (doc->depth)
		doc_close(doc);
	visible(doc);
	doc->writer->end(doc, complete);
}

struct doc_value doc_cell(const struct doc *doc, const struct doc_value *values, const char *key)
{
	const struct doc_block *table = doc_current(doc);

	for (size_t i = 0; i < table->nr_columns; i++) {
		const struct doc_column *column = &table->columns[i];

		if (key ? column->key && !strcmp(column->key, key) : !column->key && !column->title)
			return values[i];
	}
	return doc_null();
}

bool doc_within(const struct doc *doc, const char *key)
{
	const struct doc_block *block = doc_current(doc);

	return block && block->key && !strcmp(block->key, key);
}

static void format_change(struct strbuf *out, s64 change, struct number_text (*format)(u64))
{
	if (change)
		strbuf_puts(out, change < 0 ? "-" : "+");
	strbuf_puts(out, format(change < 0 ? -(u64)change : (u64)change).text);
}

void doc_format(struct strbuf *out, struct doc_value value)
{
	switch (value.kind) {
	case DOC_NULL:
		strbuf_puts(out, "unknown");
		break;
	case DOC_BOOL:
		strbuf_puts(out, value.number ? "yes" : "no");
		break;
	case DOC_COUNT:
		strbuf_puts(out, format_count(value.number).text);
		break;
	case DOC_BYTES:
		strbuf_puts(out, format_bytes(value.number).text);
		break;
	case DOC_INTEGER:
		strbuf_printf(out, "%" PRId64, value.integer);
		break;
	case DOC_COUNT_CHANGE:
		format_change(out, value.integer, format_count);
		break;
	case DOC_BYTES_CHANGE:
		format_change(out, value.integer, format_bytes);
		break;
	case DOC_ADDRESS:
		strbuf_puts(out, format_address(value.number).text);
		break;
	case DOC_SHARE:
		strbuf_printf(out, "%.1f%%", value.real * 100);
		break;
	case DOC_REAL:
		strbuf_printf(out, "%.15g", value.real);
		break;
	case DOC_TEXT:
		strbuf_puts(out, value.text);
		break;
	}
}
