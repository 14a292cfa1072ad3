#include "inspector/cli/request.h"
#include "inspector/graph/dangling.h"
#include "inspector/graph/mark.h"

#define TEXT_ROWS	  20
#define MAX_DANGLING_ROWS 1000

static const struct doc_column columns[] = {
	{ "address", "Address" },    { "previous", "After" }, { "previous_type" },
	{ "resumed", "Resumed at" }, { "cause", "Cause" },
};

static void show_fault(struct doc *doc, struct heap *heap, const struct fault *fault)
{
	struct object before;
	bool known = object_at(heap, fault->previous, &before);
	const char *type = known ? type_name(heap, before.type) : NULL;
	char *cause = xasprintf("%s%s%s", fault->cause, known ? "; the object before it is a " : "",
				known ? type : "");

	doc_row(doc, doc_address(fault->address), doc_if(known, doc_address(fault->previous)),
		doc_text(type), doc_if(fault->resumed, doc_address(fault->resumed)),
		doc_text(cause));
	free(cause);
}

static void show_dangling(struct doc *doc, struct heap *heap, const struct dangling *ref)
{
	struct strbuf cause = {};
	struct object source;
	struct edge edge;

	object_load(heap, ref->pos, &source);
	strbuf_puts(&cause, "the reference ");
	edge = object_edge(heap, &source, ref->target, ref->offset);
	add_edge_name(&cause, heap, &edge);
	strbuf_printf(&cause, " of this %s leads to %#" PRIx64 ", where no object starts",
		      type_name(heap, source.type), ref->target);
	doc_row(doc, doc_address(source.address), doc_null(), doc_null(), doc_null(),
		doc_text(strbuf_text(&cause)));
	strbuf_free(&cause);
}

static void say_verdict(struct doc *doc, const struct heap *heap, u64 faults)
{
	if (heap->moving)
		doc_say(doc, DOC_STRONG,
			"A collection was moving objects, so the heap cannot be judged.");
	else if (faults)
		doc_say(doc, DOC_STRONG, "The heap is damaged in %s place%s.",
			format_count(faults).text, faults == 1 ? "" : "s");
	else if (heap->lacks & LACKS_ANY)
		doc_say(doc, DOC_STRONG, "What could be read of the heap is sound.");
	else
		doc_say(doc, DOC_STRONG, "The heap is sound.");
}

static int verify_run(struct request *request, struct doc *doc, struct error *err)
{
	u64 limit = doc_limit(doc, TEXT_ROWS), faults, shown = 0;
	struct dangling_vec dangling = {};
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (!ret && !heap->moving)
		ret = heap_mark(heap, err);
	if (ret)
		return ret;
	/* What a collection is in the middle of is no damage, and neither is a reference into a cut. */
	faults = heap->moving
			 ? 0
			 : heap->objects.nr_faults +
				   heap_dangling(heap, MIN(limit, MAX_DANGLING_ROWS), &dangling);
	say_verdict(doc, heap, faults);
	doc_field(doc, "sound", NULL,
		  doc_if(faults || !(heap->lacks & LACKS_ANY), doc_bool(!faults)));
	doc_field(doc, "objects", "Objects", doc_count(heap->objects.count));
	doc_field(doc, "unread", heap->objects.unread_bytes ? "Unread" : NULL,
		  doc_bytes(heap->objects.unread_bytes));
	doc_field(doc, "fault_count", NULL, doc_count(faults));
	doc_table(doc, "faults", NULL, columns);
	for (; shown < MIN(heap->objects.faults.len, MIN(faults, limit)); shown++)
		show_fault(doc, heap, &heap->objects.faults.items[shown]);
	for (size_t i = 0; i < dangling.len && shown < limit; i++, shown++)
		show_dangling(doc, heap, &dangling.items[i]);
	doc_close(doc);
	doc_omitted(doc, faults - shown);
	vec_free(&dangling);
	return 0;
}

static const struct command_ops verify_command = {
	.name = "verify",
	.summary = "Is the heap sound? If not, where is it broken?",
	.help = "Checks each object's type and size, and that each reference of a live object\n"
		"leads to an object. A bad object is named with the one before it, which may have\n"
		"overrun it. On a damaged heap the exit status is 3, as for every command.",
	.run = verify_run,
};
REGISTER_COMMAND(verify_command);
