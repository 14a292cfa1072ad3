/* Coroutine stacks that the program has registered. Each is named after the registering line. */
#include "plugins/runtimes/tenure/tenure.h"

static struct cursor coroutine_table(struct heap *heap)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	return tenure_array(heap, d->coroutines, d->coroutine_count, sizeof(struct tnd_coroutine),
			    LACKS_ROOTS, "libtenure's table of coroutine stacks");
}

static bool contains(const struct tnd_coroutine *stack, u64 sp)
{
	return stack->site && sp >= stack->start && sp < stack->end;
}

u64 tenure_coroutine_end(struct heap *heap, u64 sp)
{
	struct cursor table = coroutine_table(heap);
	struct tnd_coroutine stack;
	u64 end = 0;

	while (cursor_read(&table, &stack, sizeof(stack)))
		if (contains(&stack, sp))
			end = MAX(end, stack.end);
	return end;
}

static void add_range(struct heap *heap, u64 site, struct range range)
{
	struct root root = { .kind = ROOT_STACK,
			     .flags = ROOT_NAME_HAS_KIND,
			     .form = FORM_HANDLE,
			     .variable = "stack of a coroutine" };
	struct range part;

	if (range.start >= range.end)
		return;
	if (!target_segment(heap->target, range.end - 1))
		heap_lacks(heap, LACKS_ROOTS, "the dump lacks the stack of a coroutine");
	tenure_place_root(heap, &root, site);
	tenure_hold_words(heap, &root, range);
	while (tenure_next_readable(heap->target, &range, &part))
		tenure_add_temporaries(heap, NULL, part, false);
}

void tenure_add_coroutine_range(struct heap *heap, u64 index, struct range range)
{
	struct cursor table = coroutine_table(heap);
	struct tnd_coroutine stack = {};

	cursor_seek(&table, index * sizeof(stack));
	cursor_read(&table, &stack, sizeof(stack));
	add_range(heap, stack.site, range);
}

/*
 * Where scanning starts. A stack that a thread is running on was already scanned with that thread.
 */
static u64 first_in_use(struct target *target, const struct tnd_coroutine *stack)
{
	struct reader r = { target };
	u64 sp = stack->saved_sp ? read_u64(&r, stack->saved_sp) : 0;

	vec_for_each(thread, &target->threads)
		if (thread->has_regs && contains(stack, thread_sp(target, thread)))
			return stack->end;
	return contains(stack, sp) ? sp : stack->start;
}

void tenure_add_coroutines(struct heap *heap, bool whole)
{
	struct cursor table = coroutine_table(heap);
	struct tnd_coroutine stack;

	while (cursor_read(&table, &stack, sizeof(stack))) {
		if (!stack.site)
			continue;
		add_range(heap, stack.site,
			  (struct range){ whole ? stack.start : first_in_use(heap->target, &stack),
					  stack.end });
		add_range(heap, stack.site, (struct range){ stack.context, stack.context_end });
	}
}
