/* The index of objects by type, and within a type by size. */
#ifndef GRAPH_INSTANCE_INDEX_H
#define GRAPH_INSTANCE_INDEX_H

#include "inspector/graph/index.h"
#include "inspector/graph/instances.h"

extern const struct index_ops instance_index_ops;

/* heap_instances(), once the index exists. @found is zeroed. */
int look_up_instances(const struct heap *heap, const bool *selected, enum object_filter filter,
		      u64 limit, struct instances *found, struct error *err);

#endif
