/* What unwind.c and frame_names.c keep for a target. */
#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "inspector/base/hashmap.h"
#include "inspector/unwind/unwind.h"

struct unwinder {
	const struct unwind_ops *ops; /* or NULL */
	void *context;
	struct stack *stacks;	    /* one for each thread; walked once its ->thread is set */
	struct hashmap rules;	    /* from an address to its struct cfi_rules, or to 0 */
	struct hashmap places;	    /* from an address in native code to its struct place_list */
	VEC(struct frame *) blocks; /* of frames, for the stacks whose ->frames.cap is 0 */
	size_t block_room;	    /* how many frames the last one has left */
};

struct unwinder *unwinder_get(struct target *target);

/* An address as a key of those tables, which cannot hold UINT64_MAX. */
static inline u64 address_key(u64 address)
{
	return MIN(address, UINT64_MAX - 1);
}

#endif
