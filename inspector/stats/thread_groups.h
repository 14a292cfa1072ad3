/* Threads, grouped by their stacks. */
#ifndef STATS_THREAD_GROUPS_H
#define STATS_THREAD_GROUPS_H

#include "inspector/unwind/unwind.h"

struct group_member {
	u64 signature; /* of its stack */
	const struct thread *thread;
	u32 group; /* an index */
};

/* Threads with the same stack: members[first] and those after it. */
struct thread_group {
	u32 first, count;
	bool crashed;
	u32 order; /* of its first thread in the dump */
};

struct thread_groups {
	struct target *target;
	VEC(struct thread_group) groups;  /* the crashed thread's first, and then by size */
	VEC(struct group_member) members; /* in the order of the groups */
};

void thread_groups_init(struct thread_groups *found, struct target *target);
/* The same for a caller that has set the target, and added members with signatures of its own. */
void thread_groups_form(struct thread_groups *found);
void thread_groups_deinit(struct thread_groups *found);

/* A function on a stack. A frame has several if some were inlined. */
struct call {
	const struct frame *frame;
	struct place place;
	bool inlined;
};

struct call_vec VEC_OF(struct call);

/* Append the calls of @stack, innermost first. */
void list_calls(struct target *target, const struct stack *stack, struct call_vec *calls);

u64 hash_places(const struct place *places, u32 count);
/* Equal for frames that are shown alike. */
u64 frame_signature(struct target *target, const struct frame *frame);
u64 stack_signature(struct target *target, const struct thread *thread);

#endif
