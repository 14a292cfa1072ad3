/* The stacks that the program has registered. */
#include "runtime/roots/roots.h"

#define next_free stored.reserved

#define for_each_coroutine(world, stack)                             \
	arena_for_each(&(world)->coroutines, struct tn_stack, stack) \
		if (stack->stored.site)

static struct tn_stack *take_entry(struct world *world)
{
	struct tn_stack *entry = world->free_coroutine;

	if (entry) {
		world->free_coroutine = (struct tn_stack *)entry->next_free;
		return entry;
	}
	entry = tn_arena_push(&world->coroutines, sizeof(*entry));
	PUBLISH(tn_descriptor.coroutine_count, world->coroutines.used / sizeof(*entry));
	return entry;
}

__attribute__((noinline)) struct tn_stack *tn_register_stack(const void *stack, size_t size,
							     const void *context,
							     size_t context_size,
							     const void *saved_sp)
{
	uintptr_t start = (uintptr_t)stack, registers = (uintptr_t)context;
	struct heap *heap = tn_lock();
	struct tn_stack *entry;

	if (in_heap(heap, stack) || in_heap(heap, context) || in_heap(heap, saved_sp))
		tn_die("a coroutine's stack and context must not be in the collected heap; allocate them with malloc or mmap");
	entry = take_entry(&heap->world);
	if (entry) {
		entry->stored = (struct tnd_coroutine){ start, stack ? start + size : 0, registers,
							context ? registers + context_size : 0,
							(uintptr_t)saved_sp };
		PUBLISH(entry->stored.site, (uintptr_t)__builtin_return_address(0));
	}
	tn_unlock(heap);
	return entry ? entry : tn_out_of_memory("table of stacks", sizeof(*entry));
}

void tn_unregister_stack(struct tn_stack *stack)
{
	struct heap *heap;

	if (!stack)
		return;
	heap = tn_lock();
	if (!stack->stored.site)
		tn_die("stack %p was already unregistered", (void *)stack);
	PUBLISH(stack->stored.site, 0);
	stack->next_free = (uintptr_t)heap->world.free_coroutine;
	heap->world.free_coroutine = stack;
	tn_unlock(heap);
}

static bool contains(const struct tnd_coroutine *stack, uintptr_t sp)
{
	return sp >= stack->start && sp < stack->end;
}

void tn_find_running_coroutines(struct world *world)
{
	for_each_coroutine(world, stack)
		for_each_thread(world, thread) if (contains(&stack->stored, thread->sp))
			thread->coroutine_end = MAX(thread->coroutine_end, stack->stored.end);
}

/* Where the scan of a stack begins. A stack in use is scanned with its thread instead. */
static __attribute__((no_sanitize_address)) uintptr_t
first_in_use(struct world *world, const struct tnd_coroutine *stack, bool whole)
{
	uintptr_t sp = stack->saved_sp ? *(uintptr_t *)stack->saved_sp : 0;

	if (whole)
		return stack->start;
	for_each_thread(world, thread)
		if (contains(stack, thread->sp))
			return stack->end;
	return contains(stack, sp) ? sp : stack->start;
}

int tn_add_coroutines(struct world *world, bool whole)
{
	for_each_coroutine(world, stack)
	{
		const struct tnd_coroutine *stored = &stack->stored;
		uint32_t index = stack - (struct tn_stack *)world->coroutines.base;
		struct tnd_range frames = { first_in_use(world, stored, whole), stored->end,
					    TND_COROUTINE, index };
		struct tnd_range registers = { stored->context, stored->context_end, TND_COROUTINE,
					       index };

		if (tn_add_readable(world, frames) || tn_add_readable(world, registers))
			return -ENOMEM;
	}
	return 0;
}
