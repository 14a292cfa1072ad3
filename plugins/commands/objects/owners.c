#include "inspector/cli/request.h"
#include "inspector/table/owner_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS 30

int show_owners(struct doc *doc, struct heap *heap, u64 rows, struct error *err)
{
	struct u32_vec order = {};
	int ret = heap_ownership(heap, err);

	if (ret)
		return ret;
	owners_by_size(heap->analysis.ownership, &order);
	doc_add_table(doc, NULL, owners_table(heap, &order), rows);
	vec_free(&order);
	return 0;
}

static int owners_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_native_heap(request, &heap, err);

	return ret ? ret : show_owners(doc, heap, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops owners_command = {
	.name = "owners",
	.summary = "Which of the program's fields hold the memory?",
	.help = "An owner is a field, static or variable that the program declares; what lies\n"
		"behind it in libraries belongs to it. Where there is none, the owner is a\n"
		"library's object or a root. The members are the objects that pile up in it.\n"
		"If your own code is taken for a library, name its namespace with --app.",
	.run = owners_run,
};
REGISTER_COMMAND(owners_command);
