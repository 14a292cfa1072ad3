#include "inspector/cli/request.h"
#include "inspector/table/space_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ROWS 20

int show_finalizers(struct doc *doc, struct heap *heap, u64 rows, struct error *err)
{
	static const struct finalizers unknown;
	const struct finalizers *known = heap_finalizers(heap), *queues = known ? known : &unknown;
	bool retains = queues->pending.len && !heap->moving;
	struct finalizer_rows types = {};
	int ret = retains ? heap_dominators(heap, err) : 0;

	if (ret)
		return ret;
	count_finalizable(heap, queues, &types);
	doc_field(doc, "pending", "Pending", doc_if(known, doc_count(queues->pending.len)));
	doc_field(doc, "retained", "Retained by them",
		  retains ? doc_bytes(retained_by_queue(heap))
			  : doc_if(known && !queues->pending.len, doc_bytes(0)));
	doc_field(doc, "registered", "Registered",
		  doc_if(known, doc_count(queues->registered.len)));
	doc_field(doc, "blocked", "Finalizer blocked", doc_tristate(queues->blocked));
	doc_field(doc, "tid", queues->running ? "Thread" : NULL,
		  doc_if(queues->tid, doc_integer(queues->tid)));
	doc_field(doc, "running", queues->running ? "In the finalizer of" : NULL,
		  doc_text(queues->running));
	doc_field(doc, "waiting_in", queues->waiting_in ? "Waiting in" : NULL,
		  doc_text(queues->waiting_in));
	doc_add_table(doc, NULL, finalizers_table(&types), rows);
	vec_free(&types);
	return 0;
}

static int finalizers_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_finalizers(doc, heap, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops finalizers_command = {
	.name = "finalizers",
	.summary = "What is in the finalizer queue, and is the finalizer stuck?",
	.help = "Pending objects are waiting for their finalizer to run. Until it does, they keep\n"
		"everything they refer to alive. Registered objects have a finalizer that is\n"
		"neither pending nor suppressed. Many pending objects mean that the finalizer\n"
		"thread is stuck or cannot keep up.",
	.run = finalizers_run,
};
REGISTER_COMMAND(finalizers_command);
