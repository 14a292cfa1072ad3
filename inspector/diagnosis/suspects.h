/* Finding where memory piles up, and having the leak shapes explain it. */
#ifndef DIAGNOSIS_SUSPECTS_H
#define DIAGNOSIS_SUSPECTS_H

#include "inspector/diagnosis/group_tree.h"
#include "inspector/diagnosis/leak.h"

/* A suspect retains at least one part in this many of the live heap. */
#define SUSPECT_SHARE 10

struct suspect_vec VEC_OF(struct suspect);

struct suspects {
	u64 threshold;			    /* in bytes */
	struct suspect_vec leaks, harmless; /* largest first */
	struct group_tree tree;
};

/* A suspect also retains at least @min_bytes. Frees @found itself on failure. */
int heap_suspects(struct heap *heap, u64 min_bytes, struct suspects *found, struct error *err);
void suspects_free(struct suspects *found);

static inline const char *suspect_shape(const struct suspect *suspect)
{
	return suspect->shape ? suspect->shape->name : "unexplained";
}

/* Lay the trail through @group, and return the index of its hop. For trail.c and suspects.c. */
int suspect_trace_group(struct suspect *suspect, u32 group, int keep);

#endif
