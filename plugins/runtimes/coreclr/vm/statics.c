/*
 * Static fields as roots. The runtime keeps them in arrays, with each struct boxed. Each slot is
 * claimed for its field, so that objects are attributed to the field and not to the array. The
 * statics of a collectible type are not roots, but edges from the object that keeps it loaded.
 */
#include "inspector/heap/type_names.h"
#include "plugins/runtimes/coreclr/vm/roots.h"

struct statics {
	struct clr *clr;
	struct reader r;
	struct table table;
	u64 keeper;		       /* of a collectible type */
	VEC(struct field_desc) fields; /* those that hold objects */
	struct strbuf name;
};

/* Its name is in s->name. */
static struct edge static_edge(struct statics *s, const struct field_desc *field)
{
	struct edge edge = { field->per_thread ? EDGE_THREAD_STATIC : EDGE_STATIC,
			     heap_type(s->clr->heap, s->table.address) };

	s->name.len = 0;
	if (!edge.declarer) {
		clr_type_name(s->clr, s->table.address, &s->name);
		strbuf_puts(&s->name, ".");
	}
	clr_field_name(s->clr, clr_table_module(s->clr, s->table.address), field->row, &s->name);
	edge.name = strbuf_text(&s->name);
	return edge;
}

/*
 * A thread's current task holds its variables only for a while, like a frame. And a ThreadLocal
 * refers to all its values itself, so they are attributed to the field that holds it, not to each
 * thread's table.
 */
u32 clr_add_static(struct heap *heap, const struct edge *edge, u32 tid)
{
	u32 index = heap_add_static(heap, edge, tid);
	struct root *root = &heap->roots.list.items[index];

	if (edge->kind == EDGE_THREAD_STATIC &&
	    (!strcmp(root->name, "System.Threading.Tasks.Task.t_currentTask") ||
	     name_matches(root->name, "System.Threading.ThreadLocal.ts_*")))
		root->flags |= ROOT_PASSING;
	return index;
}

/* @thread is NULL for the fields that all threads share. */
static void add_values(struct statics *s, u64 base, const struct clr_thread *thread)
{
	struct heap *heap = s->clr->heap;

	vec_for_each(field, &s->fields) {
		u64 slot = base + field->offset;
		u64 value = base && field->per_thread == !!thread ? read_u64(&s->r, slot) : 0;
		struct edge edge;

		if (!value)
			continue;
		edge = static_edge(s, field);
		if (s->keeper)
			heap_add_edge(heap, s->keeper, value, slot, edge);
		else
			heap_add_hold(heap, clr_add_static(heap, &edge, thread ? thread->tid : 0),
				      value, slot, 0);
	}
}

/* Fill s->fields, and return how many of them are per thread. */
static size_t list_fields(struct statics *s)
{
	struct field_list fields = table_fields(&s->r, s->clr, &s->table);
	u64 list = fields.nr_static ? statics_field_list(&s->r, s->clr, &s->table, &fields) : 0;
	size_t per_thread = 0;

	s->fields.len = 0;
	for (u32 i = 0; list && i < fields.nr_static && !s->r.failed; i++) {
		struct field_desc field = field_desc_read(&s->r, list, i);

		if (field.in_image || (field.element_type != ELEMENT_CLASS &&
				       field.element_type != ELEMENT_VALUETYPE))
			continue;
		vec_push(&s->fields, field);
		per_thread += field.per_thread;
	}
	return per_thread;
}

static void add_type(struct statics *s)
{
	size_t per_thread = list_fields(s);

	if (!s->fields.len)
		return;
	s->keeper = table_allocator_object(&s->r, s->clr, &s->table);
	/* It is being unloaded, and its statics have been collected. */
	if (!s->keeper && (s->table.raw.flags & s->clr->layout->table.collectible))
		return;
	if (per_thread < s->fields.len)
		add_values(s, statics_base(&s->r, s->clr, &s->table), NULL);
	if (!per_thread)
		return;
	vec_for_each(thread, &s->clr->threads)
		if (thread->tid)
			add_values(s,
				   thread_statics_base(&s->r, s->clr, &s->table, thread->address),
				   thread);
}

static bool add_thread_arrays(struct clr *clr)
{
	const struct root arrays = { "the runtime's arrays of thread statics", ROOT_RUNTIME,
				     ROOT_INTERNAL | ROOT_NAME_HAS_KIND };
	u32 root = heap_add_root(clr->heap, &arrays);
	struct reader r = clr_reader(clr);

	vec_for_each(thread, &clr->threads) {
		u64 array = thread->tid ? thread_statics_array(&r, clr, thread->address) : 0;

		if (array)
			heap_add_hold(clr->heap, root, array, 0, 0);
	}
	return !r.failed;
}

void clr_static_roots(struct clr *clr)
{
	const struct clr_loaded *loaded = clr_loaded(clr);
	bool whole = add_thread_arrays(clr) && loaded->whole;
	struct statics s = { clr };

	vec_for_each(table, &loaded->tables) {
		s.r = clr_reader(clr);
		if (table_read(clr, *table, &s.table))
			add_type(&s);
		whole &= !s.r.failed;
	}
	if (!whole)
		heap_lacks(clr->heap, LACKS_ROOTS,
			   "the static fields of some types cannot be read");
	vec_free(&s.fields);
	strbuf_free(&s.name);
}
