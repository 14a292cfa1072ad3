/* How one object holds another: through a field, an element, or a link that only the runtime knows. */
#ifndef HEAP_EDGE_H
#define HEAP_EDGE_H

#include "inspector/heap/object.h"

enum edge_kind {
	EDGE_NONE, /* in a zeroed edge */
	EDGE_FIELD,
	EDGE_ELEMENT,
	EDGE_ROOT, /* from a root, and not from an object */

	/* The rest are hidden edges: the reference is not in the layout of the object. */

	/* From the object that keeps an unloadable class loaded to one of its statics. */
	EDGE_STATIC,
	EDGE_THREAD_STATIC,
	EDGE_DEPENDENT, /* from the key of a dependent handle to its value */
	EDGE_LOADED,	/* from a class loader to its classes and their constants */
	EDGE_TYPE,	/* from an instance to what keeps its type loaded */
	EDGE_INTERNAL,	/* any other link that the runtime has a name for, such as "<superclass>" */
	EDGE_UNKNOWN,
};

/* Its strings last as long as the heap. */
struct edge {
	enum edge_kind kind;
	/* Of a field or a static; NULL if unknown. A static's @name then includes its class. */
	struct type *declarer;
	/*
	 * The field, as "next", or as "range.owner" within an inline struct. For an element it is the
	 * field within that, or "". For a root it is the root's name. Other kinds may have "".
	 */
	const char *name;
	u32 offset; /* the bytes from the place that @name gives to the reference; 0 if it is exact */
	bool has_index;
	u8 doubt;  /* of a claim on a chunk, which goes to the live object whose claim has least */
	u64 index; /* of an element */
	const struct root *root; /* of an EDGE_ROOT */
};

static inline bool edge_is_static(const struct edge *edge)
{
	return edge->kind == EDGE_STATIC || edge->kind == EDGE_THREAD_STATIC;
}

/* None of the calls below is for parallel loops. */

/* The edge of the reference at @offset in an instance of @type. An element has its index. */
struct edge type_edge(struct heap *heap, struct type *type, u64 offset);
/* The edge of a reference that object_for_each_ref() gave. */
struct edge object_edge(struct heap *heap, const struct object *object, u64 target, u64 offset);

/* Append "next", "[12].value", "[]", "static Shop.Cache" or "(its type)". */
void add_edge_name(struct strbuf *out, struct heap *heap, const struct edge *edge);
/* Whether a dot goes before that name on a path: ".next", but "[]" and "(its type)". */
bool edge_takes_dot(const struct edge *edge);
/*
 * Append it as a programmer would look for it: "Shop.Cart.items", "Shop.Cache" for a static, or a
 * root's name. @holder is the type that a field is named by; with NULL it is the field's declarer.
 */
void add_qualified_edge(struct strbuf *out, struct heap *heap, struct type *holder,
			const struct edge *edge);

/* The same as strings that last as long as the heap. Leave out the index where there are many. */
const char *edge_name(struct heap *heap, const struct edge *edge);
const char *qualified_edge(struct heap *heap, struct type *holder, const struct edge *edge);

#endif
