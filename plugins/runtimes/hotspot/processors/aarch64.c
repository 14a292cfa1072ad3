#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/hotspot/processors/lookahead.h"

#define LAST_FIXED_SLOT (-10)

/* The interpreter's registers. */
#define OPERANDS_REG 20
#define BYTECODE_REG 22

/* `ldr w8, label`, with the distance in instructions from bit 5 on. */
#define LOAD_W8_LITERAL	 0x18000008
#define LITERAL_DISTANCE 0x00ffffe0u

/*
 * The register that passes the caller's stack pointer to the interpreter, since sp may have moved.
 */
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

/* The interpreter is entering a method. It may have saved the frame's record, but not yet the rest. */
static bool leave_entering(const struct jit_code *code, const struct frame *frame,
			   struct frame *caller)
{
	struct regs regs = frame->regs;

	if (frame_fp(frame) == frame_sp(frame) - LAST_FIXED_SLOT * (s64)sizeof(u64))
		regs_load(&regs, code->target, A64_FP, frame_fp(frame));
	return leave_by_link(code, &regs, sender_sp_reg(code), caller);
}

static bool leave_running(const struct jit_code *code, const struct frame *frame,
			  struct frame *caller)
{
	struct regs after;
	enum way_out way = look_ahead(code, frame, &after);

	if (way == WAY_RETURN)
		return leave_by_link(code, &after, A64_SP, caller);
	if (code->is_interpreter)
		return leave_entering(code, frame, caller);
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

/* The guard is a literal later in the code. The entry barrier begins by loading it. */
static u32 entry_guard(struct cursor code)
{
	while (cursor_left(&code) >= A64_INSN_SIZE) {
		size_t at = code.pos;
		u32 insn = cursor_u32(&code);

		if ((insn & ~LITERAL_DISTANCE) != LOAD_W8_LITERAL)
			continue;
		cursor_seek(&code, at + (size_t)(insn & LITERAL_DISTANCE) / 32 * A64_INSN_SIZE);
		return cursor_u32(&code);
	}
	return 0;
}

const struct jvm_processor jvm_aarch64 = {
	.arch = &arch_aarch64,
	.locals_slot = -8,
	.bytecode_slot = -9,
	.last_fixed_slot = LAST_FIXED_SLOT,
	.reserves_operands = true,
	.wrapper_slot = -8,
	.nr_entry_saved = 10,
	.entry_saved = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	.fp_location = 2 * A64_FP,
	.bytecode_reg = BYTECODE_REG,
	.leave_running = leave_running,
	.entry_guard = entry_guard,
};
