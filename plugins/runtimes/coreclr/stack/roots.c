/*
 * Stack roots. A frame at a safe point holds exactly what its GCInfo says. Whatever else could hold
 * a reference is scanned conservatively, and no more than that: a frame between safe points, the
 * native code of a thread that the collector would first have to stop, the arguments of a call that
 * is being bound, and all that lies beyond a step that failed.
 */
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

/* A GCFrame protects an array of variables of the runtime's native code. */
#define GC_FRAME_NEXT	   0
#define GC_FRAME_VARIABLES 16
#define GC_FRAME_COUNT	   24
#define MAX_GC_FRAMES	   (1u << 16)
#define MAX_VARIABLES	   (1u << 16)

/* How far a root of native code looks for a method to be named after. */
#define MAX_NATIVE_RUN 256

#define NO_ROOT UINT32_MAX

struct scan {
	struct heap *heap;
	struct clr_stacks *stacks;
	const struct managed_thread *thread;
	const struct stack *stack;
	struct gc_slot_vec slots;
	size_t unwound_until, maybe_unwound_until; /* indexes of frames; see pass_funclet() */
	bool in_doubt;	 /* nothing less than the whole stack is sure to hold all its roots */
	bool in_handler; /* the thread runs one for an exception */
};

static const struct frame *frame_at(const struct scan *scan, size_t index)
{
	return &scan->stack->frames.items[index];
}

/* A root of the thread that belongs to no frame. */
static u32 add_root(struct scan *scan, const char *name, u32 flags)
{
	return heap_add_root(scan->heap,
			     &(struct root){ name, ROOT_STACK, flags, scan->thread->tid });
}

/* As frame_function(), which would also look for the line and so load a PDB. */
static const char *frame_name(struct clr_stacks *stacks, const struct frame *frame)
{
	const char *name = frame_method_name(stacks, frame);

	return *name ? name : frame_function(stacks->clr->target, frame);
}

static u32 add_frame_root(struct scan *scan, size_t index, bool sure)
{
	struct root root = { .kind = ROOT_STACK,
			     .flags = sure ? 0 : ROOT_CONSERVATIVE,
			     .tid = scan->thread->tid,
			     .frame = index + 1,
			     .form = FORM_FRAME,
			     .function = frame_name(scan->stacks, frame_at(scan, index)) };

	return heap_add_root(scan->heap, &root);
}

/* Most frames hold nothing, so *@root is made on first need. */
static void hold(struct scan *scan, size_t index, u32 *root, u64 object, u64 slot, u32 flags)
{
	if (!object)
		return;
	if (*root == NO_ROOT)
		*root = add_frame_root(scan, index, index >= scan->maybe_unwound_until);
	heap_add_hold(scan->heap, *root, object, slot, flags);
}

static void scan_range(struct scan *scan, u64 start, u64 end)
{
	if (start < end)
		scan_stack_range(scan->heap, scan->thread->thread, start, end);
}

/* The address of a stack slot; 0 if that takes a register that was lost. */
static u64 slot_address(const struct frame *frame, const struct gcinfo *info,
			const struct gc_slot *slot)
{
	u32 base = slot->base == SLOT_FROM_SP ? frame->regs.arch->sp : info->frame_register;

	if (slot->base == SLOT_FROM_CALLER_SP)
		return frame->cfa ? frame->cfa + slot->offset : 0;
	return regs_has(&frame->regs, base) ? frame->regs.value[base] + slot->offset : 0;
}

/* During a call, the scratch registers and the arguments on the stack are the callee's. */
static bool is_callees(const struct frame *frame, const struct gcinfo *info,
		       const struct gc_slot *slot)
{
	if (frame->flags & FRAME_INTERRUPTED)
		return false;
	if (slot->base == SLOT_REGISTER)
		return !(BIT(slot->offset) & frame->regs.arch->callee_saved);
	return slot_address(frame, info, slot) - frame_sp(frame) < info->outgoing_size;
}

static void hold_live_slots(struct scan *scan, size_t index, const struct gcinfo *info, u32 *root)
{
	const struct frame *frame = frame_at(scan, index);
	struct reader r = stacks_reader(scan->stacks);

	vec_for_each(slot, &scan->slots) {
		u32 flags = (slot->flags & SLOT_INTERIOR ? HOLD_INTERIOR : 0) |
			    (slot->flags & SLOT_PINNED ? HOLD_PINNED : 0);
		u64 reg = slot->offset;
		u64 address;

		if (!slot->live || is_callees(frame, info, slot))
			continue;
		if (slot->base != SLOT_REGISTER) {
			address = slot_address(frame, info, slot);
			hold(scan, index, root, read_u64(&r, address), address, flags);
		} else if (regs_has(&frame->regs, reg)) {
			hold(scan, index, root, frame->regs.value[reg], frame->regs.saved_at[reg],
			     flags);
		} else {
			r.failed = true;
		}
	}
	scan->in_doubt |= r.failed;
}

static bool is_object(const struct scan *scan, u64 address)
{
	struct reader r = stacks_reader(scan->stacks);

	return heap_region_at(scan->heap, address) && read_u64(&r, address);
}

