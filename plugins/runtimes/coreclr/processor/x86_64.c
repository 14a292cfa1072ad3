/* CoreCLR on x86-64: the registers in its Frames, and its stubs. */
#include "plugins/runtimes/coreclr/processor/processor.h"
#include "plugins/runtimes/coreclr/processor/unwind_codes.h"

/* In a CONTEXT: sixteen registers in the processor's order, and then the pc. */
#define CONTEXT_REGS 120

#define CALL_SIZE 104

#define HELPER_REGS 64
#define HELPER_PC   216
#define HELPER_SP   224

/* No stub pushes more words than this. */
#define MAX_STUB_WORDS 16

/* A precode begins with jmp [target], and that slot lies this far after it. */
#define PRECODE_JUMP "\xff\x25"
#define PRECODE_DATA (16 * KiB)

static bool unwind(const struct unwind_point *point, const struct frame *frame,
		   struct target *target, struct regs *regs)
{
	if (frame->flags & FRAME_INTERRUPTED) {
		if (point->code.failed)
			return false;
		if (is_epilog(point->code, frame_pc(frame), &point->method))
			return unwind_epilog(point->code, target, regs);
	}
	return unwind_prolog(point->record, point->offset, target, regs);
}

/* A stub may have pushed arguments. */
static bool try_stub_return(const struct frame *frame, u32 number, struct target *target,
			    struct regs *regs)
{
	u64 slot = frame_sp(frame) + number * sizeof(u64);

	regs_set(regs, R_SP, slot + sizeof(u64), 0);
	return number < MAX_STUB_WORDS && regs_load(regs, target, R_IP, slot);
}

enum operand {
	OPERAND_METHOD_SLOT, /* a displacement to where the MethodDesc is stored */
	OPERAND_TARGET_SLOT,
	OPERAND_DISPLACEMENT,
	OPERAND_ADDRESS,
};

/* The bytes before the operand, with '?' for any. The first template that matches counts. */
static const struct stub_template {
	const char *bytes;
	enum operand operand;
} templates[] = {
	/* The two kinds of precode: [jmp [target];] mov r10, [method] */
	{ "\xff\x25????\x4c\x8b\x15", OPERAND_METHOD_SLOT },
	{ "\x4c\x8b\x15", OPERAND_METHOD_SLOT },
	/* Call counting: mov rax, [cell]; dec word [rax]; jz counted; jmp [target] */
	{ "\x48\x8b\x05????\x66\xff\x08\x74\x06\xff\x25", OPERAND_TARGET_SLOT },
	{ "\xff\x25", OPERAND_TARGET_SLOT },
	{ "\xe9", OPERAND_DISPLACEMENT },
	/* A far jump, and an interface call that has met one type: mov rax, target */
	{ "\x48\xb8????????\x48\x39\x07\x48\xb8", OPERAND_ADDRESS },
	{ "\x48\xb8", OPERAND_ADDRESS },
};

static bool matches(const char *pattern, struct cursor code)
{
	for (; *pattern; pattern++) {
		if (cursor_u8(&code) != (u8)*pattern && *pattern != '?')
			return false;
	}
	return !code.failed;
}

static struct stub_target follow_stub(struct target *target, u64 address)
{
	struct reader r = { target };

	for (const struct stub_template *t = templates; t < templates + ARRAY_SIZE(templates);
	     t++) {
		u64 size = strlen(t->bytes), operand = address + size, to;

		if (!matches(t->bytes, target_view(target, address, size)))
			continue;
		if (t->operand == OPERAND_ADDRESS)
			return (struct stub_target){ read_u64(&r, operand) };
		to = operand + sizeof(u32) + (s32)read_u32(&r, operand);
		if (t->operand == OPERAND_METHOD_SLOT)
			return (struct stub_target){ .method = read_u64(&r, to) };
		return (struct stub_target){ t->operand == OPERAND_DISPLACEMENT
						     ? to
						     : read_u64(&r, to) };
	}
	return (struct stub_target){};
}

static u64 precode_of_slot(struct target *target, u64 slot)
{
	u64 precode = slot - PRECODE_DATA, operand = precode + strlen(PRECODE_JUMP);
	struct reader r = { target };

	if (!matches(PRECODE_JUMP, target_view(target, precode, operand - precode)))
		return 0;
	return operand + sizeof(u32) + read_u32(&r, operand) == slot ? precode : 0;
}

static const u8 saved_order[] = { R_12, R_13, R_14, R_15, R_BX, R_BP };
#define SAVED_SIZE (ARRAY_SIZE(saved_order) * sizeof(u64))

static void load_saved(struct target *target, struct regs *regs, u64 address)
{
	for (size_t i = 0; i < ARRAY_SIZE(saved_order); i++)
		regs_load(regs, target, saved_order[i], address + i * sizeof(u64));
}

static void load_context(struct target *target, struct regs *regs, u64 context)
{
	for (u32 i = 0; i < R_IP; i++)
		regs_load(regs, target, reg_from_processor(i),
			  context + CONTEXT_REGS + i * sizeof(u64));
	regs_load(regs, target, R_IP, context + CONTEXT_REGS + R_IP * sizeof(u64));
}

/* A block of @size bytes has arguments or results, the callee-saved registers, and a pc. */
static struct range load_block(struct target *target, struct regs *regs, u64 block, u32 size)
{
	u64 pc = block + size - sizeof(u64);

	load_saved(target, regs, pc - SAVED_SIZE);
	regs_load(regs, target, R_IP, pc);
	regs_set(regs, R_SP, block + size, 0);
	return (struct range){ block, pc - SAVED_SIZE };
}

static struct range load_call(struct target *target, struct regs *regs, u64 block)
{
	return load_block(target, regs, block, CALL_SIZE);
}

static bool load_helper(struct target *target, struct regs *regs, u64 address)
{
	load_saved(target, regs, address + HELPER_REGS);
	regs_load(regs, target, R_IP, address + HELPER_PC);
	regs_load(regs, target, R_SP, address + HELPER_SP);
	return false;
}

const struct clr_processor clr_x86_64 = {
	.function_size = 12,
	.record_head_size = sizeof(u32),
	.record_size = unwind_codes_size,
	.epilog_size = EPILOG_MAX_SIZE,
	.unwind = unwind,
	.try_stub_return = try_stub_return,
	.follow_stub = follow_stub,
	.precode_of_slot = precode_of_slot,
	.load_context = load_context,
	.load_call = load_call,
	.load_hijack = load_block,
	.load_helper = load_helper,
	.helper_variables = HELPER_SP + sizeof(u64),
};
