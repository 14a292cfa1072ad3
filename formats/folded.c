/*
 * The tree of `top` as folded stacks, which flame graph tools read: a line for each node, with the
 * names from the top down and the bytes that its listed children do not account for.
 */
#include "inspector/doc/doc.h"

struct open_node {
	size_t line_length; /* before its name */
	u64 bytes;
};

struct folded_writer {
	struct strbuf line;
	VEC(struct open_node) open;
};

static void folded_begin(struct doc *doc)
{
	doc->private = xcalloc(1, sizeof(struct folded_writer));
}

static void close_nodes(struct doc *doc, u32 depth)
{
	struct folded_writer *w = doc->private;

	for (; w->open.len > depth; w->open.len--) {
		if (vec_last(&w->open).bytes)
			fprintf(doc->out, "%s %" PRIu64 "\n", strbuf_text(&w->line),
				vec_last(&w->open).bytes);
		w->line.len = vec_last(&w->open).line_length;
	}
}

static void folded_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	const char *root_title = doc_cell(doc, values, NULL).text;
	struct open_node node = { .bytes = doc_cell(doc, values, "retained").number };
	const char *name = doc_cell(doc, values, "type").text;
	struct folded_writer *w = doc->private;

	close_nodes(doc, depth);
	node.line_length = w->line.len;
	if (w->open.len) {
		vec_last(&w->open).bytes -= node.bytes;
		strbuf_puts(&w->line, ";");
	}
	vec_push(&w->open, node);
	strbuf_add_clean(&w->line, root_title ?: name, true);
	for (size_t i = node.line_length + (depth > 0); i < w->line.len; i++)
		if (w->line.items[i] == ';')
			w->line.items[i] = ',';
}

static void folded_end(struct doc *doc, bool complete)
{
	struct folded_writer *w = doc->private;

	close_nodes(doc, 0);
	strbuf_free(&w->line);
	vec_free(&w->open);
	free(w);
}

static const struct writer_ops folded_writer = {
	.name = "folded",
	.extension = ".folded",
	.only_for = "top",
	.all_rows = true,
	.begin = folded_begin,
	.row = folded_row,
	.end = folded_end,
};
REGISTER_WRITER(folded_writer);
