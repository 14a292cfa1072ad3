/* The paths of `why` as a Graphviz graph. Paths that share objects share nodes. */
#include "inspector/base/hashmap.h"
#include "inspector/doc/doc.h"

struct dot_writer {
	struct strbuf root; /* the label of the path's root */
	struct strbuf edge; /* that of the edge that leaves @last */
	struct strbuf last; /* the name of the path's latest node */
	u64 count;	    /* of the objects that the path stands for */
};

/* In a label, a backslash starts an escape and an ampersand an entity. */
static void add_label(struct strbuf *out, const char *text)
{
	struct strbuf clean = {};

	strbuf_add_clean(&clean, text, true);
	vec_for_each(c, &clean) {
		if (*c == '"' || *c == '\\')
			vec_push(out, '\\');
		vec_push(out, *c);
		if (*c == '&')
			strbuf_puts(out, "amp;");
	}
	strbuf_free(&clean);
}

static void dot_begin(struct doc *doc)
{
	doc->private = xcalloc(1, sizeof(struct dot_writer));
	fputs("strict digraph why {\n\tnode [shape=box, fontname=\"sans-serif\"];\n\tedge [fontname=\"sans-serif\"];\n",
	      doc->out);
}

/* The one field without a key is the root's title. */
static void add_root_field(struct dot_writer *w, const char *key, struct doc_value value)
{
	if (!key)
		add_label(&w->root, value.text);
	else if (!strcmp(key, "threads") && value.number > 1)
		strbuf_printf(&w->root, "\\non %s threads", format_count(value.number).text);
}

static void dot_field(struct doc *doc, const char *key, const char *label, struct doc_value value)
{
	struct dot_writer *w = doc->private;

	if (doc_within(doc, "root"))
		add_root_field(w, key, value);
	else if (key && !strcmp(key, "count"))
		w->count = value.number;
}

static void dot_close(struct doc *doc, const struct doc_block *block)
{
	struct dot_writer *w = doc->private;

	if (block->key && !strcmp(block->key, "root")) {
		w->last.len = w->edge.len = 0;
		strbuf_printf(&w->last, "root%" PRIx64, hash_bytes(w->root.items, w->root.len));
		fprintf(doc->out, "\t%s [label=\"%s\", style=filled];\n", strbuf_text(&w->last),
			strbuf_text(&w->root));
		w->root.len = 0;
	} else if (block->key && !strcmp(block->key, "steps")) {
		fprintf(doc->out, "\t%s [penwidth=3, xlabel=\"%s held this way\"];\n",
			strbuf_text(&w->last), format_count(w->count).text);
	}
}

static void dot_row(struct doc *doc, u32 depth, const struct doc_value *values)
{
	struct doc_value field = doc_cell(doc, values, "field");
	u64 address = doc_cell(doc, values, "address").number,
	    repeat = doc_cell(doc, values, "repeat").number;
	struct dot_writer *w = doc->private;
	struct strbuf label = {}, name = {};

	if (!doc_within(doc, "steps"))
		return;
	add_label(&label, doc_cell(doc, values, "type").text);
	strbuf_printf(&label, "\\n%s", format_address(address).text);
	if (repeat > 1)
		strbuf_printf(&label, "\\na chain of %s", format_count(repeat).text);
	/* Hash the label too, since an object and several chains may start at the same address. */
	strbuf_printf(&name, "at%" PRIx64 "_%" PRIx64, address, hash_text(strbuf_text(&label)));
	fprintf(doc->out, "\t%s [label=\"%s\"%s];\n", strbuf_text(&name), strbuf_text(&label),
		repeat > 1 ? ", shape=box3d" : "");
	fprintf(doc->out, "\t%s -> %s [label=\"%s\"];\n", strbuf_text(&w->last), strbuf_text(&name),
		strbuf_text(&w->edge));
	strbuf_free(&w->last);
	w->last = name;
	w->edge.len = 0;
	if (field.kind == DOC_TEXT)
		add_label(&w->edge, field.text);
	strbuf_free(&label);
}

static void dot_end(struct doc *doc, bool complete)
{
	struct dot_writer *w = doc->private;

	if (!complete || !w->last.len)
		fprintf(doc->out, "\tnote [shape=note, label=\"%s\"];\n",
			complete ? "No root leads here." : "This answer is partial.");
	fputs("}\n", doc->out);
	strbuf_free(&w->root);
	strbuf_free(&w->edge);
	strbuf_free(&w->last);
	free(w);
}

static const struct writer_ops dot_writer = {
	.name = "dot",
	.extension = ".dot",
	.only_for = "why",
	.begin = dot_begin,
	.close = dot_close,
	.field = dot_field,
	.row = dot_row,
	.end = dot_end,
};
REGISTER_WRITER(dot_writer);
