#include "inspector/graph/referrers.h"
#include "plugins/commands/common/shared.h"

#define TEXT_ROWS 20

struct lister {
	struct doc *doc;
	struct heap *heap;
	const struct object *object;
	struct strbuf field;
	u64 count, limit;
};

static const struct doc_column columns[] = {
	{ "address", "Address" },
	{ "field", "Field" },
	{ "type", "Type" },
};

static void show_roots_of(struct lister *l)
{
	static const struct doc_column root_columns[] = {
		{ "kind", "Kind" },	{ "tid", "Thread" }, { "weak", "Weak" },
		{ "pinned", "Pinned" }, { "name", "Root" },
	};
	u64 count = 0;

	doc_table(l->doc, "roots", "Roots", root_columns);
	vec_for_each(hold, &l->heap->roots.holds) {
		const struct root *root = &l->heap->roots.list.items[hold->root];

		if (hold->pos == l->object->pos && count++ < l->limit)
			doc_row(l->doc, doc_text(root_kind_name(root->kind)),
				doc_if(root->tid, doc_integer(root->tid)),
				doc_bool(hold->flags & HOLD_WEAK),
				doc_bool(hold->flags & HOLD_PINNED), doc_text(root->name));
	}
	doc_close(l->doc);
	doc_omitted(l->doc, count - MIN(count, l->limit));
}

static void name_reference(struct lister *l, const struct object *source, u64 target, u64 offset)
{
	struct edge edge = object_edge(l->heap, source, target, offset);

	l->field.len = 0;
	add_edge_name(&l->field, l->heap, &edge);
}

static void show_incoming(struct lister *l, const struct references *referrers)
{
	doc_table(l->doc, "incoming", "Incoming", columns);
	for (size_t i = 0; i < referrers->first.len && !doc_stopped(l->doc); i++) {
		struct object source;

		object_load(l->heap, referrers->first.items[i].from, &source);
		name_reference(l, &source, l->object->address, referrers->first.items[i].offset);
		doc_row(l->doc, doc_address(source.address), doc_text(strbuf_text(&l->field)),
			doc_text(type_name(l->heap, source.type)));
	}
	doc_close(l->doc);
	doc_omitted(l->doc, referrers->count - referrers->first.len);
}

static void show_target(void *context, u64 address, u64 offset)
{
	struct lister *l = context;
	struct object target;

	if (l->count++ >= l->limit || doc_stopped(l->doc))
		return;
	name_reference(l, l->object, address, offset);
	doc_row(l->doc, doc_address(address), doc_text(strbuf_text(&l->field)),
		doc_if(object_at(l->heap, address, &target),
		       doc_text(type_name(l->heap, target.type))));
}

static int refs_run(struct request *request, struct doc *doc, struct error *err)
{
	struct object object;
	struct lister l = { .doc = doc, .object = &object, .limit = doc_limit(doc, TEXT_ROWS) };
	struct references referrers;
	int ret = request_heap(request, &l.heap, err);

	if (!ret)
		ret = argument_object(l.heap, request->arguments.items[0], &object, err);
	if (!ret)
		ret = heap_roots(l.heap, err);
	if (!ret)
		ret = heap_referrers(l.heap, &object, l.limit, &referrers, err);
	if (ret)
		return ret;
	doc_field(doc, "address", "Object", doc_address(object.address));
	doc_field(doc, "type", "Type", doc_text(type_name(l.heap, object.type)));
	doc_field(doc, "incoming_count", "Referrers", doc_count(referrers.count));
	show_roots_of(&l);
	show_incoming(&l, &referrers);
	doc_table(doc, "outgoing", "Outgoing", columns);
	object_for_each_ref(l.heap, &object, show_target, &l);
	doc_close(doc);
	doc_omitted(doc, l.count - MIN(l.count, l.limit));
	vec_free(&referrers.first);
	strbuf_free(&l.field);
	return 0;
}

static const struct command_ops refs_command = {
	.name = "refs",
	.summary = "Who points to this object, and where does it point?",
	.help = "Lists the roots and the objects, garbage included, that point straight at it,\n"
		"and its own references. 'why' shows the whole way from a root.",
	.arguments = "ADDRESS",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = refs_run,
};
REGISTER_COMMAND(refs_command);
