/*
 * The dominator tree as people read it. Siblings of one type, held through one field, are one row.
 * The insides of a collection count as the collection's own bytes, and a linked list is one row.
 * What a row retains is its own bytes and those of the rows below it.
 */
#ifndef OUTLINE_GATHERING_H
#define OUTLINE_GATHERING_H

#include "inspector/graph/dominators.h"

struct gathered_row {
	u32 depth;
	u32 node;	   /* the member that retains most; NO_NODE in the row for the rest */
	const char *field; /* through which the members are held, or NULL */
	u64 count;	   /* of the members: objects, or roots of one name */
	u64 links;	   /* the members, and the objects that continue their lists */
	u64 bytes, retained;
};

struct gathered_rows VEC_OF(struct gathered_row);

/*
 * At most @limit rows about @top and the nodes below it, each before those below it, and larger
 * siblings first. Where only some of a row's children are listed, a last one stands for the rest.
 * The super-root has no row. With @brief, what is too small to show in a sum is left out.
 * The caller frees @rows.
 */
int heap_gather(struct heap *heap, u32 top, u64 limit, bool brief, struct gathered_rows *rows,
		struct error *err);

/* The rest is for gathering.c and gathered_rows.c. */

/* A group of dominator tree nodes with the same type, field and parent group. */
struct gathering {
	enum {
		GATHERS_MEMBERS, /* it is a row */
		GATHERS_PARTS,
		GATHERS_LINKS,
		GATHERS_OVERFLOW, /* whatever lies too deep, or came when there were too many */
	} kind;
	u32 row;   /* itself, or the row that it counts for */
	u32 above; /* that row's parent */
	u32 depth;
	u32 period; /* of links: how many rows, from their own upward, have the types that recur */
	u32 overflow;
	struct type *type; /* NULL for roots */
	bool in_container;
	const char *field;

	u32 largest;
	u64 count, bytes, most_retained;
};

struct gatherings VEC_OF(struct gathering);

/* Gathering 0 is the top. */
void choose_gathered_rows(const struct gatherings *all, u64 limit, bool brief,
			  struct gathered_rows *rows);

#endif
