/*
 * Reading a heap in the middle of a collection. The runtime says which regions are condemned and
 * where their objects go. The references are then mended in a private copy, so that each leads to
 * where its object lies in the dump, and all later stages see a heap at rest.
 */
#ifndef LOAD_MOTION_H
#define LOAD_MOTION_H

#include "inspector/heap/heap.h"

/* For regions whose objects may move. Those that only receive objects have REGION_DEBRIS alone. */
#define REGION_CONDEMNED (REGION_MOVING | REGION_DEBRIS)

struct motion_ops {
	/*
	 * Optional, for a copying collection: where the object at @address has been copied to, or 0.
	 * runtime_ops.skip_unknown() passes over such an original.
	 */
	u64 (*copy_of)(const struct heap *heap, u64 address);
	/*
	 * For a sliding collection: heap_add_move() its plan. The heap has been walked, though moving
	 * regions may have derailed the walk. False if objects may slide by a plan that cannot be read.
	 */
	bool (*list_moves)(struct heap *heap);
	/* A sliding collection updates the roots before any object. */
	bool roots_first;
};

/* Which address of an object a reference holds. */
enum era {
	ERA_UNKNOWN,
	ERA_OLD,
	ERA_NEW,
};

/* Live objects that lay end to end in the @size bytes at @from go to @to, which may be the same. */
struct move {
	u64 from, to, size;
	/* Only for a collector that records these. Others list the moves whose sources are intact. */
	enum {
		AT_SOURCE,
		AT_DESTINATION,
		NOWHERE
	} lies;
	enum era era; /* of their references */
};

void heap_add_move(struct heap *heap, struct move move);

/* The size of the object at @address, even if the walk missed it; or 0. A filler is no object. */
u64 heap_size_at(const struct heap *heap, u64 address);

/*
 * For list_roots(): where the object lies that a root's @value stands for, or 0 if that cannot be
 * told. Needed only to read the object, since holds and edges are looked up anyway.
 */
u64 heap_locate(const struct heap *heap, u64 value);

#endif
