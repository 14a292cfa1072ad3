#include "inspector/cli/request.h"
#include "inspector/table/space_tables.h"
#include "plugins/commands/objects/sections.h"

static void show_ages(struct doc *doc, const struct heap *heap, const struct generations *found)
{
	bool known = heap->runtime.tenuring_age > 0;

	if (!found->has_ages) {
		doc_field(doc, "ages", NULL, doc_null());
		doc_field(doc, "tenuring_age", NULL, doc_null());
		doc_field(doc, "next_promoted", NULL, doc_null());
		return;
	}
	doc_add_table(doc, NULL, ages_table(found), ALL_ROWS);
	doc_say(doc, DOC_PLAIN, "%s", "");
	doc_field(doc, "tenuring_age", "Promoted at age",
		  doc_if(known, doc_count(heap->runtime.tenuring_age)));
	doc_field(doc, "next_promoted", "The next minor collection would promote",
		  doc_if(known, doc_bytes(found->next_promoted)));
}

int show_generations(struct doc *doc, struct heap *heap, struct error *err)
{
	struct generations found;
	int ret = heap_generations(heap, &found, err);

	if (ret)
		return ret;
	doc_add_table(doc, NULL, spaces_table(heap, &found), ALL_ROWS);
	show_ages(doc, heap, &found);
	return 0;
}

static int generations_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_generations(doc, heap, err);
}

static const struct command_ops generations_command = {
	.name = "generations",
	.summary = "How much of each space is live, garbage or free?",
	.help = "Free space is committed memory that holds no object. It also counts references\n"
		"from older generations, which a minor GC must follow. If the GC records object\n"
		"ages, live objects are counted by age. The next minor GC promotes those that\n"
		"have reached the tenuring age or do not fit in the survivor space.",
	.run = generations_run,
};
REGISTER_COMMAND(generations_command);
