/* The references to an object, and those from it. */
#ifndef GRAPH_REFERRERS_H
#define GRAPH_REFERRERS_H

#include "inspector/heap/heap.h"

struct reference {
	u64 from;   /* a position */
	u64 offset; /* of the slot, or NO_SLOT */
	u64 to;	    /* an address, at which there may be no object */
};

struct references {
	u64 count;		     /* of all */
	VEC(struct reference) first; /* the caller frees them */
};

/* List up to @limit references to @object, dead objects' too, by address. Needs heap_roots(). */
int heap_referrers(struct heap *heap, const struct object *object, u64 limit,
		   struct references *found, struct error *err);

/* List the first @limit references of @object, in the order of object_for_each_ref(). */
void object_references(const struct heap *heap, const struct object *object, u64 limit,
		       struct references *found);

/* The offset of the first slot of @from that leads to @to; NO_SLOT for a hidden edge, or for none. */
u64 reference_offset(const struct heap *heap, const struct object *from, const struct object *to);

struct hold_list {
	u64 count;			/* of all */
	VEC(const struct hold *) first; /* the caller frees them */
};

/* List up to @limit of the roots' references to @object, weak ones too. */
void object_holds(const struct heap *heap, const struct object *object, u64 limit,
		  struct hold_list *found);

#endif
