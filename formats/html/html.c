/*
 * One self-contained page. The document goes into it as JSON, whose shape model.js describes, and the
 * page's script builds what is seen from that with DOM calls alone, so no name can become markup.
 */
#include "formats/json.h"
#include "inspector/base/strmap.h"

/* Past these, rows and blocks are left out, and the page says so. It stays under 2 MB. */
#define MAX_DATA_BYTES	  1700000
#define MAX_TABLE_BYTES	  1400000
#define MAX_ROWS	  4000
#define MAX_TEXT_BYTES	  1000
#define MAX_COMMAND_BYTES 16384

#define EMBED(name, files)                                                          \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection"); \
	extern const char name[] __attribute__((visibility("hidden")))
#define FILE_NAMED(name) ".incbin \"formats/html/" name "\"\n"

EMBED(page_markup, FILE_NAMED("page.html"));
EMBED(page_style, FILE_NAMED("page.css"));
EMBED(page_script, FILE_NAMED("model.js") FILE_NAMED("table.js") FILE_NAMED("icicle.js")
			   FILE_NAMED("charts.js") FILE_NAMED("threads.js") FILE_NAMED("page.js"));

struct html_writer {
	struct strbuf events, texts, scratch;
	struct strmap text_index;
	size_t block_start; /* the size of the data when the last block opened */
	u32 skipped_depth;  /* of the blocks being left out */
	u64 cut_rows;	    /* of the open table */
	u64 left_out;	    /* other things */
};

static size_t data_size(const struct html_writer *w)
{
	return w->events.len + w->texts.len;
}

/* Within a script element, "</script" and "<!--" are markup even inside a string. */
static void add_inert(struct strbuf *out, const struct strbuf *json)
{
	vec_for_each(c, json) {
		if (*c == '<')
			strbuf_puts(out, "\\u003c");
		else
			vec_push(out, *c);
	}
}

/* Each text is stored once, and stands in the events as its index. */
static void add_text(struct html_writer *w, const char *text, size_t max)
{
	struct strbuf clean = {}, json = {};
	char *cut = text && strlen(text) > max ? xasprintf("%.*s...", (int)max, text) : NULL;
	size_t index, next = w->text_index.entries.len;

	if (!text) {
		strbuf_puts(&w->events, ",null");
		return;
	}
	index = strmap_index(&w->text_index, cut ?: text);
	if (index == next) {
		strbuf_add_clean(&clean, cut ?: text, true);
		strbuf_puts(&json, index ? "," : "");
		json_add_value(&json, doc_text(strbuf_text(&clean)));
		add_inert(&w->texts, &json);
	}
	strbuf_printf(&w->events, ",%zu", index);
	strbuf_free(&clean);
	strbuf_free(&json);
	free(cut);
}

static void add_cell(struct html_writer *w, struct doc_value value, size_t max)
{
	if (value.kind == DOC_NULL || value.kind == DOC_TEXT) {
		add_text(w, value.kind == DOC_TEXT ? value.text : NULL, max);
		return;
	}
	w->scratch.len = 0;
	doc_format(&w->scratch, value);
	strbuf_puts(&w->events, ",[");
	json_add_value(&w->events, value);
	add_text(w, strbuf_text(&w->scratch), max);
	strbuf_puts(&w->events, "]");
}

static bool begin_event(struct html_writer *w, const char *name, u32 number)
{
	if (w->skipped_depth || data_size(w) > MAX_DATA_BYTES) {
		w->left_out++;
		return false;
	}
	strbuf_printf(&w->events, "[\"%s\",%u", name, number);
	return true;
}

static void end_event(struct html_writer *w)
{
	strbuf_puts(&w->events, "],\n");
}

static void html_begin(struct doc *doc)
{
	doc->private = xcalloc(1, sizeof(struct html_writer));
}

