#include "plugins/runtimes/coreclr/stack/scan.h"

#define MAX_VARIABLES (1u << 16)
/* How far a root of native code looks for a method to be named after. */
#define MAX_NATIVE_RUN 256

#define NO_ROOT UINT32_MAX

/* A root of the thread that belongs to no frame. */
static u32 add_root(struct scan *scan, const char *name, u32 flags)
{
	return heap_add_root(scan->heap,
			     &(struct root){ name, ROOT_STACK, flags, scan->thread->tid });
}

static u32 add_frame_root(struct scan *scan, size_t index, bool sure)
{
	struct root root = { .kind = ROOT_STACK,
			     .flags = sure ? 0 : ROOT_CONSERVATIVE,
			     .tid = scan->thread->tid,
			     .frame = index + 1,
			     .form = FORM_FRAME,
			     .function = scan->ops->frame_name(scan->heap, frame_at(scan, index)) };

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

void scan_unsure(struct scan *scan, u64 start, u64 end)
{
	if (start < end)
		scan_stack_range(scan->heap, scan->thread, start, end);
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

/* During a call, the scratch registers and the stack arguments belong to the callee. */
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
	struct reader r = { scan->heap->target };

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

/*
 * Add the roots of a managed frame, and return whether they are exact. With @unsure_callee, the
 * arguments that it passed have not been scanned, and it may not be at a safe point.
 */
static bool add_frame(struct scan *scan, size_t index, bool unsure_callee)
{
	const struct frame *frame = frame_at(scan, index);
	const struct code *code = frame_code(frame);
	enum gc_point point = POINT_DAMAGED;
	u32 root = NO_ROOT;
	struct gcinfo info;

	if (scan->ops->code_keeper)
		hold(scan, index, &root, scan->ops->code_keeper(scan, code), 0, 0);
	if (scan->ops->read_gcinfo(scan->heap, code, &info))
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
		scan_unsure(scan, frame_sp(frame), frame_sp(frame) + info.outgoing_size);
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
 * A handler funclet reports the roots of its method's frame. The frames between the two are
 * logically unwound, though still on the stack. Under a filter they are still live.
 */
static void pass_funclet(struct scan *scan, size_t index)
{
	size_t end = after_parent(scan, index);
	enum tristate is_handler = YES;

	/* A method calls its finally clause itself when nothing was thrown. */
	if (end > index + 2)
		is_handler = scan->ops->is_handler(scan->heap, frame_code(frame_at(scan, index)));
	scan->in_handler |= end > index + 2 && is_handler == YES;
	if (is_handler == YES)
		scan->unwound_until = MAX(scan->unwound_until, end);
	else if (is_handler == UNKNOWN)
		scan->maybe_unwound_until = MAX(scan->maybe_unwound_until, end);
}

/* Whether managed frame @index was reached without guessing, or is confirmed by a transition. */
static bool arrived_surely(const struct scan *scan, size_t index)
{
	const struct frame *frame = frame_at(scan, index);
	bool guessed = frame->flags & FRAME_GUESSED;

	if (frame->flags & FRAME_RESUMED)
		return true;
	while (!guessed && index-- && !(frame_at(scan, index)->flags & FRAME_RUNTIME))
		guessed = frame_at(scan, index)->flags & FRAME_GUESSED;
	return !guessed || (scan->ops->has_transition && scan->ops->has_transition(scan, frame));
}

/*
 * A thread in cooperative mode may keep references anywhere in the native frames that it runs.
 * Returns the index of the first managed frame, or 0 if there was no need to scan.
 */
static size_t scan_running_native(struct scan *scan)
{
	size_t i = 0;

	if (!scan->cooperative)
		return 0;
	for (; i < scan->stack->frames.len && !frame_code(frame_at(scan, i)); i++)
		scan_frame(scan->heap, scan->stack, i);
	/* Just after a hijacked return, native unwinding can end early and yet seem complete. */
	scan->in_doubt |= i == scan->stack->frames.len;
	return i;
}

void scan_frames(struct scan *scan)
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
			exact = add_frame(scan, i, unsure_callee || scan->ops->is_binding(scan, i));
		/* If a funclet's roots are not exact, its method's frame must be scanned too. */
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

void scan_variables(struct scan *scan, u64 address, u32 count)
{
	struct reader r = { scan->heap->target };
	u32 frame = caller_at(scan, address);
	u32 root = frame ? add_frame_root(scan, frame - 1, true)
			 : add_root(scan, "stack of the runtime's native code", ROOT_NAME_HAS_KIND);

	for (u32 i = 0; i < MIN(count, MAX_VARIABLES); i++, address += sizeof(u64))
		heap_add_hold(scan->heap, root, read_u64(&r, address), address, HOLD_INTERIOR);
	scan->in_doubt |= r.failed || count > MAX_VARIABLES;
}

void scan_exception(struct scan *scan, u64 exception)
{
	heap_add_hold(scan->heap, add_root(scan, "exception in flight", 0), exception, 0, 0);
}
