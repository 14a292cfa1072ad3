/* The table of all references between objects. */
#include "inspector/graph/referrers.h"
#include "plugins/commands/query/values.h"

enum {
	SOURCE,
	FIELD,
	TARGET,
	ALL_SOURCES, /* as a plan; the others are named after the column that is given */
};

struct ref_pass {
	struct pass pass;
	struct object_iter sources; /* that are still to come, for ALL_SOURCES */
	struct references found;
	size_t next;
};

static int plan_refs(struct relation *relation, sqlite3_index_info *info)
{
	int source = find_constraint(info, SOURCE, SQLITE_INDEX_CONSTRAINT_EQ);
	int target = find_constraint(info, TARGET, SQLITE_INDEX_CONSTRAINT_EQ);

	info->idxNum = source >= 0 ? SOURCE : target >= 0 ? TARGET : ALL_SOURCES;
	info->estimatedRows = 4;
	if (info->idxNum == ALL_SOURCES)
		info->estimatedRows += 4 * heap_nr_objects(relation->query->heap);
	else
		take_constraint(info, source >= 0 ? source : target, true);
	info->estimatedCost = (double)info->estimatedRows * (info->idxNum == TARGET ? 4 : 2);
	return 0;
}

static int start_refs(struct pass *base, int plan, const char *details, sqlite3_value **arguments)
{
	struct ref_pass *pass = container_of(base, struct ref_pass, pass);
	struct query *query = base->relation->query;
	struct heap *heap = query->heap;
	struct object object;
	u64 address;

	pass->sources = objects_in_slices(heap, 0, plan == ALL_SOURCES ? heap_nr_slices(heap) : 0,
					  ALL_OBJECTS);
	if (plan == ALL_SOURCES || !compared_address(arguments[0], &address) ||
	    !object_at(heap, address, &object))
		return 0;
	if (plan == TARGET)
		return heap_referrers(heap, &object, UINT64_MAX, &pass->found, &query->error);
	object_references(heap, &object, UINT64_MAX, &pass->found);
	return 0;
}

static void stop_refs(struct pass *base)
{
	vec_free(&container_of(base, struct ref_pass, pass)->found.first);
}

static int next_ref(struct pass *base)
{
	struct ref_pass *pass = container_of(base, struct ref_pass, pass);
	const struct reference *reference;
	struct object source;

	while (pass->next == pass->found.first.len) {
		if (!object_next(&pass->sources, &source))
			return 0;
		stop_refs(base);
		object_references(base->relation->query->heap, &source, UINT64_MAX, &pass->found);
		pass->next = 0;
	}
	reference = &pass->found.first.items[pass->next++];
	base->row_id = hash_bytes(reference, sizeof(*reference));
	return 1;
}

static int read_ref(struct pass *base, u32 column, struct doc_value *value)
{
	struct ref_pass *pass = container_of(base, struct ref_pass, pass);
	const struct reference *reference = &pass->found.first.items[pass->next - 1];
	struct query *query = base->relation->query;
	struct strbuf *name = &query->reading.text;
	struct object source;
	struct edge edge;

	object_load(query->heap, reference->from, &source);
	*value = doc_address(column == SOURCE ? source.address : reference->to);
	if (column != FIELD)
		return 0;
	edge = object_edge(query->heap, &source, reference->to, reference->offset);
	name->len = 0;
	add_edge_name(name, query->heap, &edge);
	*value = doc_text(strbuf_text(name));
	return 0;
}

int open_refs(struct query *query, const char *name)
{
	static const struct relation_ops ops = {
		sizeof(struct ref_pass), plan_refs, start_refs, next_ref, read_ref, stop_refs
	};
	struct relation *relation;
	int ret = query_heap(query) ?: heap_roots(query->heap, &query->error);

	if (ret)
		return ret;
	relation = relation_create(query, &ops, sizeof(*relation), name);
	relation_add_column(relation, "source", COLUMN_ADDRESS, false);
	relation_add_column(relation, "field", COLUMN_TEXT, false);
	relation_add_column(relation, "target", COLUMN_ADDRESS, false);
	return 0;
}
