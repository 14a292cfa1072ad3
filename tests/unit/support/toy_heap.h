/* Heaps of any shape for unit tests, laid out in memory and read by a runtime of their own. */
#ifndef SUPPORT_TOY_HEAP_H
#define SUPPORT_TOY_HEAP_H

#include "inspector/load/describe.h"
#include "inspector/load/load.h"
#include "inspector/load/motion.h"

#define TOY_TYPES	 3
#define TOY_BASE	 UINT64_C(0x7000000000)
#define TOY_HEADER_BYTES 16
#define TOY_NONE	 UINT32_MAX

struct toy_edge {
	u32 from, to;
};

struct toy_class {
	const char *name;
	const char *fields; /* NULL for an array */
};

struct toy_named_root {
	struct root root;
	u32 object;
	u32 class, keeper; /* of a static; either may be TOY_NONE */
};

/*
 * Every object is an array of references, of one of TOY_TYPES types. Zero it, then set @count.
 * For a heap with classes and named roots, use toy_builder.h instead.
 */
struct toy {
	u32 count;
	VEC(struct toy_edge) edges;
	VEC(struct toy_edge) hidden_edges;
	VEC(enum root_tier) roots;
	VEC(struct toy_edge) holds; /* from a root */
	u8 *types;		    /* by object, or NULL for all of type 0 */
	VEC(struct move) moves;	    /* the plan of a collection in progress */
	bool one_region;
	bool loose;  /* the first element of an object of type 1 is like a soft reference */
	bool narrow; /* 32-bit references */
	bool wide;   /* the objects lie beyond 32 GiB of other regions */

	/* Set by the calls in toy_builder.h. */
	VEC(struct toy_class) classes;
	VEC(struct toy_named_root) named_roots;

	/* Set by those, or by toy_lay_out(). */
	u64 *address; /* by object, and one past the last */
	u8 *memory;
	u64 dumped; /* how much of it the target has; all, unless the test lowers it */

	/* Set by toy_open(). */
	struct target *target;
	struct heap *heap;
};

void toy_link(struct toy *toy, u32 from, u32 to);
/* Add a root that holds @object. */
void toy_root(struct toy *toy, enum root_tier tier, u32 object);

/* A test may damage the memory between these two; toy_open() lays it out if need be. */
void toy_lay_out(struct toy *toy);
void toy_open(struct toy *toy);
void toy_free(struct toy *toy);

static inline u64 toy_size(const struct toy *toy, u32 object)
{
	return toy->address[object + 1] - toy->address[object];
}

static inline u8 *toy_data(const struct toy *toy, u32 object)
{
	return toy->memory + (toy->address[object] - toy->address[0]);
}

/* The index of the object at @address. */
u32 toy_object(const struct toy *toy, u64 address);

/* A seeded generator: a number below @bound. */
u32 toy_random(u64 *state, u32 bound);

#endif
