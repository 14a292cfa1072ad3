/*
 * What sets of objects retain: their own bytes, and those of all that would be freed with them.
 * That can be far more than the members retain one by one, since it includes what they share.
 * The results are exact.
 */
#ifndef GRAPH_RETAINED_SETS_H
#define GRAPH_RETAINED_SETS_H

#include "inspector/graph/graph.h"

#define NO_LABEL UINT32_MAX

/* A label, from 0, names a set. An object has the label of its type, and may have one of its own. */
struct labelling {
	u32 nr_labels;
	struct u32_vec of_type;	  /* by id; types beyond its end have none */
	struct hashmap of_object; /* by position */
};

/* Fill in retained[label], which the caller has zeroed. */
int heap_retained_sets(struct heap *heap, const struct labelling *labels, u64 *retained,
		       struct error *err);

#endif
