#include "inspector/cli/request.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS 30

int show_roots(struct doc *doc, struct heap *heap, bool with_native, u64 rows, struct error *err)
{
	struct root_usage usage;
	int ret = heap_root_usage(heap, with_native, &usage, err);

	if (ret)
		return ret;
	doc_field(doc, "live", "Live", doc_bytes(usage.live));
	doc_field(doc, "shared", "Shared among roots", doc_bytes(usage.shared));
	doc_add_table(doc, NULL, roots_table(&usage), rows);
	vec_free(&usage.rows);
	return 0;
}

static int roots_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_roots(doc, heap, true, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops roots_command = {
	.name = "roots",
	.summary = "How much memory does each GC root retain?",
	.help = "A root retains the objects that would become garbage without it. Stacks and the\n"
		"finalizer queue count only for objects that no long-lived root, such as a static\n"
		"field, reaches. Objects that several roots reach are counted as shared; 'top'\n"
		"shows them.",
	.run = roots_run,
};
REGISTER_COMMAND(roots_command);
