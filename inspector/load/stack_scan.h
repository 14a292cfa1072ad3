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
	u32 owner;  /* for a register, saved or not: 1 + the frame that owns it; else 0 */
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

/* The form of a root for the words of @frame that nothing explains. */
typedef enum root_form frame_form(struct heap *heap, const struct frame *frame);

/*
 * Hold each of @hits that has no root yet by a conservative root of its frame. Without @form_of, that
 * is a FORM_FRAME.
 */
void hold_by_frame(struct heap *heap, const struct stack *stack, const struct hit_vec *hits,
		   u32 hold_flags, frame_form *form_of);

#endif
