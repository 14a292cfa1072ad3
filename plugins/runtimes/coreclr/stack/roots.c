/*
 * Stack roots. A frame at a safe point holds exactly what its GCInfo says. Only the following are
 * scanned conservatively: a frame between safe points, the native frames of a thread in cooperative
 * mode, the arguments of a call that is being bound, and the stack beyond a failed unwind step.
 */
#include "plugins/runtimes/coreclr/stack/scan.h"

/* A GCFrame protects an array of variables of the runtime's native code. */
#define GC_FRAME_NEXT	   0
#define GC_FRAME_VARIABLES 16
#define GC_FRAME_COUNT	   24
#define MAX_GC_FRAMES	   (1u << 16)

/* As frame_function(), which would also look for the line and so load a PDB. */
static const char *frame_name(struct heap *heap, const struct frame *frame)
{
	const char *name = frame_method_name(stacks_of(heap), frame);

	return *name ? name : frame_function(heap->target, frame);
}

static bool read_gcinfo(struct heap *heap, const struct code *code, struct gcinfo *info)
{
	return code_gcinfo(stacks_of(heap), code, info);
}

static enum tristate is_handler(struct heap *heap, const struct code *funclet)
{
	return funclet_is_handler(stacks_of(heap), funclet);
}

static bool is_object(const struct scan *scan, u64 address)
{
	struct reader r = stacks_reader(stacks_of(scan->heap));

	return heap_region_at(scan->heap, address) && read_u64(&r, address);
}

static u64 code_keeper(const struct scan *scan, const struct code *code)
{
	const struct method *method = clr_method(stacks_of(scan->heap), code->method);
	const struct type *type = method->resolver ? NULL : heap_type(scan->heap, method->table);

	if (method->emitted && !is_object(scan, method->resolver) && !scan->heap->moving)
		clr_misplaced(stacks_of(scan->heap)->clr, "the resolvers of dynamic methods");
	return type ? type->keeps : method->resolver;
}

static bool has_transition(const struct scan *scan, const struct frame *frame)
{
	return transition_to(scan->managed, frame);
}

static bool is_binding(const struct scan *scan, size_t index)
{
	const struct transition *transition;

	if (!index || frame_code(frame_at(scan, index - 1)))
		return false;
	transition = transition_to(scan->managed, frame_at(scan, index));
	return transition && transition->kind == TRANSITION_CALL;
}

static void add_transition(struct scan *scan, const struct transition *transition)
{
	/* The managed frames above a helper whose caller is not known may have been passed over. */
	scan->in_doubt |= transition->kind == TRANSITION_UNKNOWN ||
			  (transition->kind >= TRANSITION_HELPER && !transition->regs.known);
	scan_unsure(scan, transition->unsure.start, transition->unsure.end);
	for (size_t i = 0; i < ARRAY_SIZE(transition->variables); i++) {
		if (transition->variables[i])
			scan_variables(scan, transition->variables[i], transition->variable_length);
	}
}

static void add_gc_frames(struct scan *scan)
{
	struct reader r = stacks_reader(stacks_of(scan->heap));
	u64 at = read_u64(&r,
			  scan->managed->address + stacks_of(scan->heap)->layout->thread.gc_frames);

	for (u32 i = 0; i < MAX_GC_FRAMES && at && at != UINT64_MAX; i++) {
		if (read_u64(&r, at + GC_FRAME_THREAD) != scan->managed->address)
			break;
		scan_variables(scan, read_u64(&r, at + GC_FRAME_VARIABLES),
			       read_u32(&r, at + GC_FRAME_COUNT));
		at = read_u64(&r, at + GC_FRAME_NEXT);
	}
	scan->in_doubt |= r.failed || (at && at != UINT64_MAX);
}

/* A running handler implies an exception in flight, which is used to check the layout's offsets. */
static void add_exceptions(struct scan *scan)
{
	struct u64_vec exceptions = {};
	bool found = false;

	scan->in_doubt |= !thread_exceptions(stacks_of(scan->heap), scan->managed, &exceptions);
	vec_for_each(exception, &exceptions) {
		scan_exception(scan, *exception);
		found |= is_object(scan, *exception);
	}
	if (scan->in_handler && !found && !scan->heap->moving)
		clr_misplaced(stacks_of(scan->heap)->clr, "the exceptions in flight");
	vec_free(&exceptions);
}

static void add_thread(struct scan *scan)
{
	const struct managed_thread *thread = scan->managed;

	scan->thread = thread->thread;
	scan->cooperative = thread->cooperative;
	scan->stack = heap_stack(scan->heap, thread->thread);
	/* Past the last transition, native frames that cannot be stepped hide no managed ones. */
	scan->in_doubt = !thread->whole || (scan->stack->end != STACK_COMPLETE &&
					    scan->stack->end != STACK_NO_UNWIND_INFO);
	scan_frames(scan);
	vec_for_each(transition, &thread->transitions)
		add_transition(scan, transition);
	add_gc_frames(scan);
	add_exceptions(scan);
	if (scan->in_doubt)
		scan_thread(scan->heap, thread->thread, thread->stack_base);
}

static const struct scan_ops scan_ops = {
	.frame_name = frame_name,
	.read_gcinfo = read_gcinfo,
	.is_handler = is_handler,
	.has_transition = has_transition,
	.code_keeper = code_keeper,
	.is_binding = is_binding,
};

void clr_stack_roots(struct heap *heap)
{
	struct clr_stacks *stacks = stacks_of(heap);
	struct scan scan = { heap, &scan_ops };

	if (!stacks) {
		vec_for_each(thread, &heap->target->threads)
			scan_thread(heap, thread, 0);
		return;
	}
	vec_for_each(thread, &stacks->managed) {
		thread_read(stacks, thread);
		scan.managed = thread;
		if (thread->thread)
			add_thread(&scan);
		else if (thread->transitions.len || thread->cooperative)
			heap_lacks(heap, LACKS_ROOTS,
				   "the registers of thread %u are not in the dump", thread->tid);
	}
	vec_free(&scan.slots);
}
