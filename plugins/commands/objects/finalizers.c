#include "inspector/graph/dominators.h"
#include "plugins/commands/common/shared.h"

#define TEXT_ROWS 20

struct type_row {
	u64 pending, registered;
	const char *name;
};

static int compare_rows(const void *a, const void *b)
{
	const struct type_row *x = a, *y = b;

	if (x->pending != y->pending)
		return COMPARE(y->pending, x->pending);
	return x->registered != y->registered ? COMPARE(y->registered, x->registered)
					      : strcmp(x->name, y->name);
}

static void show_types(struct doc *doc, struct heap *heap, const struct finalizers *queues,
		       u64 limit)
{
	static const struct doc_column columns[] = {
		{ "pending", "Pending" },
		{ "registered", "Registered" },
		{ "name", "Type" },
	};
	size_t nr_types = heap->types.list.len, count = 0;
	struct type_row *rows = xcalloc(nr_types, sizeof(*rows));
	struct object object;

	vec_for_each(address, &queues->pending)
		if (object_at(heap, *address, &object))
			rows[object.type->id].pending++;
	vec_for_each(address, &queues->registered)
		if (object_at(heap, *address, &object))
			rows[object.type->id].registered++;
	for (size_t id = 0; id < nr_types; id++) {
		if (rows[id].pending || rows[id].registered) {
			rows[count] = rows[id];
			rows[count++].name = type_name(heap, heap->types.list.items[id]);
		}
	}
	qsort(rows, count, sizeof(*rows), compare_rows);
	doc_table(doc, "types", NULL, columns);
	for (size_t i = 0; i < MIN(count, limit); i++)
		doc_row(doc, doc_count(rows[i].pending), doc_count(rows[i].registered),
			doc_text(rows[i].name));
	doc_close(doc);
	doc_omitted(doc, count - MIN(count, limit));
	free(rows);
}

static u64 retained_by_queue(const struct heap *heap)
{
	u64 bytes = 0;

	for (size_t i = 0; i < heap->roots.list.len; i++)
		if (heap->roots.list.items[i].kind == ROOT_FINALIZER)
			bytes += node_retained(heap, i + 1);
	return bytes;
}

int show_finalizers(struct doc *doc, struct heap *heap, u64 rows, struct error *err)
{
	static const struct finalizers unknown;
	const struct finalizers *known = heap_finalizers(heap), *queues = known ? known : &unknown;
	bool retains = queues->pending.len && !heap->moving;
	int ret = retains ? heap_dominators(heap, err) : 0;

	if (ret)
		return ret;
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
	show_types(doc, heap, queues, rows);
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
	.summary = "What waits to be finalized, and is the finalizer stuck?",
	.help = "Pending objects wait for their finalizer to run, and keep what they point to\n"
		"until then. Registered ones have a finalizer, and are neither pending nor\n"
		"suppressed. Many pending objects mean that the finalizer is stuck or behind.",
	.run = finalizers_run,
};
REGISTER_COMMAND(finalizers_command);
