/* What a runtime says of its memory outside the regions of its heap. */
#ifndef HEAP_RUNTIME_MEMORY_H
#define HEAP_RUNTIME_MEMORY_H

#include "inspector/target/ranges.h"

/* The ranges come in any order, and may overlap and include reserved address space. */
struct runtime_memory {
	struct range_vec heap;	   /* in which the collector places regions */
	struct range_vec tables;   /* the collector's, such as card tables and mark bitmaps */
	struct range_vec metadata; /* of types and methods; what is executable counts as code */
	const char *metadata_name; /* what the runtime's users call that; a constant */
	bool writes_objects; /* it clears large objects itself too, so one of zeros is resident */
};

#endif
