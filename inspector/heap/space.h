/* The parts of a heap as its collector sees them. */
#ifndef HEAP_SPACE_H
#define HEAP_SPACE_H

#include "inspector/base/types.h"

/* Holds large objects, which are not moved. */
#define SPACE_LARGE 0x1u
/* All its objects are pinned. */
#define SPACE_PINNED 0x2u
/* Never collected: its objects are held by a root named after it. */
#define SPACE_IMMORTAL 0x4u
/* Its objects have ages. */
#define SPACE_AGED 0x8u
/* Its objects are TYPE_NATIVE. */
#define SPACE_NATIVE 0x10u

#define MAX_SPACES 32

struct space {
	const char *name;
	int generation; /* 0 is the youngest; -1 if unknown */
	u32 flags;
	struct runtime *runtime;
	u64 objects, used; /* set by heap_walk() */
};

/* Dead objects in it may be unreadable, so objects are found by tracing from the roots as well. */
#define REGION_DEBRIS 0x1u
/* Its free space may look like objects of ordinary types, which runtime_ops.is_filler() tells apart. */
#define REGION_FILLERS 0x2u
/* The collection in progress may move its objects. It has REGION_DEBRIS too. */
#define REGION_MOVING 0x4u
/* A walk may miss live objects in it and notice nothing. It has REGION_DEBRIS too. */
#define REGION_UNSURE 0x8u
/* Its true end is unknown, and old copies of objects may lie between that and @end. */
#define REGION_OPEN_END 0x10u

struct region {
	u64 start, end, limit;
	u32 space, flags;
	u64 objects, used; /* set by heap_walk() */
	u64 unread;	   /* bytes that are missing or damaged */
};

/* A place where the heap is not sound. */
struct fault {
	u64 address;
	u64 previous; /* the last sound object before it, or 0 */
	u64 resumed;  /* the next sound object, or 0 */
	const char *cause;
};

#endif
