/* What the two kinds of conservative scan share: finding the words that point into objects. */
#ifndef LOAD_STACK_SCAN_H
#define LOAD_STACK_SCAN_H

#include "inspector/load/stack_roots.h"

/* Nothing is mapped below this. So a smaller word is no pointer, and a smaller slot is a register. */
#define LOWEST_ADDRESS (4 * KiB)

/* A word that points into an object. */
struct hit {
	u64 slot; /* its address; for a register, DWARF's number */
	u64 word;
	u64 target; /* within the object */
	u32 owner;  /* for a register, saved or not: 1 + the frame whose it is; else 0 */
	bool named; /* a root has been added for it */
};

struct hit_vec VEC_OF(struct hit);

/* Add the hits from @start to @end, by rising address. False if some of that is not in the dump. */
bool hits_in_range(const struct variable_scan *scan, u64 start, u64 end, struct hit_vec *hits);
/* The same for the stack of @thread, and tell heap_lacks() what is missing. */
void hits_in_stack(const struct variable_scan *scan, const struct thread *thread, u64 start,
		   u64 end, struct hit_vec *hits);
void hits_in_registers(const struct variable_scan *scan, const struct thread *thread,
		       struct hit_vec *hits);

/* Append the name of a root for the words of @frame that nothing explains. @frame may be NULL. */
typedef void frame_namer(struct heap *heap, const struct frame *frame, struct strbuf *name);
frame_namer name_conservative;

/* Hold each of @hits that is not yet named by a conservative root of the frame in which it lies. */
void hold_by_frame(struct heap *heap, const struct stack *stack, const struct hit_vec *hits,
		   u32 hold_flags, frame_namer *name_frame);

#endif
