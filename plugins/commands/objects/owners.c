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
	.help = "An owner is a field, static or variable that your program declares. Library\n"
		"objects that it holds are counted under it. Memory with no such owner is listed\n"
		"under a library object or a GC root. An owner's members are the objects that\n"
		"accumulate in it. If your own code is mistaken for a library, give its namespace\n"
		"with --app.",
	.run = owners_run,
};
REGISTER_COMMAND(owners_command);
