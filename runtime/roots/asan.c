/*
 * To catch uses after return, AddressSanitizer moves local variables to fake frames outside the
 * stack. A function keeps the address of its fake frame in a register or on the real stack.
 */
#include "runtime/roots/roots.h"

extern void *asan_fake_stack(void) __asm__("__asan_get_current_fake_stack") __attribute__((weak));
extern void *asan_find_frame(void *fake_stack, void *address, uintptr_t *start,
			     uintptr_t *end) __asm__("__asan_addr_is_in_fake_stack")
	__attribute__((weak));

bool tn_has_asan(void)
{
	return asan_fake_stack && asan_find_frame;
}

void *tn_own_fake_stack(void)
{
	return tn_has_asan() ? asan_fake_stack() : NULL;
}

static __attribute__((no_sanitize_address)) int add_frames_of(struct world *world,
							      const struct stopped_thread *thread,
							      const struct tnd_range *from)
{
	struct tnd_range frame = { 0, 0, TND_FAKE_FRAME, thread->tid, thread->thread_pointer };

	for (void **word = (void **)from->start; word < (void **)from->end; word++)
		if ((uintptr_t)*word - frame.start >= frame.end - frame.start &&
		    asan_find_frame(thread->fake_stack, *word, &frame.start, &frame.end) &&
		    tn_add_range(world, frame))
			return -ENOMEM;
	return 0;
}

int tn_add_fake_frames(struct world *world)
{
	const struct arena listed = world->ranges;

	for_each_thread(world, thread) {
		if (!thread->fake_stack)
			continue;
		arena_for_each(&listed, struct tnd_range, range)
			if (tn_holds_temporaries(range->kind) &&
			    (range->kind == TND_COROUTINE ||
			     range->thread_pointer == thread->thread_pointer) &&
			    add_frames_of(world, thread, range))
				return -ENOMEM;
	}
	return 0;
}