static void html_open(struct doc *doc, const struct doc_block *block)
{
	struct html_writer *w = doc->private;

	w->block_start = data_size(w);
	if (!begin_event(w, "open", block->kind)) {
		w->skipped_depth++;
		return;
	}
	add_text(w, block->key, MAX_TEXT_BYTES);
	add_text(w, block->title, MAX_TEXT_BYTES);
	for (size_t i = 0; i < block->nr_columns; i++) {
		add_text(w, block->columns[i].key, MAX_TEXT_BYTES);
		add_text(w, block->columns[i].title, MAX_TEXT_BYTES);
	}
	end_event(w);
}

static void html_close(struct doc *doc, const struct doc_block *block)
{
	struct html_writer *w = doc->private;

	if (w->skipped_depth)
		w->skipped_depth--;
	else
		strbuf_printf(&w->events, "[\"close\",%" PRIu64 "],\n", w->cut_rows);
	w->cut_rows = 0;
}

static void html_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	struct html_writer *w = doc->private;

	if (!label || !begin_event(w, "field", 0))
		return;
	add_text(w, key, MAX_TEXT_BYTES);
	add_text(w, label, MAX_TEXT_BYTES);
	add_cell(w, value, MAX_COMMAND_BYTES);
	end_event(w);
}

static void html_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	struct html_writer *w = doc->private;

	if (!w->skipped_depth &&
	    data_size(w) > MIN(w->block_start + MAX_TABLE_BYTES, MAX_DATA_BYTES)) {
		w->cut_rows++;
		return;
	}
	if (!begin_event(w, "row", depth))
		return;
	for (size_t i = 0; i < doc_current(doc)->nr_columns; i++)
		add_cell(w, values[i], MAX_TEXT_BYTES);
	end_event(w);
}

static void html_say(struct doc *doc, enum doc_style style, const char *text)
{
	struct html_writer *w = doc->private;

	if (!*text || !begin_event(w, "say", style))
		return;
	add_text(w, text, MAX_COMMAND_BYTES);
	end_event(w);
}

static void html_omitted(struct doc *doc, u64 count)
{
	struct html_writer *w = doc->private;

	if (!begin_event(w, "omitted", 0))
		return;
	strbuf_printf(&w->events, ",%" PRIu64, count);
	end_event(w);
}

/* Write the markup from @at up to the comment @mark, and return what follows that. */
static const char *put_until(FILE *out, const char *at, const char *mark)
{
	const char *found = strstr(at, mark);

	fwrite(at, 1, found - at, out);
	return found + strlen(mark);
}

static void html_end(struct doc *doc, bool complete)
{
	struct html_writer *w = doc->private;
	const char *at = page_markup;

	strbuf_printf(&w->events, "[\"end\",%d,%" PRIu64, complete, w->left_out);
	add_text(w, doc->command, MAX_TEXT_BYTES);
	add_text(w, doc->subject, MAX_TEXT_BYTES);
	vec_for_each(text, &doc->warnings)
		add_text(w, *text, MAX_TEXT_BYTES / 2);
	at = put_until(doc->out, at, "/* style */");
	fputs(page_style, doc->out);
	at = put_until(doc->out, at, "/* data */");
	fprintf(doc->out, "{\"texts\":[%s],\n\"events\":[%s]]}", strbuf_text(&w->texts),
		strbuf_text(&w->events));
	at = put_until(doc->out, at, "/* script */");
	fputs(page_script, doc->out);
	fputs(at, doc->out);
	strbuf_free(&w->events);
	strbuf_free(&w->texts);
	strbuf_free(&w->scratch);
	strmap_free(&w->text_index);
	free(w);
}

static const struct writer_ops html_writer = {
	.name = "html",
	.extension = ".html",
	.hides = DOC_FOR_PROGRAMS,
	.most_rows = MAX_ROWS,
	.begin = html_begin,
	.open = html_open,
	.close = html_close,
	.field = html_field,
	.row = html_row,
	.say = html_say,
	.omitted = html_omitted,
	.end = html_end,
};
REGISTER_WRITER(html_writer);
