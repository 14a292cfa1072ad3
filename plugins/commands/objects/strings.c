#include "plugins/commands/common/shared.h"

#define TEXT_ROWS	20
#define TEXT_CHARACTERS 50
#define JSON_CHARACTERS 4096

static void show_duplicate(struct doc *doc, struct heap *heap, const struct duplicate *duplicate,
			   bool values)
{
	struct strbuf value = {}, quoted = {};
	struct object first;
	struct text text;

	object_load(heap, duplicate->pos, &first);
	object_text(heap, &first, &text);
	if (values) {
		object_add_text(heap, &first,
				doc->writer->all_rows ? JSON_CHARACTERS : TEXT_CHARACTERS, &value);
		strbuf_printf(&quoted, "\"%s\"", strbuf_text(&value));
	}
	doc_row(doc, doc_bytes(duplicate->wasted), doc_count(duplicate->count),
		doc_count(text.size / text_unit_size(text.encoding)),
		doc_tristate(duplicate->interned), doc_address(first.address),
		doc_text(duplicate->owner), doc_if(values, doc_text(strbuf_text(&value))),
		doc_text(strbuf_text(&quoted)));
	strbuf_free(&value);
	strbuf_free(&quoted);
}

void show_strings(struct doc *doc, struct heap *heap, const struct duplicates *found, bool values)
{
	const struct doc_column columns[] = {
		{ "wasted", "Wasted" },
		{ "count", "Copies" },
		{ "length", values ? NULL : "Length" },
		{ "interned", "Interned" },
		{ "address", values ? NULL : "Address" },
		{ "owner", "Owner" },
		{ "value" },
		{ NULL, values ? "Text" : NULL },
	};

	doc_field(doc, "strings", "Strings", doc_count(found->strings));
	doc_field(doc, "bytes", "Bytes", doc_bytes(found->bytes));
	doc_field(doc, "duplicated", "Texts with copies", doc_count(found->texts));
	doc_field(doc, "wasted", "Interning would save", doc_bytes(found->wasted));
	doc_table(doc, "duplicates", NULL, columns);
	for (size_t i = 0; i < found->largest.len && !doc_stopped(doc); i++)
		show_duplicate(doc, heap, &found->largest.items[i], values);
	doc_close(doc);
	doc_omitted(doc, found->texts - found->largest.len);
}

static int strings_run(struct request *request, struct doc *doc, struct error *err)
{
	bool live = option_given(request, "live");
	struct duplicates found;
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	/* The graph names the owners of array elements better than a scan can. */
	if (!ret && live)
		ret = heap_graph(heap, err);
	if (!ret)
		ret = heap_duplicates(heap, live ? LIVE_OBJECTS : ALL_OBJECTS,
				      doc_limit(doc, TEXT_ROWS), &found, err);
	if (ret)
		return ret;
	show_strings(doc, heap, &found, true);
	duplicates_free(&found);
	return 0;
}

static const struct option_spec strings_options[] = {
	{ "live", OPTION_FLAG, NULL, "leave out garbage" },
	{},
};

static const struct command_ops strings_command = {
	.name = "strings",
	.summary = "Which strings are duplicated, and what would interning save?",
	.help = "Interning keeps one copy, so all others count as wasted. 'Interned' says that\n"
		"the pool already has the text. The owner is the field that holds most copies.",
	.options = strings_options,
	.run = strings_run,
};
REGISTER_COMMAND(strings_command);
