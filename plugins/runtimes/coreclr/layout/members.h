/* Filling a layout from a contract descriptor. */
#ifndef LAYOUT_MEMBERS_H
#define LAYOUT_MEMBERS_H

#include "plugins/runtimes/coreclr/layout/descriptor.h"
#include "plugins/runtimes/coreclr/layout/layout.h"

#define MAX_REASON 160

/* What a descriptor gives besides a layout. It starts zeroed, and outlives the descriptor. */
struct description {
	const char *source; /* where it was found, for `info` */
	char version[32];
	char unsupported[MAX_REASON]; /* why the heap cannot be read */
	char no_stacks[MAX_REASON];   /* why managed frames cannot */
	const char *unstated;	      /* the name of something that it omits and no check covers */
};

/* The known layout whose contracts these are. NULL if there is none, or the text is damaged. */
const struct clr_layout *clr_layout_for_contracts(const struct clr_descriptor *descriptor,
						  struct description *description);
/* Overwrite what the descriptor states. False if that is damaged or not supported. */
bool clr_layout_describe(struct clr_layout *layout, const struct clr_descriptor *descriptor,
			 struct arena *arena, struct description *description);

#endif
