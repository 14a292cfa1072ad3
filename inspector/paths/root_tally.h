/* A path group starts at all the roots of one name. This finds which of them lead to its members. */
#ifndef PATHS_ROOT_TALLY_H
#define PATHS_ROOT_TALLY_H

#include "inspector/paths/path.h"

/*
 * Fill @tallies, which has @nr_sets zeroed entries. @set_of has an entry for each path group: 1 + the
 * index of the set that the group belongs to, or 0.
 */
int heap_tally_roots(struct heap *heap, const u32 *set_of, struct root_tally *tallies, u32 nr_sets,
		     struct error *err);

#endif
