/*
 * Managed frames for the core's unwinder. Native frames are unwound by their call-frame
 * information, which recovers more registers than a transition holds. Transitions correct it where
 * it is known to be wrong, and are used where it fails.
 */
#include "inspector/target/disasm.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

static bool interrupts(const struct transition *transition)
{
	return transition->kind == TRANSITION_STOPPED || transition->kind == TRANSITION_FAULT;
}

/*
 * To handle a fault the runtime fakes a call from the faulting instruction, so native steps arrive
 * with a pc that is no return address; after a stack overflow, on another stack as well.
 */
static void correct_fault(const struct clr_stacks *stacks, const struct managed_thread *thread,
			  struct frame *frame)
{
	const struct transition *fault = transition_by(thread, frame_pc(frame));
	struct target *target = stacks->clr->target;
	u64 sp = fault ? transition_sp(fault) : 0;

	if (fault && (sp == frame_sp(frame) ||
		      target_segment(target, sp) != target_segment(target, frame_sp(frame)))) {
		frame->regs = fault->regs;
		frame->flags |= FRAME_INTERRUPTED;
	}
}

/*
 * A guessed native step loses registers, which a transition may have. A TransitionBlock also
 * overrides the unwound values, because the allocation helpers' call-frame information lists no
 * saved registers.
 */
static void recover_registers(const struct managed_thread *thread, struct frame *frame)
{
	const struct transition *transition = transition_to(thread, frame);
	bool prevails = transition && transition->kind == TRANSITION_CALL &&
			transition_pc(transition) == frame_pc(frame);

	for (u32 reg = 0; transition && reg < frame->regs.arch->pc; reg++) {
		if (regs_has(&transition->regs, reg) && (prevails || !regs_has(&frame->regs, reg)))
			regs_set(&frame->regs, reg, transition->regs.value[reg],
				 transition->regs.saved_at[reg]);
	}
}

static bool unwind_code(struct clr_stacks *stacks, const struct code *code,
			const struct frame *frame, struct regs *regs)
{
	const struct clr_processor *processor = stacks->processor;
	u64 pc = frame_pc(frame);
	struct unwind_point point = { code_unwind_record(stacks, code), pc - code->start };

	if (frame->flags & FRAME_INTERRUPTED && processor->epilog_size) {
		point.code = code_view(stacks, code, pc, processor->epilog_size);
		point.method =
			(struct code_range){ code->method_start, code_method_end(stacks, code) };
	}
	regs_set(regs, regs->arch->sp, frame_sp(frame), 0);
	if (!processor->unwind(&point, frame, stacks->clr->target, regs))
		return false;
	regs->value[regs->arch->pc] &= stacks->clr->target->return_mask;
	return true;
}

/* To stop a thread for a collection, the runtime may have replaced one return address. */
static void undo_hijack(struct clr_stacks *stacks, const struct managed_thread *thread,
			struct regs *regs)
{
	u32 pc = regs->arch->pc;

	if (thread && regs->saved_at[pc] == thread->hijacked_slot &&
	    module_at(stacks->clr->target, regs->value[pc]) == stacks->clr->library &&
	    code_at(stacks, thread->hijacked_pc - 1))
		regs->value[pc] = thread->hijacked_pc;
}

static bool may_be_code(struct clr_stacks *stacks, u64 address)
{
	struct target *target = stacks->clr->target;
	const struct segment *segment;

	if (code_at(stacks, address) || module_at(target, address))
		return true;
	segment = target_segment(target, address);
	return segment && segment->flags & SEGMENT_EXEC;
}

static bool leave_stub(struct clr_stacks *stacks, const struct frame *frame, struct frame *caller)
{
	struct target *target = stacks->clr->target;

	for (u32 i = 0; stacks->processor->try_stub_return(frame, i, target, &caller->regs); i++) {
		if (may_be_code(stacks, frame_pc(caller) - 1) &&
		    follows_call(target, frame_pc(caller)))
			return true;
	}
	return false;
}

static bool find_caller(struct clr_stacks *stacks, const struct managed_thread *thread,
			const struct frame *frame, struct frame *caller)
{
	/*
	 * Unless it was interrupted, unknown code may be a method whose tables are missing, not a
	 * stub.
	 */
	if (!frame_code(frame))
		return frame->flags & FRAME_INTERRUPTED && leave_stub(stacks, frame, caller);
	if (!unwind_code(stacks, frame_code(frame), frame, &caller->regs))
		return false;
	undo_hijack(stacks, thread, &caller->regs);
	/* An interrupted method may have its return address in a register, and no frame. */
	return frame_sp(caller) + !!(frame->flags & FRAME_INTERRUPTED) > frame_sp(frame) &&
	       may_be_code(stacks, frame_site(caller));
}

static enum step_result step(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct clr_stacks *stacks = stacks_of(walk->context);
	const struct managed_thread *thread;

	if (!stacks)
		return STEP_NOT_MINE;
	thread = managed_thread(stacks, walk->stack->thread->tid);
	if (thread && frame != walk->stack->frames.items && !(frame[-1].flags & FRAME_RUNTIME)) {
		correct_fault(stacks, thread, frame);
		recover_registers(thread, frame);
	}
	frame->data[FRAME_DATA_CODE] = (uintptr_t)code_at(stacks, frame_site(frame));
	if (!frame_code(frame) && !code_is_generated(stacks, frame_site(frame)))
		return STEP_NOT_MINE;

	caller->regs = frame->regs;
	caller->regs.known &= frame->regs.arch->callee_saved;
	frame->data[FRAME_DATA_FAILED] = !find_caller(stacks, thread, frame, caller);
	return frame_failed(frame) ? STEP_FAILED : STEP_DONE;
}

static bool resume(struct walk *walk, u64 above, struct frame *frame)
{
	struct clr_stacks *stacks = stacks_of(walk->context);
	const struct managed_thread *thread =
		stacks ? managed_thread(stacks, walk->stack->thread->tid) : NULL;

	/* data[0] counts the transitions that the walk has passed. */
	for (; thread && walk->data[0] < thread->transitions.len; walk->data[0]++) {
		const struct transition *transition = &thread->transitions.items[walk->data[0]];

		if (!transition->regs.known || transition_sp(transition) <= above)
			continue;
		frame->regs = transition->regs;
		frame->flags = interrupts(transition) ? FRAME_INTERRUPTED : 0;
		return true;
	}
	return false;
}

static u32 describe(void *context, const struct frame *frame, struct place *places)
{
	const struct code *code = frame_code(frame);

	if (!code)
		return 0;
	places[0] = *code_place(stacks_of(context), code, frame_site(frame));
	return !!places[0].function;
}

static bool find_code(void *context, u64 address, struct code_range *range)
{
	struct clr_stacks *stacks = stacks_of(context);
	const struct code *code = stacks ? code_at(stacks, address) : NULL;

	if (!code)
		return false;
	*range = (struct code_range){ code->method_start, code_method_end(stacks, code),
				      clr_method(stacks, code->method)->place.function };
	return true;
}

static const char *name_callee(void *context, u64 address)
{
	struct clr_stacks *stacks = stacks_of(context);

	return stacks ? callee_name(stacks, address) : NULL;
}

const struct unwind_ops clr_unwind_ops = {
	.step = step,
	.resume = resume,
	.describe = describe,
	.find_code = find_code,
	.name_callee = name_callee,
};
