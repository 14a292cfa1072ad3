#include "inspector/arch/x86_64.h"
#include "plugins/runtimes/hotspot/processors/processor.h"

/* `movabs`: a REX.W prefix, an opcode with the register in its low bits, and 64 bits. */
#define REX_W	      0x48
#define REX_B	      0x01
#define MOVABS	      0xb8
#define REGISTER_BITS 0x07
#define MOVABS_BYTES  10

/* Code that was stopped anywhere may not have its frame yet, or may be a stub that never has one. */
static bool leave_running(const struct jit_code *code, const struct frame *frame,
			  struct frame *caller)
{
	struct target *target = code->target;
	u64 sp = frame_sp(frame);

	if (!(frame->flags & FRAME_INTERRUPTED))
		return false;
	if (code->frame_size && frame_pc(frame) >= code->built_at &&
	    jvm_leave(target, sp + code->frame_size, caller) && returns_to_generated(code, caller))
		return true;
	if (jvm_leave(target, sp + sizeof(u64), caller) && returns_to_generated(code, caller)) {
		regs_set(&caller->regs, R_BP, frame_fp(frame), 0);
		return true;
	}
	return !code->is_method && jvm_leave_by_fp(target, frame, caller) &&
	       returns_to_generated(code, caller);
}

/* Tries every byte offset. A false match is harmless, as it will not be an object's address. */
static bool next_immediate(struct cursor *code, u64 *value)
{
	for (size_t i = code->pos; i + MOVABS_BYTES <= code->len; i++) {
		const u8 *at = code->data + i;

		if ((at[0] & ~REX_B) == REX_W && (at[1] & ~REGISTER_BITS) == MOVABS) {
			*value = load64(at + 2);
			cursor_seek(code, i + 1);
			return true;
		}
	}
	return false;
}

/* The guard is the operand of `cmp dword [r15 + offset], guard`. */
static u32 entry_guard(struct cursor code)
{
	static const u8 compare[] = { 0x41, 0x81, 0x7f };
	const size_t operand = sizeof(compare) + 1;
	const u8 *at = code.len > operand + sizeof(u32)
			       ? memmem(code.data, code.len - operand - sizeof(u32), compare,
					sizeof(compare))
			       : NULL;

	return at ? load32(at + operand) : 0;
}

const struct jvm_processor jvm_x86_64 = {
	.arch = &arch_x86_64,
	.locals_slot = -7,
	.bytecode_slot = -8,
	.last_fixed_slot = -9,
	.wrapper_slot = -6,
	.nr_entry_saved = 5,
	.entry_saved = { R_BX, R_12, R_13, R_14, R_15 },
	.fp_location = 10,
	.bytecode_reg = NO_REG,
	.leave_running = leave_running,
	.next_immediate = next_immediate,
	.entry_guard = entry_guard,
};
