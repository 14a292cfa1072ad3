/* A path group starts at all the roots of one name. This finds which of them lead to its members. */
#ifndef GRAPH_ROOT_TALLY_H
#define GRAPH_ROOT_TALLY_H

#include "inspector/graph/path.h"

struct root_tally {
	const struct root *first;
	u32 nr_roots;
	u32 nr_threads;	   /* 0 if some root has no thread id, as that of a virtual thread */
	bool names_differ; /* the roots are elements of one global array */
};

/*
 * Fill @tallies, which has @nr_sets zeroed entries. @set_of has an entry for each path group: 1 + the
 * index of the set that the group belongs to, or 0.
 */
int heap_tally_roots(struct heap *heap, const u32 *set_of, struct root_tally *tallies, u32 nr_sets,
		     struct error *err);

#endif
