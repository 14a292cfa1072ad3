/* Strings with the same text, and what interning them would save. */
#ifndef STATS_DUPLICATES_H
#define STATS_DUPLICATES_H

#include "inspector/graph/graph.h"

struct duplicate {
	u64 pos; /* of the first copy */
	u64 count;
	u64 wasted;		/* the bytes of all copies but one */
	enum tristate interned; /* does the pool already have the text? */
	const char *owner;	/* the field that holds most copies, as "Type.field"; or NULL */
};

struct duplicates {
	u64 strings, bytes;	       /* all that were looked at */
	u64 texts, wasted;	       /* the texts that have more than one copy */
	VEC(struct duplicate) largest; /* most wasted first */
	struct arena arena;
};

/* Count all texts, and describe the @limit that waste most. Frees @found itself on failure. */
int heap_duplicates(struct heap *heap, enum object_filter filter, u64 limit,
		    struct duplicates *found, struct error *err);
void duplicates_free(struct duplicates *found);

#endif
