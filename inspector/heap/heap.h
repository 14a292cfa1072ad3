/*
 * A managed heap within a target. Each stage is computed on first use and kept:
 *
 *	heap_open()	  which runtime this is
 *	heap_walk()	  regions, objects and types			(object.h)
 *	heap_roots()	  roots and hidden edges
 *	heap_mark()	  the live set
 *	heap_graph()	  the live objects and their shortest paths	(graph.h)
 *	heap_dominators() what each retains				(dominators.h)
 */
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

#include <pthread.h>

#include "inspector/base/hashmap.h"
#include "inspector/heap/type.h"
#include "inspector/target/target.h"

enum ref_encoding {
	REF_WIDE,     /* 64-bit addresses */
	REF_NARROW,   /* 32 bits: ref_base + (value << ref_shift), with 0 for null */
	REF_RECORD64, /* big-endian addresses, in a heap made of records */
	REF_RECORD32,
};

struct encoding {
	/* An object's type key is the 64 bits at key_offset, >> key_shift, & key_mask. */
	u32 key_offset, key_shift;
	u64 key_mask;
	enum ref_encoding refs;
	u64 ref_base;
	u32 ref_shift;
	u32 alignment;	   /* of sizes; a power of two, at least 8 */
	u32 header_before; /* bytes of an object's header that precede its address */
};

static __always_inline u64 ref_widen(const struct encoding *encoding, u32 narrow)
{
	return narrow ? encoding->ref_base + ((u64)narrow << encoding->ref_shift) : 0;
}

/* Holds large objects, which are not moved. */
#define SPACE_LARGE 0x1u
/* All its objects are pinned. */
#define SPACE_PINNED 0x2u
/* Never collected: its objects are held by a root named after it. */
#define SPACE_IMMORTAL 0x4u
/* Its objects have ages. */
#define SPACE_AGED 0x8u

#define MAX_SPACES 32

struct space {
	const char *name;
	int generation; /* 0 is the youngest; -1 if unknown */
	u32 flags;
};

/* Dead objects in it may be unreadable, so objects are found by tracing from the roots as well. */
#define REGION_DEBRIS 0x1u
/* Its free space may look like objects of ordinary types, which runtime_ops.is_filler() tells apart. */
#define REGION_FILLERS 0x2u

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

enum root_kind {
	ROOT_STATIC,
	ROOT_THREAD_STATIC,
	ROOT_STACK,
	ROOT_HANDLE,
	ROOT_FINALIZER,
	ROOT_RUNTIME,
};

/* A root counts only for objects that no root of an earlier tier reaches. */
enum root_tier {
	TIER_LASTING,
	TIER_PASSING, /* stacks, registers and the finalizer queue */
	TIER_GUESSED, /* words that merely look like references */
	TIER_LOOSE, /* no roots, but references that a collector may give up: type->loose_offset */
	NR_TIERS,
};

/* Found by a conservative scan: it may be a stale word. */
#define ROOT_CONSERVATIVE 0x1u
/* Made by the runtime for its own use, so no leak of the program's. */
#define ROOT_INTERNAL 0x2u

struct root {
	const char *name; /* what the programmer wrote; the same in every dump of the program */
	enum root_kind kind;
	u32 flags;
	u32 tid;   /* of its thread, or 0 */
	u32 frame; /* of a stack root: 1 + the frame's index, or 0 if unknown */
};

/* The pointer may lead into the object rather than to its start. */
#define HOLD_INTERIOR 0x1u
#define HOLD_PINNED   0x2u
/* Listed by `refs`, but it keeps nothing alive. */
#define HOLD_WEAK 0x4u
/* Set by heap_roots(): another frame of the thread outlasts this one, and gets the credit. */
#define HOLD_BORROWED 0x8u

struct hold {
	u64 pos; /* of the object */
	u32 root, flags;
};

struct hidden_edge {
	u64 from, to; /* positions */
	const char *label;
};

struct fact {
	const char *key, *label, *value;
};

#define LACKS_OBJECTS	 0x1u
#define LACKS_REFERENCES 0x2u
#define LACKS_ROOTS	 0x4u
#define LACKS_ANY	 0x7u
/* Values that a sanitizer has overwritten. What is live does not depend on them. */
#define LACKS_TEXTS    0x8u
#define LACKS_NUMBERS  0x10u
#define LACKS_CONTENTS (LACKS_TEXTS | LACKS_NUMBERS)