/* Running code keeps itself from being unloaded. */
static void hold_code(struct scan *scan, size_t index, u32 *root)
{
	const struct method *method =
		clr_method(scan->stacks, frame_code(frame_at(scan, index))->method);
	const struct type *type = method->resolver ? NULL : heap_type(scan->heap, method->table);

	if (method->emitted && !is_object(scan, method->resolver) && !scan->heap->moving)
		clr_misplaced(scan->stacks->clr, "the resolvers of dynamic methods");
	hold(scan, index, root, type ? type->keeps : method->resolver, 0, 0);
}

/*
 * Add the roots of a managed frame, and return whether they are exact. @unsure_callee says that
 * nothing has accounted for the arguments that it passed, nor shown that it is at a safe point.
 */
static bool add_frame(struct scan *scan, size_t index, bool unsure_callee)
{
	const struct frame *frame = frame_at(scan, index);
	const struct code *code = frame_code(frame);
	enum gc_point point = POINT_DAMAGED;
	u32 root = NO_ROOT;
	struct gcinfo info;

	hold_code(scan, index, &root);
	if (code_gcinfo(scan->stacks, code, &info))
		point = gcinfo_slots(&info, frame_pc(frame) - code->method_start,
				     frame->flags & FRAME_INTERRUPTED, &scan->slots);
	if (point == POINT_UNLISTED && unsure_callee && frame[-1].flags & FRAME_INTERRUPTED)
		point = POINT_UNSAFE;
	if (point == POINT_DAMAGED || point == POINT_UNSAFE) {
		scan_frame(scan->heap, scan->stack, index);
		return false;
	}
	hold_live_slots(scan, index, &info, &root);
	if (unsure_callee)
		scan_range(scan, frame_sp(frame), frame_sp(frame) + info.outgoing_size);
	return true;
}

/* The index after the frame that the funclet at @index belongs to, or 0. They share their fp. */
static size_t after_parent(const struct scan *scan, size_t index)
{
	const struct frame *funclet = frame_at(scan, index);
	u32 fp = funclet->regs.arch->fp;
	u64 base = funclet->regs.value[fp];

	for (size_t i = index + 1; i < scan->stack->frames.len; i++) {
		const struct frame *frame = frame_at(scan, i);
		const struct code *code = frame_code(frame);

		if (code && code->method_start == frame_code(funclet)->method_start &&
		    frame->regs.value[fp] == base)
			return i + 1;
		if (code && frame_sp(frame) > base)
			break;
	}
	return 0;
}

/*
 * A handler speaks for its method's frame, and the frames between the two have been unwound, though
 * they are still there. Under a filter they have not.
 */
static void pass_funclet(struct scan *scan, size_t index)
{
	size_t end = after_parent(scan, index);
	enum tristate is_handler = YES;

	/* A method calls its finally clause itself when nothing was thrown. */
	if (end > index + 2)
		is_handler = funclet_is_handler(scan->stacks, frame_code(frame_at(scan, index)));
	scan->in_handler |= end > index + 2 && is_handler == YES;
	if (is_handler == YES)
		scan->unwound_until = MAX(scan->unwound_until, end);
	else if (is_handler == UNKNOWN)
		scan->maybe_unwound_until = MAX(scan->maybe_unwound_until, end);
}

/* Whether native steps led to managed frame @index by more than a guess. */
static bool arrived_surely(const struct scan *scan, size_t index)
{
	const struct frame *frame = frame_at(scan, index);
	bool guessed = frame->flags & FRAME_GUESSED;

	if (frame->flags & FRAME_RESUMED)
		return true;
	while (!guessed && index-- && !(frame_at(scan, index)->flags & FRAME_RUNTIME))
		guessed = frame_at(scan, index)->flags & FRAME_GUESSED;
	return !guessed || transition_to(scan->thread, frame);
}

/* Whether the native code that @index called keeps its arguments in a way that is not decoded. */
static bool is_binding(const struct scan *scan, size_t index)
{
	const struct transition *transition;

	if (!index || frame_code(frame_at(scan, index - 1)))
		return false;
	transition = transition_to(scan->thread, frame_at(scan, index));
	return transition && transition->kind == TRANSITION_CALL;
}

/*
 * A thread in cooperative mode may keep references anywhere in the native frames that it runs.
 * Returns the index of the first managed frame, or 0 if there was no need to scan.
 */
static size_t scan_running_native(struct scan *scan)
{
	size_t i = 0;

	if (!scan->thread->cooperative)
		return 0;
	for (; i < scan->stack->frames.len && !frame_code(frame_at(scan, i)); i++)
		scan_frame(scan->heap, scan->stack, i);
	/* Just after a diverted return, native steps can end early and yet seem complete. */
	scan->in_doubt |= i == scan->stack->frames.len;
	return i;
}

