/* CoreCLR on arm64: the registers in its Frames, and its stubs. */
#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/coreclr/processor/processor.h"
#include "plugins/runtimes/coreclr/processor/xdata.h"

/* In a CONTEXT: x0 to x30, sp and the pc. */
#define CONTEXT_REGS 8

/* A block begins with fp, lr and x19 to x28. */
#define BLOCK_SAVED	16
#define CALL_ARGUMENTS	104 /* x8, which points to a result, and then x0 to x7 */
#define CALL_SIZE	176
#define HIJACK_RESULTS	96 /* x0, x1, and from .NET 10 on the continuation in x2 */
#define NR_RESULTS	3
#define STACK_ALIGNMENT 16

#define HELPER_REGS	    48	/* x19 to x29 */
#define HELPER_CALLER_SLOTS 136 /* where the caller's are */
#define HELPER_CALLER_PC    224
#define HELPER_CALLER_SP    232
#define HELPER_IS_UNWOUND   240
#define HELPER_SP	    248
#define HELPER_PC	    256

/* A precode's slots lie this far after it, or a page if that is more. */
#define PRECODE_DATA (16 * KiB)

#define LOAD_LITERAL(reg) (0x58000000u | (reg))
#define LITERAL_OFFSET	  0x00ffffe0u
#define JUMP_TO(reg)	  (0xd61f0000u | (reg) << 5)
#define JUMP		  0x14000000u
#define JUMP_OFFSET	  0x03ffffffu
#define LOAD_BARRIER	  0xd50339bfu /* dmb ishld */

static bool unwind(const struct unwind_point *point, const struct frame *frame,
		   struct target *target, struct regs *regs)
{
	bool interrupted = frame->flags & FRAME_INTERRUPTED;

	regs->known &= ~BIT(A64_LR);
	if (interrupted && regs_has(&frame->regs, A64_LR))
		regs_set(regs, A64_LR, frame->regs.value[A64_LR], frame->regs.saved_at[A64_LR]);
	return xdata_unwind(point->record, point->offset, interrupted, target, regs);
}

/* No stub touches lr or the stack. */
static bool try_stub_return(const struct frame *frame, u32 number, struct target *target,
			    struct regs *regs)
{
	regs_set(regs, A64_PC, frame->regs.value[A64_LR], frame->regs.saved_at[A64_LR]);
	regs_set(regs, A64_SP, frame_sp(frame), 0);
	return !number && regs_has(&frame->regs, A64_LR);
}

enum operand {
	OPERAND_METHOD_SLOT, /* the last instruction loads the MethodDesc */
	OPERAND_TARGET_SLOT,
	OPERAND_DISPLACEMENT,
	OPERAND_DISPATCH, /* it loads the address of a method table, and the target follows that */
};

#define TAKE_ADDRESS(reg) (0x10000000u | (reg))

/* The instructions up to the one with the operand. The first template that matches counts. */
static const struct stub_template {
	u32 code[6];
	enum operand operand;
} templates[] = {
	/* The two kinds of precode, and the second entry of the first. */
	{ { LOAD_LITERAL(11), JUMP_TO(11), LOAD_LITERAL(12) }, OPERAND_METHOD_SLOT },
	{ { LOAD_LITERAL(10), LOAD_LITERAL(12) }, OPERAND_METHOD_SLOT },
	{ { LOAD_LITERAL(12) }, OPERAND_METHOD_SLOT },
	/* Call counting: ldr x9, cell; ldrh; subs; strh; b.eq counted; ldr x9, target */
	{ { LOAD_LITERAL(9), 0x7940012a, 0x7100054a, 0x7900012a, 0x54000060, LOAD_LITERAL(9) },
	  OPERAND_TARGET_SLOT },
	{ { LOAD_LITERAL(16) }, OPERAND_TARGET_SLOT }, /* a far jump */
	{ { JUMP }, OPERAND_DISPLACEMENT },
	/* An interface call that has met one type: ldr x13, [x0]; adr x9, table */
	{ { 0xf940000d, TAKE_ADDRESS(9) }, OPERAND_DISPATCH },
};

/* The bits of @insn that hold a distance in instructions. */
static u32 offset_mask(u32 insn)
{
	if ((insn & ~JUMP_OFFSET) == JUMP)
		return JUMP_OFFSET;
	insn &= ~(LITERAL_OFFSET | 0x1f);
	return insn == LOAD_LITERAL(0) || insn == TAKE_ADDRESS(0) ? LITERAL_OFFSET : 0;
}

