/* The JSON writer. It streams, with one row of a table on each line. */
#include "formats/json.h"

#include <float.h>
#include <jansson.h>
#include <math.h>

#define FLUSH_BYTES (64 * KiB)
/* jq 1.6 parses about 85 levels of a tree. Rows below these are listed flat, as "descendants". */
#define MAX_TREE_LEVELS 64

struct json_writer {
	struct strbuf out;
	u32 indent;
	bool empty;    /* the innermost object or array has no member yet */
	u32 open_rows; /* of the current tree */
	bool flat;     /* the last of those has begun its "descendants" */
};

static int add_chunk(const char *text, size_t size, void *out)
{
	strbuf_add(out, text, size);
	return 0;
}

int exact_digits(double real)
{
	struct number_text number;
	int digits = DBL_DIG;

	for (; digits < DBL_DECIMAL_DIG; digits++) {
		snprintf(number.text, sizeof(number.text), "%.*g", digits, real);
		if (strtod(number.text, NULL) == real)
			break;
	}
	return digits;
}

static void add_encoded(struct strbuf *out, json_t *value)
{
	int digits = json_is_real(value) ? exact_digits(json_real_value(value)) : 0;

	json_dump_callback(value, add_chunk, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
	json_decref(value);
}

static bool needs_no_escape(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

static void add_string(struct strbuf *out, const char *text)
{
	struct strbuf clean = {}, encoded = {};

	if (needs_no_escape(text)) {
		vec_push(out, '"');
		strbuf_puts(out, text);
		vec_push(out, '"');
		return;
	}
	strbuf_add_clean(&clean, text, false);
	add_encoded(&encoded, json_string(strbuf_text(&clean)));
	/*
	 * JSON is also shown on terminals, so escape unsafe characters. A parser gets the same
	 * text.
	 */
	strbuf_add_escaped(out, strbuf_text(&encoded));
	strbuf_free(&encoded);
	strbuf_free(&clean);
}

void json_add_value(struct strbuf *out, struct doc_value value)
{
	switch (value.kind) {
	case DOC_NULL:
		strbuf_puts(out, "null");
		break;
	case DOC_BOOL:
		strbuf_puts(out, value.number ? "true" : "false");
		break;
	case DOC_COUNT:
	case DOC_BYTES:
		strbuf_puts(out, format_plain(value.number).text);
		break;
	case DOC_INTEGER:
	case DOC_COUNT_CHANGE:
	case DOC_BYTES_CHANGE:
		strbuf_printf(out, "%" PRId64, value.integer);
		break;
	case DOC_ADDRESS:
		add_string(out, format_address(value.number).text);
		break;
	case DOC_SHARE:
	case DOC_REAL:
		if (isfinite(value.real))
			add_encoded(out, json_real(value.real));
		else
			add_string(out, isnan(value.real) ? "NaN"
					: value.real < 0  ? "-Infinity"
							  : "Infinity");
		break;
	case DOC_TEXT:
		add_string(out, value.text);
		break;
	}
}

static void new_line(struct json_writer *w)
{
	static const char spaces[] = "\n                                        ";

	strbuf_add(&w->out, spaces, MIN(1 + 2 * w->indent, sizeof(spaces) - 1));
}

static void add_key(struct json_writer *w, const char *key)
{
	add_string(&w->out, key);
	strbuf_add(&w->out, ": ", 2);
}

static void start_member(struct json_writer *w, const char *key)
{
	if (!w->empty)
		vec_push(&w->out, ',');
	w->empty = false;
	new_line(w);
	if (key)
		add_key(w, key);
}

static void enter(struct json_writer *w, char bracket)
{
	vec_push(&w->out, bracket);
	w->indent++;
	w->empty = true;
}

static void leave(struct json_writer *w, char bracket)
{
	w->indent--;
	if (!w->empty)
		new_line(w);
	w->empty = false;
	vec_push(&w->out, bracket);
}

static void flush(struct doc *doc, size_t least)
{
	struct json_writer *w = doc->private;

	if (w->out.len < least)
		return;
	fwrite(w->out.items, 1, w->out.len, doc->out);
	w->out.len = 0;
}

static bool in_list(const struct doc *doc)
{
	return doc_current(doc) && doc_current(doc)->kind == DOC_LIST;
}

static void json_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	struct json_writer *w = doc->private;

	if (!key && !in_list(doc))
		return;
	start_member(w, in_list(doc) ? NULL : key);
	json_add_value(&w->out, value);
	flush(doc, FLUSH_BYTES);
}

static void json_begin(struct doc *doc)
{
	doc->private = xcalloc(1, sizeof(struct json_writer));
	enter(doc->private, '{');
	json_field(doc, "format_version", NULL, doc_count(DOC_FORMAT_VERSION));
	json_field(doc, "command", NULL, doc_text(doc->command));
}

static void json_open(struct doc *doc, const struct doc_block *block)
{
	if (!block->key && !in_list(doc))
		return;
	start_member(doc->private, in_list(doc) ? NULL : block->key);
	enter(doc->private, block->kind == DOC_SECTION ? '{' : '[');
}

static void close_rows(struct json_writer *w, u32 depth)
{
	for (; w->open_rows > depth; w->open_rows--) {
		leave(w, ']');
		vec_push(&w->out, '}');
		w->flat = false;
	}
}

static void begin_descendants(struct json_writer *w)
{
	leave(w, ']');
	strbuf_puts(&w->out, ", \"descendants\": ");
	enter(w, '[');
	w->flat = true;
}

static void json_close(struct doc *doc, const struct doc_block *block)
{
	close_rows(doc->private, 0);
	if (block->key || in_list(doc))
		leave(doc->private, block->kind == DOC_SECTION ? '}' : ']');
}

static void json_array_row(struct doc *doc, const struct doc_value *values)
{
	struct json_writer *w = doc->private;

	start_member(w, NULL);
	vec_push(&w->out, '[');
	for (size_t i = 0; i < doc_current(doc)->nr_columns; i++) {
		strbuf_puts(&w->out, i ? ", " : "");
		json_add_value(&w->out, values[i]);
	}
	vec_push(&w->out, ']');
	flush(doc, FLUSH_BYTES);
}

static void json_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	const struct doc_block *table = doc_current(doc);
	struct json_writer *w = doc->private;
	bool first = true;

	if (table->flags & DOC_ROWS_ARE_ARRAYS) {
		json_array_row(doc, values);
		return;
	}
	close_rows(w, depth);
	if (depth >= MAX_TREE_LEVELS && !w->flat)
		begin_descendants(w);
	start_member(w, NULL);
	vec_push(&w->out, '{');
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (!table->columns[i].key)
			continue;
		if (!first)
			strbuf_add(&w->out, ", ", 2);
		first = false;
		add_key(w, table->columns[i].key);
		json_add_value(&w->out, values[i]);
	}
	if (w->flat) {
		strbuf_printf(&w->out, ", \"depth\": %u, \"children\": []}",
			      depth - MAX_TREE_LEVELS + 1);
	} else if (table->kind == DOC_TREE) {
		strbuf_puts(&w->out, ", \"children\": ");
		enter(w, '[');
		w->open_rows++;
	} else {
		vec_push(&w->out, '}');
	}
	flush(doc, FLUSH_BYTES);
}

static void json_end(struct doc *doc, bool complete)
{
	struct json_writer *w = doc->private;

	doc_list(doc, "warnings", NULL);
	vec_for_each(text, &doc->warnings)
		doc_field(doc, NULL, NULL, doc_text(*text));
	doc_close(doc);
	doc_field(doc, "complete", NULL, doc_bool(complete));
	leave(w, '}');
	vec_push(&w->out, '\n');
	flush(doc, 0);
	strbuf_free(&w->out);
	free(w);
}

static const struct writer_ops json_writer = {
	.name = "json",
	.extension = ".json",
	.hides = DOC_FOR_PEOPLE,
	.all_rows = true,
	.begin = json_begin,
	.open = json_open,
	.close = json_close,
	.field = json_field,
	.row = json_row,
	.end = json_end,
};
REGISTER_WRITER(json_writer);