static void add_frames(struct scan *scan)
{
	size_t first = scan_running_native(scan);
	bool unsure_callee = first;

	scan->unwound_until = scan->maybe_unwound_until = 0;
	scan->in_handler = false;
	for (size_t i = first; i < scan->stack->frames.len; i++) {
		const struct frame *frame = frame_at(scan, i);
		bool unwound = i < scan->unwound_until, exact = true;

		if (!(frame->flags & FRAME_RUNTIME))
			continue;
		scan->in_doubt |= frame_failed(frame) || !arrived_surely(scan, i);
		if (!frame_code(frame))
			continue;
		if (!unwound)
			exact = add_frame(scan, i, unsure_callee || is_binding(scan, i));
		/* Where a funclet cannot speak for its method's frame, that frame has to. */
		if (exact && code_is_funclet(frame_code(frame)))
			pass_funclet(scan, i);
		unsure_callee = !exact;
	}
}

/* The managed frame on whose behalf the native code at stack address @address runs, from 1. */
static u32 caller_at(const struct scan *scan, u64 address)
{
	size_t first = vec_upper_bound(&scan->stack->frames, cfa, address);

	for (size_t i = first; i < MIN(scan->stack->frames.len, first + MAX_NATIVE_RUN); i++) {
		if (frame_code(frame_at(scan, i)))
			return i + 1;
	}
	return 0;
}

static void hold_variables(struct scan *scan, u64 address, u32 count)
{
	struct reader r = stacks_reader(scan->stacks);
	u32 frame = caller_at(scan, address);
	u32 root = frame ? add_frame_root(scan, frame - 1, true)
			 : add_root(scan, "stack of the runtime's native code", ROOT_NAME_HAS_KIND);

	for (u32 i = 0; i < MIN(count, MAX_VARIABLES); i++, address += sizeof(u64))
		heap_add_hold(scan->heap, root, read_u64(&r, address), address, HOLD_INTERIOR);
	scan->in_doubt |= r.failed || count > MAX_VARIABLES;
}

static void add_transition(struct scan *scan, const struct transition *transition)
{
	/* The managed frames above a helper whose caller is not known may have been passed over. */
	scan->in_doubt |= transition->kind == TRANSITION_UNKNOWN ||
			  (transition->kind >= TRANSITION_HELPER && !transition->regs.known);
	scan_range(scan, transition->unsure.start, transition->unsure.end);
	for (size_t i = 0; i < ARRAY_SIZE(transition->variables); i++) {
		if (transition->variables[i])
			hold_variables(scan, transition->variables[i], transition->variable_length);
	}
}

static void add_gc_frames(struct scan *scan)
{
	struct reader r = stacks_reader(scan->stacks);
	u64 at = read_u64(&r, scan->thread->address + scan->stacks->layout->thread.gc_frames);

	for (u32 i = 0; i < MAX_GC_FRAMES && at && at != UINT64_MAX; i++) {
		if (read_u64(&r, at + GC_FRAME_THREAD) != scan->thread->address)
			break;
		hold_variables(scan, read_u64(&r, at + GC_FRAME_VARIABLES),
			       read_u32(&r, at + GC_FRAME_COUNT));
		at = read_u64(&r, at + GC_FRAME_NEXT);
	}
	scan->in_doubt |= r.failed || (at && at != UINT64_MAX);
}

/* A handler runs only while an exception is in flight, which checks the offsets that lead to one. */
static void add_exceptions(struct scan *scan)
{
	struct u64_vec exceptions = {};
	bool found = false;

	scan->in_doubt |= !thread_exceptions(scan->stacks, scan->thread, &exceptions);
	vec_for_each(exception, &exceptions) {
		heap_add_hold(scan->heap, add_root(scan, "exception in flight", 0), *exception, 0,
			      0);
		found |= is_object(scan, *exception);
	}
	if (scan->in_handler && !found && !scan->heap->moving)
		clr_misplaced(scan->stacks->clr, "the exceptions in flight");
	vec_free(&exceptions);
}

static void add_thread(struct scan *scan)
{
	const struct managed_thread *thread = scan->thread;

	scan->stack = heap_stack(scan->heap, thread->thread);
	/* Past the last transition, native frames that cannot be stepped hide no managed ones. */
	scan->in_doubt = !thread->whole || (scan->stack->end != STACK_COMPLETE &&
					    scan->stack->end != STACK_NO_UNWIND_INFO);
	add_frames(scan);
	vec_for_each(transition, &thread->transitions)
		add_transition(scan, transition);
	add_gc_frames(scan);
	add_exceptions(scan);
	if (scan->in_doubt)
		scan_thread(scan->heap, thread->thread, thread->stack_base);
}

void clr_stack_roots(struct heap *heap)
{
	struct scan scan = { heap, stacks_of(heap) };

	if (!scan.stacks) {
		vec_for_each(thread, &heap->target->threads)
			scan_thread(heap, thread, 0);
		return;
	}
	vec_for_each(thread, &scan.stacks->managed) {
		thread_read(scan.stacks, thread);
		scan.thread = thread;
		if (thread->thread)
			add_thread(&scan);
		else if (thread->transitions.len || thread->cooperative)
			heap_lacks(heap, LACKS_ROOTS,
				   "the registers of thread %u are not in the dump", thread->tid);
	}
	vec_free(&scan.slots);
}
