#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/hotspot/processors/lookahead.h"

/* The interpreter's registers. */
#define OPERANDS_REG 20
#define BYTECODE_REG 22

/* In which the interpreter is told its caller's stack pointer, as it may have moved the real one. */
static u32 sender_sp_reg(const struct jit_code *code)
{
	return code->jdk < 20 ? 13 : 19;
}

/* The caller is at x30 of @regs, and its stack pointer is in @sp_reg. */
static bool leave_by_link(const struct jit_code *code, const struct regs *regs, u32 sp_reg,
			  struct frame *caller)
{
	if (!regs_has(regs, A64_LR) || !regs_has(regs, sp_reg))
		return false;
	caller->regs.known = 0;
	regs_set(&caller->regs, A64_PC, regs->value[A64_LR] & code->target->return_mask,
		 regs->saved_at[A64_LR]);
	frame_set_sp(caller, regs->value[sp_reg]);
	if (regs_has(regs, A64_FP))
		regs_set(&caller->regs, A64_FP, regs->value[A64_FP], regs->saved_at[A64_FP]);
	return returns_to_generated(code, caller);
}

/* A stub that has just made a frame jumps within itself. A tail call comes with no frame. */
static bool leave_by_jump(const struct jit_code *code, const struct regs *regs,
			  struct frame *caller)
{
	u64 sp = regs->value[A64_SP];
	bool to_interpreter = regs_has(regs, OPERANDS_REG) && regs->value[OPERANDS_REG] == sp;

	if (!code->is_method && regs_has(regs, A64_FP) && regs->value[A64_FP] == sp)
		return leave_by_link(code, regs, A64_SP, caller) &&
		       jvm_leave(code->target, sp + 2 * sizeof(u64), caller) &&
		       returns_to_generated(code, caller);
	return leave_by_link(code, regs, to_interpreter ? sender_sp_reg(code) : A64_SP, caller);
}

static bool leave_running(const struct jit_code *code, const struct frame *frame,
			  struct frame *caller)
{
	struct regs after;
	enum way_out way = look_ahead(code, frame, &after);

	if (way == WAY_RETURN)
		return leave_by_link(code, &after, A64_SP, caller);
	if (code->is_interpreter)
		return leave_by_link(code, &frame->regs, sender_sp_reg(code), caller);
	if (way == WAY_JUMP && leave_by_jump(code, &after, caller))
		return true;
	/* The code goes on for too long, or ends in a trap. */
	if (!code->is_method)
		return code->frame_size && jvm_leave_by_fp(code->target, frame, caller) &&
		       returns_to_generated(code, caller);
	return frame_pc(frame) >= code->built_at &&
	       jvm_leave(code->target, frame_sp(frame) + code->frame_size, caller) &&
	       returns_to_generated(code, caller);
}

const struct jvm_processor jvm_aarch64 = {
	.arch = &arch_aarch64,
	.locals_slot = -8,
	.bytecode_slot = -9,
	.last_fixed_slot = -10,
	.reserves_operands = true,
	.wrapper_slot = -8,
	.nr_entry_saved = 10,
	.entry_saved = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	.fp_location = 2 * A64_FP,
	.bytecode_reg = BYTECODE_REG,
	.leave_running = leave_running,
};
