/* The calls with which a runtime plugin describes its heap. */
#ifndef LOAD_DESCRIBE_H
#define LOAD_DESCRIBE_H

#include "inspector/heap/heap.h"
#include "inspector/unwind/unwind.h"

/* For runtime_ops.producer. */

/* Objects lie end to end in regions, and each one's header names its type. */
extern const struct producer_ops header_producer;
/* The dump lists objects as records, with heap_set_record(). */
extern const struct producer_ops record_producer;

/* For attach(). */

/*
 * Add a further runtime, whose objects join the same graph; the caller fills it in. Its attach() is
 * not called.
 */
struct runtime *heap_add_runtime(struct heap *heap, const struct runtime_ops *ops);

/* For list_regions(). */

/* Returns the space's index. @name is copied. Younger spaces are added first. */
u32 runtime_add_space(struct runtime *runtime, const char *name, int generation, u32 flags);
/* Objects lie end to end from @start to @end; the memory is committed up to @limit. */
void heap_add_region(struct heap *heap, u32 space, u64 start, u64 end, u64 limit, u32 flags);
/* A range within a region that holds no objects yet, such as the rest of an allocation buffer. */
void heap_add_gap(struct heap *heap, u64 start, u64 end);
/* For a dump that lists at most @count objects, in any order, instead of holding the heap's memory. */
int heap_expect_records(struct runtime *runtime, u64 count, struct error *err);
/*
 * Gives one of those, from any thread. The offsets of @type then count from @offset in
 * target->file, and its values are big-endian. The caller has checked that the record lies within
 * the file. All records of a runtime are in its first space.
 */
void heap_set_record(struct heap *heap, u64 index, u64 address, struct type *type, u64 offset);

/* For list_roots(). */

/* Returns the root's index. Its strings are copied. A root that holds nothing is dropped. */
u32 heap_add_root(struct heap *heap, const struct root *root);
/* The same for a static, given as the edge that it would be in a class that can be unloaded. */
u32 heap_add_static(struct heap *heap, const struct edge *edge, u32 tid);
/*
 * Root @root holds the object at @target; one that is not in the heap is ignored. @slot is where
 * the pointer is stored, or 0. If that is inside an object, as with an array of statics, the
 * reference counts as the root's and not as that object's.
 */
void heap_add_hold(struct heap *heap, u32 root, u64 target, u64 slot, u32 flags);
/* The object at @from keeps @to alive, though no field says so. @slot as above; the name is copied. */
void heap_add_edge(struct heap *heap, u64 from, u64 to, u64 slot, struct edge edge);

/* For any operation. */

/* A collection may be moving objects, so every answer is partial; motion.h has the rest. */
void heap_in_motion(struct heap *heap);
/* A line for `info`. @key is its name in JSON. */
void heap_add_fact(struct heap *heap, const char *key, const char *label, const char *value);

#endif
