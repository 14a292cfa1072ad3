/* Commands through which test_program_code.py asks what the diagnosis asks. */
#include "inspector/cli/plugin.h"
#include "inspector/heap/type_names.h"
#include "inspector/load/load.h"

HEAPSCOPE_PLUGIN;

static int own_types_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (ret)
		return ret;
	doc_list(doc, "types", "Types");
	for_each_type(type, heap)
		if (type->count && type_is_programs(heap, type))
			doc_field(doc, "name", "Name", doc_text(type_name(heap, type)));
	doc_close(doc);
	return 0;
}

static const struct command_ops own_types_command = {
	.name = "own-types",
	.summary = "Which types are the program's own?",
	.run = own_types_run,
};
REGISTER_COMMAND(own_types_command);
