#include "plugins/runtimes/coreclr/stack/internal.h"

static const struct clr_processor *const processors[] = {
	[CLR_X86_64] = &clr_x86_64,
	[CLR_AARCH64] = &clr_aarch64,
};

static void list_threads(struct clr_stacks *stacks)
{
	vec_for_each(thread, &stacks->clr->threads) {
		if (!thread->tid)
			continue;
		vec_push(&stacks->managed,
			 (struct managed_thread){ .address = thread->address,
						  .tid = thread->tid,
						  .cooperative = thread->cooperative });
		*hashmap_slot(&stacks->threads, thread->tid) = stacks->managed.len - 1;
	}
	vec_for_each(thread, &stacks->clr->target->threads) {
		const u64 *index = hashmap_find(&stacks->threads, thread->tid);

		if (index)
			stacks->managed.items[*index].thread = thread;
	}
}

struct clr_stacks *stacks_of(struct heap *heap)
{
	struct clr *clr = clr_of(heap);
	const struct stack_layout *layout = &clr->layout->stack;

	if (clr->stacks)
		return clr->stacks;
	if (!layout->gcinfo_version)
		return NULL;
	clr->stacks = xcalloc(1, sizeof(*clr->stacks));
	clr->stacks->clr = clr;
	clr->stacks->layout = layout;
	clr->stacks->processor = processors[clr->layout->processor];
	list_threads(clr->stacks);
	return clr->stacks;
}

void clr_stacks_free(struct clr_stacks *stacks)
{
	if (!stacks)
		return;
	vec_for_each(thread, &stacks->managed) {
		vec_free(&thread->transitions);
		hashmap_free(&thread->index);
	}
	vec_free(&stacks->managed);
	hashmap_free(&stacks->codes);
	hashmap_free(&stacks->methods);
	hashmap_free(&stacks->places);
	hashmap_free(&stacks->threads);
	hashmap_free(&stacks->images);
	hashmap_free(&stacks->entries);
	hashmap_free(&stacks->vtables);
	arena_free(&stacks->arena);
	free(stacks);
}

struct managed_thread *managed_thread(struct clr_stacks *stacks, u32 tid)
{
	const u64 *index = hashmap_find(&stacks->threads, tid);

	if (!index)
		return NULL;
	thread_read(stacks, &stacks->managed.items[*index]);
	return &stacks->managed.items[*index];
}
