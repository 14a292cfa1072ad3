#include "inspector/cli/request.h"
#include "inspector/graph/dangling.h"
#include "inspector/graph/mark.h"
#include "plugins/commands/objects/verify_malloc.h"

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

struct findings {
	struct heap *heap;	    /* NULL for a program without a runtime */
	struct malloc_heap *malloc; /* or NULL */
	struct dangling_vec dangling;
	u64 faults, malloc_faults;
	bool unsure;
};

static void say_damage(struct doc *doc, const char *heap, u64 faults)
{
	if (faults)
		doc_say(doc, DOC_STRONG, "%s is damaged in %s place%s.", heap,
			format_count(faults).text, faults == 1 ? "" : "s");
}

static void say_verdict(struct doc *doc, const struct findings *f)
{
	bool moving = f->heap && f->heap->moving;

	if (moving)
		doc_say(doc, DOC_STRONG,
			"The GC was moving objects, so the heap cannot be verified.");
	say_damage(doc, "The heap", f->faults);
	say_damage(doc, "malloc's heap", f->malloc_faults);
	if (!moving && !f->faults && !f->malloc_faults)
		doc_say(doc, DOC_STRONG,
			f->unsure ? "What could be read of the heap is sound."
				  : "The heap is sound.");
}

static int find_faults(struct request *request, struct findings *f, u64 limit, struct error *err)
{
	int ret = request_heap(request, &f->heap, err);
	struct target *target = request->session->target;
	struct heap *heap = ret ? NULL : f->heap;

	if (ret && (ret != -ENOENT || !target))
		return ret;
	ret = verify_malloc(target, &f->malloc, err) ?: f->malloc ? 0 : ret;
	if (!ret && heap && !heap->moving)
		ret = heap_mark(heap, err);
	if (ret)
		return ret;
	f->heap = heap;
	/* A GC in progress is not corruption, and neither is a reference into truncated memory. */
	if (heap && !heap->moving)
		f->faults = heap->objects.nr_faults +
			    heap_dangling(heap, MIN(limit, MAX_DANGLING_ROWS), &f->dangling);
	f->malloc_faults = f->malloc ? f->malloc->nr_faults[BAD_DAMAGED] : 0;
	f->unsure = (heap && (heap->lacks & LACKS_ANY)) ||
		    (f->malloc && malloc_is_unsure(target, f->malloc));
	return 0;
}

static void show_faults(struct doc *doc, const struct findings *f, u64 limit)
{
	struct heap *heap = f->heap;
	u64 shown = 0, unread = heap ? heap->objects.unread_bytes : 0;

	doc_field(doc, "objects", heap ? "Objects" : NULL,
		  doc_count(heap ? heap->objects.count : 0));
	doc_field(doc, "unread", unread ? "Unread" : NULL, doc_bytes(unread));
	doc_field(doc, "fault_count", NULL, doc_count(f->faults));
	doc_table(doc, "faults", NULL, columns);
	for (; heap && shown < MIN(heap->objects.faults.len, MIN(f->faults, limit)); shown++)
		show_fault(doc, heap, &heap->objects.faults.items[shown]);
	for (size_t i = 0; i < f->dangling.len && shown < limit; i++, shown++)
		show_dangling(doc, heap, &f->dangling.items[i]);
	doc_close(doc);
	doc_omitted(doc, f->faults - shown);
}

static int verify_run(struct request *request, struct doc *doc, struct error *err)
{
	u64 limit = doc_limit(doc, TEXT_ROWS);
	struct findings f = {};
	int ret = find_faults(request, &f, limit, err);
	bool damaged = f.faults || f.malloc_faults;

	if (ret)
		return ret;
	/* Put the dump's own warnings, such as truncation, first: they may explain those below. */
	session_report(request->session, doc);
	if (f.malloc_faults)
		doc_warn(doc, "malloc's heap is damaged");
	else if (f.malloc && malloc_is_unsure(request->session->target, f.malloc))
		doc_warn(doc, "part of malloc's heap cannot be verified");
	doc->incomplete |= f.malloc_faults || f.unsure;
	say_verdict(doc, &f);
	doc_field(doc, "sound", NULL, doc_if(damaged || !f.unsure, doc_bool(!damaged)));
	show_faults(doc, &f, limit);
	show_malloc_faults(doc, f.malloc, limit);
	vec_free(&f.dangling);
	return 0;
}

static const struct command_ops verify_command = {
	.name = "verify",
	.summary = "Is the heap corrupt, and if so, where?",
	.help = "Checks each object's type and size, and that each reference in a live object\n"
		"points to an object. A corrupt object is shown with the object before it, which\n"
		"may have overwritten it. The headers and free lists of glibc's or musl's malloc\n"
		"are checked too, even in a program without a managed heap. If the heap is\n"
		"damaged, the exit status is 3, as for every command.",
	.run = verify_run,
};
REGISTER_COMMAND(verify_command);