/* Where the last of the @count instructions of @code points, if they are at @address; or 0. */
static u64 match(struct target *target, u64 address, const u32 *code, u32 count)
{
	struct reader r = { target };
	u32 insn = 0, mask = 0;

	for (u32 i = 0; i < count && code[i]; i++, address += sizeof(insn)) {
		/* Some versions order their loads with barriers. */
		if (read_u32(&r, address) == LOAD_BARRIER)
			address += sizeof(insn);
		insn = read_u32(&r, address);
		mask = offset_mask(insn);
		if ((insn & ~mask) != code[i])
			return 0;
	}
	if (!mask)
		return 0;
	/* The field is signed, so move it to the top of the word and back. */
	insn = (insn & mask) << __builtin_clz(mask);
	return address + (((s64)(s32)insn >> (32 - __builtin_popcount(mask))) - 1) * sizeof(insn);
}

static struct stub_target follow_stub(struct target *target, u64 address)
{
	struct reader r = { target };

	for (const struct stub_template *t = templates; t < templates + ARRAY_SIZE(templates);
	     t++) {
		u64 to = match(target, address, t->code, ARRAY_SIZE(t->code));

		if (!to)
			continue;
		if (t->operand == OPERAND_METHOD_SLOT)
			return (struct stub_target){ .method = read_u64(&r, to) };
		if (t->operand == OPERAND_DISPATCH)
			to += sizeof(u64);
		return (struct stub_target){ t->operand == OPERAND_DISPLACEMENT
						     ? to
						     : read_u64(&r, to) };
	}
	return (struct stub_target){};
}

static u64 precode_of_slot(struct target *target, u64 slot)
{
	u64 precode = slot - MAX(PRECODE_DATA, target->page_size);

	return match(target, precode, &(u32){ LOAD_LITERAL(11) }, 1) == slot ? precode : 0;
}

static void load_range(struct target *target, struct regs *regs, u32 first, u32 last, u64 address)
{
	for (u32 reg = first; reg <= last; reg++, address += sizeof(u64))
		regs_load(regs, target, reg, address);
}

static void load_context(struct target *target, struct regs *regs, u64 context)
{
	load_range(target, regs, 0, A64_PC, context + CONTEXT_REGS);
}

static void load_block(struct target *target, struct regs *regs, u64 block, u32 size)
{
	regs_load(regs, target, A64_FP, block);
	regs_load(regs, target, A64_PC, block + sizeof(u64));
	load_range(target, regs, A64_X19, A64_X28, block + BLOCK_SAVED);
	regs_set(regs, A64_SP, block + ALIGN(size, STACK_ALIGNMENT), 0);
}

static struct range load_call(struct target *target, struct regs *regs, u64 block)
{
	load_block(target, regs, block, CALL_SIZE);
	return (struct range){ block + CALL_ARGUMENTS, block + CALL_SIZE };
}

static struct range load_hijack(struct target *target, struct regs *regs, u64 block, u32 size)
{
	u64 results = block + HIJACK_RESULTS;

	load_block(target, regs, block, size);
	return (struct range){ results, results + NR_RESULTS * sizeof(u64) };
}

/* A collection that walks the stack overwrites the helper's registers with its caller's. */
static bool load_helper(struct target *target, struct regs *regs, u64 address)
{
	struct reader r = { target };

	if (!read_u32(&r, address + HELPER_IS_UNWOUND)) {
		load_range(target, regs, A64_X19, A64_FP, address + HELPER_REGS);
		regs_load(regs, target, A64_SP, address + HELPER_SP);
		regs_load(regs, target, A64_PC, address + HELPER_PC);
		return false;
	}
	for (u32 i = 0; A64_X19 + i <= A64_FP; i++)
		regs_load(regs, target, A64_X19 + i,
			  read_u64(&r, address + HELPER_CALLER_SLOTS + i * sizeof(u64)));
	regs_load(regs, target, A64_SP, address + HELPER_CALLER_SP);
	regs_load(regs, target, A64_PC, address + HELPER_CALLER_PC);
	return true;
}

const struct clr_processor clr_aarch64 = {
	.function_size = 8,
	.record_head_size = XDATA_HEAD_SIZE,
	.record_size = xdata_size,
	.code_size = xdata_code_size,
	.unwind = unwind,
	.try_stub_return = try_stub_return,
	.follow_stub = follow_stub,
	.precode_of_slot = precode_of_slot,
	.load_context = load_context,
	.load_call = load_call,
	.load_hijack = load_hijack,
	.load_helper = load_helper,
	.helper_variables = HELPER_PC + sizeof(u64),
};
