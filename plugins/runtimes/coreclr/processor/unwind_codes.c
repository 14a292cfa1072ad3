#include "plugins/runtimes/coreclr/processor/unwind_codes.h"

struct unwind_header {
	u8 version_and_flags;
	u8 prolog_size;
	u8 nr_codes; /* of two bytes each, operands included */
	u8 frame;    /* the frame register, and above it its offset from rsp in units of 16 */
};

#define VERSION_MASK 0x07u
#define FLAG_CHAINED 0x20u

enum unwind_op {
	OP_PUSH = 0,
	OP_ALLOC_LARGE = 1,
	OP_ALLOC_SMALL = 2,
	OP_SET_FRAME = 3,
	OP_SAVE = 4,
	OP_SAVE_FAR = 5,
	OP_SAVE_XMM = 8,
	OP_SAVE_XMM_FAR = 9,
	OP_SET_FRAME_LARGE = 11, /* CoreCLR's own */
};

struct unwind_code {
	u32 done_at; /* the offset in the prolog after the instruction */
	enum unwind_op op;
	enum x86_64_reg reg;
	u64 bytes; /* a size or an offset */
};

#define X86_REX	       0x40
#define X86_REX_MASK   0xf0
#define X86_REX_B      0x01
#define X86_REX_W      0x08
#define X86_POP	       0x58
#define X86_RET	       0xc3
#define X86_JMP	       0xe9
#define X86_JMP_SHORT  0xeb
#define X86_INDIRECT   0xff
#define MODRM_OP_MASK  0x38
#define MODRM_JMP      0x20
#define MODRM_JMP_SLOT 0x25 /* jmp [rip + offset] */

enum x86_64_reg reg_from_processor(u64 number)
{
	static const u8 regs[] = { R_AX, R_CX, R_DX, R_BX, R_SP, R_BP, R_SI, R_DI,
				   R_8,	 R_9,  R_10, R_11, R_12, R_13, R_14, R_15 };

	return number < ARRAY_SIZE(regs) ? regs[number] : NR_X86_REGS;
}

u32 unwind_codes_size(struct cursor codes)
{
	struct unwind_header header;

	if (!cursor_read(&codes, &header, sizeof(header)))
		return 0;
	return ALIGN(sizeof(header) + header.nr_codes * sizeof(u16), sizeof(u32));
}

static bool next_code(struct cursor *codes, const struct unwind_header *header,
		      struct unwind_code *code)
{
	u32 word = cursor_u16(codes), operand = word >> 12;

	*code = (struct unwind_code){ word & 0xff, word >> 8 & 0xf, reg_from_processor(operand) };
	switch (code->op) {
	case OP_PUSH:
		break;
	case OP_ALLOC_LARGE:
		code->bytes = operand ? cursor_u32(codes) : cursor_u16(codes) * 8;
		break;
	case OP_ALLOC_SMALL:
		code->bytes = operand * 8 + 8;
		break;
	case OP_SET_FRAME:
	case OP_SET_FRAME_LARGE:
		code->reg = reg_from_processor(header->frame & 0xf);
		code->bytes = code->op == OP_SET_FRAME ? header->frame >> 4 : cursor_u32(codes);
		code->bytes *= 16;
		break;
	case OP_SAVE:
	case OP_SAVE_XMM:
		code->bytes = cursor_u16(codes) * 8;
		break;
	case OP_SAVE_FAR:
	case OP_SAVE_XMM_FAR:
		code->bytes = cursor_u32(codes);
		break;
	default:
		return false;
	}
	return !codes->failed;
}

static bool pop(struct target *target, struct regs *regs, enum x86_64_reg reg)
{
	u64 sp = regs->value[R_SP];
	bool present = regs_load(regs, target, reg, sp);

	regs_set(regs, R_SP, sp + sizeof(u64), 0);
	return present;
}

/*
 * An OSR (on-stack replacement) method lists saved registers between its allocations, relative to
 * the stack pointer at that point. Reading them that way is also right for other methods.
 */
static bool undo(const struct unwind_code *code, struct target *target, struct regs *regs)
{
	u64 sp = regs->value[R_SP];

	switch (code->op) {
	case OP_PUSH:
		return pop(target, regs, code->reg);
	case OP_ALLOC_LARGE:
	case OP_ALLOC_SMALL:
		regs_set(regs, R_SP, sp + code->bytes, 0);
		return true;
	case OP_SET_FRAME:
	case OP_SET_FRAME_LARGE:
		regs_set(regs, R_SP, regs->value[code->reg] - code->bytes, 0);
		return regs_has(regs, code->reg);
	case OP_SAVE:
	case OP_SAVE_FAR:
		return regs_load(regs, target, code->reg, sp + code->bytes);
	default:
		return true;
	}
}

bool unwind_prolog(struct cursor codes, u64 offset, struct target *target, struct regs *regs)
{
	struct unwind_header header;
	struct unwind_code code;

	cursor_read(&codes, &header, sizeof(header));
	codes = cursor_sub(&codes, header.nr_codes * sizeof(u16));
	if (codes.failed || (header.version_and_flags & (VERSION_MASK | FLAG_CHAINED)) != 1)
		return false;
	while (cursor_left(&codes)) {
		if (!next_code(&codes, &header, &code))
			return false;
		if (code.done_at <= offset && !undo(&code, target, regs))
			return false;
	}
	return pop(target, regs, R_IP);
}

/* The opcode of the next instruction, and its REX prefix or 0. */
static u8 next_opcode(struct cursor *code, u8 *rex)
{
	u8 byte = cursor_u8(code);

	*rex = (byte & X86_REX_MASK) == X86_REX ? byte : 0;
	return *rex ? cursor_u8(code) : byte;
}

/* The register that the next instruction pops, or NR_X86_REGS. */
static enum x86_64_reg next_pop(struct cursor *code)
{
	u8 rex, opcode = next_opcode(code, &rex);

	if ((opcode & ~7) != X86_POP)
		return NR_X86_REGS;
	return reg_from_processor((opcode & 7) + (rex & X86_REX_B ? 8 : 0));
}

/* The compiler pops only in epilogs, and marks a tail call through a register with REX.W. */
bool is_epilog(struct cursor code, u64 address, const struct code_range *method)
{
	struct cursor ahead = code;
	u8 rex, modrm, opcode = next_opcode(&code, &rex);

	switch (opcode) {
	case X86_RET:
		return true;
	case X86_JMP:
	case X86_JMP_SHORT:
		address += opcode == X86_JMP ? (s32)cursor_u32(&code) : (s8)cursor_u8(&code);
		address += code.pos - ahead.pos;
		return !code.failed && (address <= method->start || address >= method->end);
	case X86_INDIRECT:
		modrm = cursor_u8(&code);
		return modrm == MODRM_JMP_SLOT ||
		       (rex & X86_REX_W && (modrm & MODRM_OP_MASK) == MODRM_JMP);
	default:
		return next_pop(&ahead) != NR_X86_REGS;
	}
}

bool unwind_epilog(struct cursor code, struct target *target, struct regs *regs)
{
	for (enum x86_64_reg reg; (reg = next_pop(&code)) != NR_X86_REGS;) {
		if (!pop(target, regs, reg))
			return false;
	}
	return !code.failed && pop(target, regs, R_IP);
}