struct heap {
	struct target *target;
	const struct runtime_ops *ops;

	/* Set by the runtime. */
	void *private;
	const char *version;	    /* such as "10.0.12", or as much of it as the dump tells */
	const char *collector;	    /* such as "server, regions" */
	const char *garbage_caveat; /* what else unreachable objects may be, as a clause; or NULL */
	struct encoding encoding;
	int tenuring_age; /* at which a survivor is promoted; 0 if unknown */
	u64 survivor_room; /* younger survivors beyond so many bytes are promoted too; 0 if unknown */
	bool moving;
	/* A hint for stopping a live process: objects move while this u32 has one of these bits. */
	u64 motion_address;
	u32 motion_mask;
	u32 lacks;
	VEC(struct fact) facts;
	VEC(struct space) spaces;
	VEC(struct region) regions; /* by address */
	VEC(struct range) gaps;

	/* What the running command has relied on, as LACKS_ flags. */
	u32 needs;

	/* After heap_walk(). */
	VEC(struct type *) types;
	u64 nr_objects, bytes;
	u64 unread_bytes, region_bytes;
	VEC(struct fault) faults; /* by address; capped */
	u64 nr_faults;

	/* After heap_roots(). */
	VEC(struct root) roots;
	VEC(struct hold) holds;		      /* by root */
	VEC(struct hidden_edge) hidden_edges; /* by source */
	struct u64_vec claimed_slots;	      /* sorted */

	/* The rest belongs to inspector/heap. */
	struct arena arena;
	pthread_mutex_t lock; /* recursive; guards the types and the arena in parallel loops */
	u32 stages, failed_stages;
	struct error failure; /* of the last stage that failed */
	int failure_code;
	u32 type_depth;
	struct type_table *type_table;
	struct hashmap non_types;
	struct heap_map *map;
	struct finalizers *finalizers;
	struct graph *graph;
	struct dominators *dominators;
	struct path_groups *path_groups;
	u64 *referrer_index;
};

/*
 * Declares @each, a pointer to each type in turn. Naming or detailing a type may add others and so
 * move heap->types, which vec_for_each() would not survive.
 */
#define for_each_type(each, heap)                                \
	for (struct type *each = heap_type_by_id(heap, 0); each; \
	     each = heap_type_by_id(heap, each->id + 1))

static inline struct type *heap_type_by_id(const struct heap *heap, u32 id)
{
	return id < heap->types.len ? heap->types.items[id] : NULL;
}

/* Find the runtime in @target. -ENOENT means that there is none. */
int heap_open(struct target *target, struct heap **heap, struct error *err);
void heap_close(struct heap *heap);

/* Each of these runs the stages before it, and notes in heap->needs what the answer rests on. */
int heap_regions(struct heap *heap, struct error *err);
int heap_walk(struct heap *heap, struct error *err);
/* From here on, -EINPROGRESS means that objects were moving, so that there is no true answer. */
int heap_roots(struct heap *heap, struct error *err);
int heap_mark(struct heap *heap, struct error *err);

/* Whether the dump lists objects rather than holding their memory, so that offsets are its own. */
static inline bool heap_has_records(const struct heap *heap)
{
	return heap->encoding.refs == REF_RECORD64 || heap->encoding.refs == REF_RECORD32;
}

/* Whether an object that no root reaches is surely garbage. Ask after heap_mark(). */
static inline bool heap_knows_garbage(const struct heap *heap)
{
	return !(heap->lacks & LACKS_ANY);
}

/* The finalizer queues, or NULL if they are unknown. Ask after heap_walk(). */
const struct finalizers *heap_finalizers(struct heap *heap);

const struct region *heap_region_at(const struct heap *heap, u64 address);
const char *root_kind_name(enum root_kind kind);
/* Append "static Shop.Cache". A name such as "stack of Shop.Add" already says its kind. */
void add_root_title(struct strbuf *out, const char *kind, const char *name);
enum root_tier root_tier(const struct root *root);

#endif
