/* The lines that allocated a finding's objects. */
#include "inspector/diagnosis/allocations.h"

#include <math.h>

#include "inspector/target/frame.h"
#include "plugins/commands/report/verdict.h"

#define LINES_FOR_PEOPLE  5
#define PLACES_FOR_PEOPLE 3

static void show_for_programs(struct doc *doc, const struct allocation *allocation)
{
	static const struct doc_column columns[] = { { "function" }, { "file" }, { "line" } };

	doc_section(doc, NULL, NULL);
	doc_field(doc, "type", NULL, doc_text(allocation->type));
	doc_field(doc, "samples", NULL, doc_count(allocation->samples));
	doc_field(doc, "estimated_count", NULL, doc_count(llround(allocation->count)));
	doc_field(doc, "estimated_bytes", NULL, doc_bytes(llround(allocation->bytes)));
	doc_field(doc, "youngest_seconds", NULL, doc_real(allocation->youngest));
	doc_field(doc, "oldest_seconds", NULL, doc_real(allocation->oldest));
	doc_table(doc, "stack", NULL, columns);
	for (const struct place *p = allocation->places;
	     p < allocation->places + allocation->nr_places; p++)
		doc_row(doc, doc_text(p->function), doc_text(p->file),
			doc_if(p->line, doc_integer(p->line)));
	doc_close(doc);
	doc_close(doc);
}

static void show_for_people(struct doc *doc, const struct allocation *allocation)
{
	struct strbuf line = {};

	strbuf_printf(&line, "About %s of %s (%u sample%s)",
		      format_bytes(llround(allocation->bytes)).text, allocation->type,
		      allocation->samples, allocation->samples == 1 ? "" : "s");
	if (!allocation->nr_places)
		strbuf_puts(
			&line,
			" allocated at a line that cannot be named without the program's files and symbols");
	for (u32 i = 0; i < MIN(allocation->nr_places, PLACES_FOR_PEOPLE); i++) {
		strbuf_puts(&line, i ? ", from " : " allocated in ");
		add_allocation_place(&line, &allocation->places[i]);
	}
	doc_say(doc, DOC_PLAIN, "%s.", strbuf_text(&line));
	strbuf_free(&line);
}

void show_allocations(struct doc *doc, const struct suspect *suspect)
{
	size_t shown = MIN(suspect->allocations.len, doc_limit(doc, LINES_FOR_PEOPLE));

	if (!suspect->is_sampled) {
		doc_field(doc, "allocations", NULL, doc_null());
		return;
	}
	doc_open(doc, &(struct doc_block){ DOC_LIST, "allocations", NULL, DOC_FOR_PROGRAMS });
	vec_for_each(allocation, &suspect->allocations)
		show_for_programs(doc, allocation);
	doc_close(doc);
	for (size_t i = 0; i < shown; i++)
		show_for_people(doc, &suspect->allocations.items[i]);
	if (shown < suspect->allocations.len)
		doc_say(doc, DOC_FAINT, "The sample has %zu more such lines; --limit shows them.",
			suspect->allocations.len - shown);
	else if (!shown)
		doc_say(doc, DOC_FAINT, "None of these objects is among the sampled allocations.");
}
