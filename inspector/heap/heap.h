/*
 * The objects of a target, of all its runtimes, and what is known of them. Each part is filled on
 * first use and kept:
 *
 *	heap_open()	  runtime		(load/load.h)
 *	heap_walk()	  types, objects, map
 *	heap_add_chunks() chunks, only if asked	(native/native.h)
 *	heap_roots()	  roots
 *	heap_mark()	  the live set in map	(graph/mark.h)
 *	heap_graph()	  analysis		(graph/graph.h)
 */
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

#include <pthread.h>

#include "inspector/base/strmap.h"
#include "inspector/heap/edge.h"
#include "inspector/heap/root.h"
#include "inspector/heap/runtime.h"
#include "inspector/target/target.h"

struct type_set {
	VEC(struct type *) list; /* by id */
	u32 depth;		 /* of types that are being described in terms of others */
};

struct object_set {
	/* As the runtimes list them. */
	VEC(struct space) spaces;
	VEC(struct region) regions; /* by address */
	VEC(struct range) gaps;
	u64 region_bytes;

	/* As the walk finds them. */
	u64 count, bytes;
	u64 unread_bytes;
	VEC(struct fault) faults; /* by address; capped */
	u64 nr_faults;
	bool counted; /* the types have their counts, although there was no walk */

	/* For heap_finalizers(). */
	struct finalizers *finalizers;
	bool finalizers_known;
};

/* Roots and edges as the runtime gave them, before their addresses are looked up. */
struct given_hold {
	u64 target, slot;
	u32 root, flags;
};

struct given_edge {
	u64 from, to, slot;
	u32 label; /* an index in root_set.labels */
	u32 doubt; /* as in struct edge */
};

struct hidden_edge {
	u64 from, to; /* positions */
	u32 label, doubt;
};

/* What one or more hidden edges are. */
struct edge_label {
	struct edge edge;
	u32 first; /* the first label that is spelled alike, as in another copy of one class */
};

/* In the values of root_set.hidden, beside 1 + the index of the object's first hidden edge. */
#define HIDDEN_CLAIMED BIT(63)

struct root_set {
	VEC(struct root) list;
	VEC(struct hold) holds;		      /* by root */
	VEC(struct hidden_edge) hidden_edges; /* by source */
	VEC(struct edge_label) labels;
	struct u64_vec claimed_slots; /* sorted */
	struct hashmap hidden;	      /* by position: the objects that have either */

	/* Until they are matched with objects. */
	VEC(struct given_hold) given_holds;
	VEC(struct given_edge) given_edges;
	struct strmap label_names; /* to the index of the first such label */
};

/* What the layers above have computed. Each registers its own clean-up with heap_on_close(). */
struct analysis {
	struct listing *listing;
	struct graph *graph;
	struct dominators *dominators;
	struct path_groups *path_groups;
	struct ownership *ownership;
	struct indexes *indexes; /* NULL unless heap_allow_indexes() was called */
};

enum stage {
	STAGE_REGIONS,
	STAGE_MAPPED,
	STAGE_WALKED,
	STAGE_CHUNKS,
	STAGE_ROOTS_LISTED,
	STAGE_ROOTS,
	NR_STAGES,
};

struct stages {
	bool done[NR_STAGES];
	int failures[NR_STAGES]; /* error codes */
	struct error failure;	 /* of the last stage that failed */
};

typedef void heap_cleanup(struct heap *heap);

struct heap {
	struct target *target;
	struct runtime runtime; /* the first */
	struct heap *neighbour; /* of another managed runtime in the process; they form a ring */
	struct type_set types;
	struct object_set objects;
	struct heap_map *map;
	struct chunk_set *chunks; /* or NULL */
	struct root_set roots;
	struct analysis analysis;

	u32 lacks;	       /* LACKS_ flags */
	bool moving;	       /* a collection was moving objects */
	struct motion *motion; /* what load/motion.c has worked out about it, or NULL */
	u32 *needs; /* of the request that the heap is serving, or NULL; see heap_rely_on() */

	struct stages stages;
	VEC(heap_cleanup *) cleanups;
	struct arena arena;
	struct strmap names;  /* see heap_keep_name() */
	pthread_mutex_t lock; /* recursive; guards the types and the arena in parallel loops */
};

/* An empty heap of one runtime. Users' heaps come from heap_open(). */
struct heap *heap_create(struct target *target, const struct runtime_ops *ops);
void heap_close(struct heap *heap);
/* Have @cleanup called when @heap is closed, the last one added first. Adding it again does nothing. */
void heap_on_close(struct heap *heap, heap_cleanup *cleanup);

/* Free @name, and return a copy that lasts as long as @heap. Equal names share one copy. */
const char *heap_keep_name(struct heap *heap, struct strbuf *name);

/* Call @run unless @stage is done; a failure is remembered too. */
int heap_run_once(struct heap *heap, enum stage stage, int (*run)(struct heap *, struct error *),
		  struct error *err);

/* Part of the heap is missing: @what is a set of LACKS_ flags, and the text says which part. */
void heap_lacks(struct heap *heap, u32 what, const char *fmt, ...) __printf(3, 4);
/* The answer to the running request is partial if the heap lacks any of @what. */
static inline void heap_rely_on(struct heap *heap, u32 what)
{
	if (heap->needs)
		*heap->needs |= what;
}

/* Declares @each, a pointer to each runtime in turn. */
#define for_each_runtime(each, heap) \
	for (__auto_type each = &(heap)->runtime; each; each = each->next)

/* Declares @each, a pointer to the heap of each other managed runtime in the process. */
#define for_each_neighbour(each, of)                                                              \
	for (struct heap *each = (of)->neighbour; each && each->runtime.ops != (of)->runtime.ops; \
	     each = each->neighbour)

/*
 * Declares @each, a pointer to each type in turn. Naming or detailing a type may add others and so
 * move heap->types.list, which vec_for_each() would not survive.
 */
#define for_each_type(each, heap)                                \
	for (struct type *each = heap_type_by_id(heap, 0); each; \
	     each = heap_type_by_id(heap, each->id + 1))

static inline struct type *heap_type_by_id(const struct heap *heap, u32 id)
{
	return id < heap->types.list.len ? heap->types.list.items[id] : NULL;
}

/* Of the heaps of several runtimes, one reports what belongs to the process as a whole. */
static inline bool heap_speaks_for_process(const struct heap *heap)
{
	for_each_neighbour(other, heap) if (strcmp(other->runtime.ops->name,
						   heap->runtime.ops->name) < 0) return false;
	return true;
}

/* Whether the dump holds the heap's memory as it was, so that its free space and headers are known. */
bool heap_is_in_place(const struct heap *heap);

/* Whether an object that no root reaches is surely garbage. Ask after heap_mark(). */
static inline bool heap_knows_garbage(const struct heap *heap)
{
	return !(heap->lacks & LACKS_ANY);
}

const struct region *heap_region_at(const struct heap *heap, u64 address);

#endif
