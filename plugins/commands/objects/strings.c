#include "inspector/cli/request.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS	20
#define TEXT_CHARACTERS 50
#define JSON_CHARACTERS 4096

void show_strings(struct doc *doc, struct heap *heap, const struct duplicates *found, bool values)
{
	u64 characters = doc->writer->all_rows ? JSON_CHARACTERS : TEXT_CHARACTERS;

	doc_field(doc, "strings", "Strings", doc_count(found->strings));
	doc_field(doc, "bytes", "Bytes", doc_bytes(found->bytes));
	doc_field(doc, "duplicated", "Duplicated values", doc_count(found->texts));
	doc_field(doc, "wasted", "Interning would save", doc_bytes(found->wasted));
	doc_add_table(doc, NULL, strings_table(heap, found, values ? characters : 0), ALL_ROWS);
}

static int strings_run(struct request *request, struct doc *doc, struct error *err)
{
	bool live = option_given(request, "live");
	struct duplicates found;
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (!ret && !live && heap->runtime.stale_garbage) {
		doc_warn(
			doc,
			"garbage is left out, since this GC does not keep the references in dead objects up to date");
		live = true;
	}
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
	.help = "Interning would keep one copy of each string, so the other copies count as\n"
		"wasted. 'Interned' means that the string is already in the intern pool. The\n"
		"owner is the field that holds the most copies.",
	.options = strings_options,
	.run = strings_run,
};
REGISTER_COMMAND(strings_command);
