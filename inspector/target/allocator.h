/*
 * The heap of the process's malloc, found by its shape and without symbols.
 *
 * To add an allocator: write these operations in a file under plugins/allocators/, and
 * REGISTER_ALLOCATOR() the table.
 */
#ifndef TARGET_ALLOCATOR_H
#define TARGET_ALLOCATOR_H

#include "inspector/base/registry.h"
#include "inspector/target/target.h"

/* A block that malloc returned and that has not been freed. Its address is a multiple of 16. */
struct chunk {
	u64 address; /* as malloc returned it */
	u64 size;    /* the bytes that the program may use */
};

enum bad_kind {
	BAD_DAMAGED,
	BAD_MISSING,   /* the dump lacks the memory */
	BAD_UNSETTLED, /* a thread may have been stopped while it changed this */
	NR_BAD_KINDS
};

/* A place where the allocator's own data is not sound. Addresses are those that malloc returns. */
struct bad_chunk {
	u64 address;
	u64 previous; /* the last sound chunk before it, or 0 */
	u64 lost;     /* the bytes from there on that could not be walked */
	const char *cause;
	enum bad_kind kind;
};

struct malloc_heap {
	const struct allocator_ops *ops;
	void *private; /* in target->arena */

	/* Set by survey(). What only a long search can find, walk() adds. */
	u32 nr_arenas;
	struct range_vec areas; /* the memory that it has from the kernel; by address */
	u64 unlocated;		/* what its counters say that it has beyond @areas */
	u64 system;		/* the sum of @areas and @unlocated */
	/* Its own data outside @areas, whose pointers keep no chunk alive. */
	struct range_vec tables;
	bool lacks_data; /* the dump lacks the allocator's variables, so some free chunks count as used */

	/* Set by walk(). */
	struct chunk *chunks; /* by address; from big_alloc() */
	u64 nr_chunks, chunks_room;
	u64 used,
		free; /* with headers, as the allocator itself counts them; they add up to @system */
	u64 cached; /* the part of @used that was freed into threads' caches, and is not in @chunks */
	u64 lost;   /* the part of @used that could not be walked, beside @unlocated */
	struct range_vec holes;	      /* the free chunks of a page or more; by address */
	VEC(struct bad_chunk) faults; /* by address; capped */
	u64 nr_faults[NR_BAD_KINDS];
	bool walked, checked;
};

struct allocator_ops {
	const char *name;   /* such as "glibc" */
	bool replaces_libc; /* it is the answer even if libc's heap is in use too */

	/* False if the process does not use this allocator. Quick: it reads no list of chunks. */
	bool (*survey)(struct target *target, struct malloc_heap *heap);
	/* NULL for an allocator of which only the total is known. */
	int (*walk)(struct target *target, struct malloc_heap *heap, struct error *err);
	/* After walk(): add the faults that are too slow to look for there. May be NULL. */
	void (*check)(struct target *target, struct malloc_heap *heap);
};

DECLARE_REGISTRY(allocator_ops);
#define REGISTER_ALLOCATOR(ops) REGISTER(allocator_ops, ops)

/* The surveyed heap, which lasts as long as @target; NULL if no allocator was found. */
struct malloc_heap *target_malloc(struct target *target);
/* Walk it, unless that is done or its allocator cannot be walked; @heap->walked tells which. */
int malloc_walk(struct target *target, struct malloc_heap *heap, struct error *err);
/* The same, and look for all faults. */
int malloc_check(struct target *target, struct malloc_heap *heap, struct error *err);

/* For allocators. */
void malloc_add_fault(struct malloc_heap *heap, struct bad_chunk fault);
int malloc_grow_chunks(struct malloc_heap *heap, struct error *err);

static inline int malloc_add_chunk(struct malloc_heap *heap, u64 address, u64 size,
				   struct error *err)
{
	if (unlikely(heap->nr_chunks == heap->chunks_room) && malloc_grow_chunks(heap, err))
		return -ENOMEM;
	heap->chunks[heap->nr_chunks++] = (struct chunk){ address, size };
	return 0;
}

#endif
