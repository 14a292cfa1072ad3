/* Spelling edges. */
#include "inspector/heap/edge.h"

#include "inspector/heap/heap.h"

static void add_offset(struct strbuf *out, const struct edge *edge)
{
	if (edge->offset || (edge->kind == EDGE_FIELD && !*edge->name))
		strbuf_printf(out, "+%u", edge->offset);
}

/* Append ".name" and any offset. */
static void add_member(struct strbuf *out, const struct edge *edge)
{
	if (*edge->name || edge->kind == EDGE_FIELD)
		strbuf_puts(out, ".");
	strbuf_puts(out, edge->name);
	add_offset(out, edge);
}

void add_edge_name(struct strbuf *out, struct heap *heap, const struct edge *edge)
{
	switch (edge->kind) {
	case EDGE_NONE:
		break;
	case EDGE_FIELD:
	case EDGE_ROOT:
	case EDGE_INTERNAL:
		strbuf_puts(out, edge->name);
		add_offset(out, edge);
		break;
	case EDGE_ELEMENT:
		strbuf_printf(out, "[%s]", edge->has_index ? format_plain(edge->index).text : "");
		add_member(out, edge);
		break;
	case EDGE_STATIC:
	case EDGE_THREAD_STATIC:
		strbuf_puts(out, heap->runtime.ops->static_prefix ?: "");
		add_qualified_edge(out, heap, NULL, edge);
		break;
	case EDGE_DEPENDENT:
		strbuf_puts(out, "(dependent handle)");
		break;
	case EDGE_LOADED:
		strbuf_puts(out, "<loaded>");
		break;
	case EDGE_TYPE:
		strbuf_puts(out, "(its type)");
		break;
	case EDGE_UNKNOWN:
		strbuf_puts(out, "(held by the runtime)");
		break;
	}
}

bool edge_takes_dot(const struct edge *edge)
{
	return (edge->kind == EDGE_FIELD && *edge->name) || edge->kind == EDGE_LOADED ||
	       edge->kind == EDGE_INTERNAL;
}

void add_qualified_edge(struct strbuf *out, struct heap *heap, struct type *holder,
			const struct edge *edge)
{
	if (!holder || edge_is_static(edge) || edge->kind == EDGE_ROOT)
		holder = edge->declarer;
	if (!holder && (edge_is_static(edge) || edge->kind == EDGE_ROOT)) {
		strbuf_puts(out, edge->name);
		return;
	}
	if (holder)
		strbuf_puts(out, type_name(heap, holder));
	/* The name of an array's type already ends with "[]". */
	if (holder &&
	    (edge->kind == EDGE_FIELD || edge->kind == EDGE_ELEMENT || edge_is_static(edge))) {
		add_member(out, edge);
		return;
	}
	if (holder)
		strbuf_puts(out, edge_takes_dot(edge) ? "." : " ");
	add_edge_name(out, heap, edge);
}

const char *edge_name(struct heap *heap, const struct edge *edge)
{
	struct strbuf name = {};

	add_edge_name(&name, heap, edge);
	return heap_keep_name(heap, &name);
}

const char *qualified_edge(struct heap *heap, struct type *holder, const struct edge *edge)
{
	struct strbuf name = {};

	add_qualified_edge(&name, heap, holder, edge);
	return heap_keep_name(heap, &name);
}
