/* Sums over the objects: by type, and by space. */
#ifndef STATS_USAGE_H
#define STATS_USAGE_H

#include "inspector/heap/count.h"

/* Types of one name, such as those of one assembly loaded twice, share a row. */
struct type_usage {
	const char *name;
	u64 count, bytes;
	u64 retained; /* by the live ones as a set; only after histogram_retain() */
};

struct histogram {
	u64 count, bytes;
	bool has_retained;
	u64 live;		     /* the heap's live bytes, if it has */
	u32 namespace_parts;	     /* after histogram_by_namespace(), and otherwise 0 */
	VEC(struct type_usage) rows; /* most bytes first */
};

/* @spaces is a set of bits, by index. The caller frees the rows. */
int heap_histogram(struct heap *heap, enum object_filter filter, u64 spaces,
		   struct histogram *histogram, struct error *err);

/* Merge the rows of each namespace or package, of which the first @parts parts count. */
void histogram_by_namespace(struct heap *heap, struct histogram *histogram, u32 parts);
/* Find what each row retains, and sort them by that. */
int histogram_retain(struct heap *heap, struct histogram *histogram, struct error *err);

struct space_usage {
	u64 objects, used;
	u64 live; /* used - live is garbage if heap_knows_garbage() */
	u64 free; /* holes, allocation buffers and the committed ends of regions */
};

/* Fill usage[i] for each space. Without @with_live the heap is not marked, and live is 0. */
int heap_space_usage(struct heap *heap, bool with_live, struct space_usage *usage,
		     struct error *err);

#endif
