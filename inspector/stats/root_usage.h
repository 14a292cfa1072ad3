/* What each root retains. */
#ifndef STATS_ROOT_USAGE_H
#define STATS_ROOT_USAGE_H

#include "inspector/graph/dominators.h"

struct root_row {
	u64 retained, holds;
	const struct root *root;
};

struct root_usage {
	u64 live, shared; /* bytes; no single root retains the shared ones */
	VEC(struct root_row)
	rows; /* most retained first, without weak roots; the caller frees them */
};

int heap_root_usage(struct heap *heap, bool with_native, struct root_usage *usage,
		    struct error *err);

#endif
