#include "inspector/target/tls.h"

#define DTV_ENTRY_SIZE	16
#define DTV_UNALLOCATED UINT64_MAX

#define MAX_STACK_BYTES (16 * MiB)
/* From a descriptor's thread id: the head of its list of robust mutexes, which is mostly empty. */
#define ROBUST_HEAD	16
#define POINTER_ALIGN	16
#define MAX_FIRST_BLOCK (4 * KiB)

static u64 dtv_address(struct reader *r, const struct thread *thread)
{
	return read_u64(r, thread->thread_pointer + r->target->arch->tls.dtv_offset);
}

u64 dtv_length(struct reader *r, const struct thread *thread)
{
	return read_u64(r, dtv_address(r, thread) - DTV_ENTRY_SIZE);
}

u64 dtv_block(struct reader *r, const struct thread *thread, u64 number)
{
	u64 start = read_u64(r, dtv_address(r, thread) + number * DTV_ENTRY_SIZE);

	return start == DTV_UNALLOCATED ? 0 : start;
}

/* The thread pointer follows the descriptor, and its vector lists a block just above it. */
static u64 pointer_after(struct target *target, u64 descriptor)
{
	for (u64 i = 0; i < (u64)-target->arch->tls.descriptor_offset; i += POINTER_ALIGN) {
		struct thread guess = { .thread_pointer = descriptor + i };
		struct reader r = { target };

		if (dtv_block(&r, &guess, 1) - guess.thread_pointer - POINTER_ALIGN <
			    MAX_FIRST_BLOCK &&
		    !r.failed)
			return guess.thread_pointer;
	}
	return 0;
}

void find_thread_pointers(struct target *target)
{
	u64 budget = target->arch->tls.descriptor_offset < 0 ? target->file.size : 0;

	vec_for_each(thread, &target->threads) {
		u64 start = ALIGN(thread_sp(target, thread), POINTER_ALIGN), at;
		struct cursor stack = target_dumped(target, start, MIN(budget, MAX_STACK_BYTES));

		if (thread->thread_pointer || thread->tid == (u32)target->pid)
			continue;
		for (at = 0; at + ROBUST_HEAD + sizeof(u64) <= stack.len; at += POINTER_ALIGN) {
			if (load32(stack.data + at) == thread->tid &&
			    load64(stack.data + at + ROBUST_HEAD) == start + at + ROBUST_HEAD) {
				thread->thread_pointer = pointer_after(target, start + at);
				break;
			}
		}
		budget -= at;
	}
}
