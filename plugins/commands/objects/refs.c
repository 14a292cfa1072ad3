#include "inspector/doc/pour.h"
#include "inspector/table/object_tables.h"
#include "inspector/table/root_tables.h"
#include "plugins/commands/common/arguments.h"

#define TEXT_ROWS 20

static int refs_run(struct request *request, struct doc *doc, struct error *err)
{
	u64 limit = doc_limit(doc, TEXT_ROWS);
	struct references incoming, outgoing;
	struct hold_list holds;
	struct object object;
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (!ret)
		ret = argument_object(heap, request->arguments.items[0], &object, err);
	if (!ret)
		ret = heap_roots(heap, err);
	if (!ret)
		ret = heap_referrers(heap, &object, limit, &incoming, err);
	if (ret)
		return ret;
	object_holds(heap, &object, limit, &holds);
	object_references(heap, &object, limit, &outgoing);
	doc_field(doc, "address", "Object", doc_address(object.address));
	doc_field(doc, "type", "Type", doc_text(type_name(heap, object.type)));
	doc_field(doc, "incoming_count", "Referrers", doc_count(incoming.count));
	doc_add_table(doc, "Roots", holds_table(heap, &holds), ALL_ROWS);
	doc_add_table(doc, "Incoming", incoming_table(heap, &incoming), ALL_ROWS);
	doc_add_table(doc, "Outgoing", outgoing_table(heap, &outgoing), ALL_ROWS);
	vec_free(&holds.first);
	vec_free(&incoming.first);
	vec_free(&outgoing.first);
	return 0;
}

static const struct command_ops refs_command = {
	.name = "refs",
	.summary = "Who points to this object, and where does it point?",
	.help = "Lists the GC roots and objects (garbage included) that refer directly to the\n"
		"object, and the object's own references. 'why' shows the full path from a root.",
	.arguments = "ADDRESS",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = refs_run,
};
REGISTER_COMMAND(refs_command);
