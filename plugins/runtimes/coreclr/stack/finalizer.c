/*
 * One dump cannot show that a finalizer never returns. It is called blocked if it waits in a system
 * call; if it runs, that is left unknown.
 */
#include "inspector/load/stack_roots.h"
#include "inspector/target/syscall.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

static bool in_system_call(struct target *target, const struct stack *stack)
{
	enum syscall_stage stage = thread_syscall(target, stack->thread).stage;

	return !(stack->frames.items->flags & FRAME_RUNTIME) &&
	       (stage == CALL_WAITING || stage == CALL_UNKNOWN);
}

/* During a collection every thread waits, and a thread that dies waits for its dump. */
static bool is_made_to_wait(const struct clr *clr, const struct thread *thread)
{
	const struct crash *crash = &clr->target->crash;
	struct reader r = clr_reader(clr);

	return clr->heap->moving || (crash->signal && crash->tid == thread->tid) ||
	       read_u64(&r, clr->layout->global.suspending_thread);
}

bool clr_is_blocked(const struct heap *heap, const struct stack *stack)
{
	return !is_made_to_wait(clr_of(heap), stack->thread) && in_system_call(heap->target, stack);
}

static bool is_framework(struct clr_stacks *stacks, const struct frame *frame)
{
	const char *module = clr_method(stacks, frame_code(frame)->method)->place.module;

	return !module || starts_with(module, "System.");
}

/* The call that the program's innermost method made, as its author would name it. */
static const char *waiting_call(struct clr_stacks *stacks, const struct stack *stack,
				const struct frame *finalizer)
{
	const struct managed_thread *thread = managed_thread(stacks, stack->thread->tid);
	const struct frame *frame = stack->frames.items, *called = NULL;
	const struct transition *transition;
	const char *name = NULL;

	for (; frame < finalizer && (!frame_code(frame) || is_framework(stacks, frame)); frame++) {
		if (frame_code(frame) &&
		    clr_method(stacks, frame_code(frame)->method)->place.module)
			called = frame;
	}
	if (called)
		return frame_method_name(stacks, called);

	transition = thread ? transition_to(thread, frame) : NULL;
	if (transition && transition->helper)
		name = internal_call_name(stacks, transition->helper);
	while (frame > stack->frames.items && frame_code(frame))
		frame--;
	return name ?: frame_function(stacks->clr->target, frame);
}

void clr_finalizer_state(struct heap *heap, struct finalizers *finalizers)
{
	const struct thread *thread = target_thread(heap->target, finalizers->tid);
	struct clr_stacks *stacks = stacks_of(heap);
	const struct frame *finalizer = NULL;
	struct strbuf type = {};
	const struct stack *stack;
	bool named = true;

	if (!stacks || !thread)
		return;
	stack = heap_stack(heap, thread);
	/* A finalizer calls that of its base type, so the outermost is the object's own. */
	vec_for_each(frame, &stack->frames) {
		const char *name = frame_method_name(stacks, frame);

		if (ends_with(name, ".Finalize"))
			finalizer = frame;
		if (frame_failed(frame))
			named = false;
		if (frame_code(frame) && !clr_method(stacks, frame_code(frame)->method)->named)
			named = false;
	}
	if (!finalizer) {
		finalizers->blocked = named && stack->end == STACK_COMPLETE ? NO : UNKNOWN;
		return;
	}
	clr_type_name(stacks->clr, clr_method(stacks, frame_code(finalizer)->method)->table, &type);
	finalizers->running = arena_strdup(&stacks->arena, strbuf_text(&type));
	strbuf_free(&type);
	/*
	 * This finalizer runs after each full GC and takes the GC's lock, so its waiting is normal.
	 */
	if (!strcmp(finalizers->running, "System.Gen2GcCallback"))
		return;
	if (clr_is_blocked(heap, stack)) {
		finalizers->blocked = YES;
		finalizers->waiting_in = waiting_call(stacks, stack, finalizer);
	}
}
