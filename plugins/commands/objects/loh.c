#include "inspector/base/fit.h"
#include "inspector/cli/request.h"
#include "inspector/table/space_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS 10
/* The columns that a row with a whole bar may take. */
#define WIDE_ROW 104

int show_loh(struct doc *doc, struct heap *heap, u64 rows, struct error *err)
{
	bool known = heap_is_in_place(heap);
	u32 width = doc->writer->all_rows ? 0 : terminal_width(fileno(doc->out));
	struct hole_survey s;

	hole_survey_init(&s, heap);
	doc_field(doc, "objects", "Large objects", doc_if(known, doc_count(s.objects)));
	doc_field(doc, "used", "Used", doc_if(known, doc_bytes(s.used)));
	doc_field(doc, "free", "Free in holes", doc_if(known, doc_bytes(s.free)));
	doc_field(doc, "holes", "Holes", doc_if(known, doc_count(s.holes.len)));
	doc_field(doc, "largest_hole", "Largest hole",
		  doc_if(known, doc_bytes(s.holes.len ? s.holes.items[0].size : 0)));
	doc_field(doc, "fragmentation", "Fragmentation",
		  doc_if(known, doc_share(s.free ? (double)s.free / (s.used + s.free) : 0)));
	doc_add_table(doc, NULL, regions_table(heap, &s, width && width < WIDE_ROW), rows);
	doc_add_table(doc, NULL, holes_table(heap, &s), rows);
	hole_survey_deinit(&s);
	return 0;
}

static int loh_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_loh(doc, heap, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops loh_command = {
	.name = "loh",
	.summary = "How fragmented is the large object heap, and by what?",
	.help = "Draws a map of each region, and names the objects around the largest holes. A\n"
		"hole is free space before or between objects; the unused end of a region does\n"
		"not count as one. Fragmentation is free / (used + free).",
	.run = loh_run,
};
REGISTER_COMMAND(loh_command);
