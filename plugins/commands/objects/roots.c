#include "inspector/graph/dominators.h"
#include "plugins/commands/common/shared.h"

#define TEXT_ROWS 30

struct root_row {
	u64 retained, holds;
	const struct root *root;
};

static int compare_rows(const void *a, const void *b)
{
	const struct root_row *x = a, *y = b;

	return x->retained != y->retained ? COMPARE(y->retained, x->retained)
					  : COMPARE(x->root, y->root);
}

int show_roots(struct doc *doc, struct heap *heap, u64 limit, struct error *err)
{
	static const struct doc_column columns[] = {
		{ "retained", "Retained" }, { NULL, "Share" },	 { "objects", "Holds" },
		{ "kind", "Kind" },	    { "tid", "Thread" }, { "conservative" },
		{ "name", "Root" },
	};
	u64 count = 0, shared, live;
	struct root_row *rows;
	int ret = heap_dominators(heap, err);

	if (ret)
		return ret;
	shared = live = heap->analysis.graph->live_bytes;
	rows = xcalloc(heap->roots.list.len, sizeof(*rows));
	vec_for_each(hold, &heap->roots.holds)
		rows[hold->root].holds += !(hold->flags & HOLD_WEAK);
	for (size_t i = 0; i < heap->roots.list.len; i++) {
		struct root_row row = { node_retained(heap, i + 1), rows[i].holds,
					&heap->roots.list.items[i] };

		shared -= row.retained;
		if (row.holds)
			rows[count++] = row;
	}
	qsort(rows, count, sizeof(*rows), compare_rows);
	doc_field(doc, "live", "Live", doc_bytes(live));
	doc_field(doc, "shared", "Shared among roots", doc_bytes(shared));
	doc_table(doc, "roots", NULL, columns);
	for (const struct root_row *row = rows; row < rows + MIN(count, limit); row++)
		doc_row(doc, doc_bytes(row->retained), doc_share((double)row->retained / live),
			doc_count(row->holds), doc_text(root_kind_name(row->root->kind)),
			doc_if(row->root->tid, doc_integer(row->root->tid)),
			doc_bool(row->root->flags & ROOT_CONSERVATIVE), doc_text(row->root->name));
	doc_close(doc);
	doc_omitted(doc, count - MIN(count, limit));
	free(rows);
	return 0;
}

static int roots_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_roots(doc, heap, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops roots_command = {
	.name = "roots",
	.summary = "Which roots hold how much?",
	.help = "A root retains what would become garbage without it. Stacks and the finalizer\n"
		"queue count only for objects that no lasting root, such as a static, reaches.\n"
		"What several roots reach is shared; 'top' shows it.",
	.run = roots_run,
};
REGISTER_COMMAND(roots_command);
