#include "inspector/target/disasm.h"

#include <capstone/capstone.h>
#include <stdio.h>

#include "inspector/target/frame.h"

struct decoder {
	csh handle;
	cs_insn *insn; /* NULL if capstone cannot be used */
};

static void decoder_destroy(void *data)
{
	struct decoder *decoder = data;

	cs_free(decoder->insn, 1);
	cs_close(&decoder->handle);
}

static struct decoder *decoder_get(struct target *target)
{
	struct decoder *decoder = target->decoder;
	int major, minor;

	if (decoder)
		return decoder;
	decoder = target->decoder = arena_alloc(&target->arena, sizeof(*decoder));
	/* The layout of cs_insn and the numbers of instructions change with the major version. */
	cs_version(&major, &minor);
	if (major != CS_API_MAJOR || cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle)) {
		target_warn(
			target,
			"cannot disassemble with capstone %d.%d; heapscope needs version %d with x86",
			major, minor, CS_API_MAJOR);
		return decoder;
	}
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->insn = cs_malloc(decoder->handle);
	target_on_destroy(target, decoder_destroy, decoder);
	return decoder;
}

static enum reg convert_reg(unsigned int id)
{
#define LETTER(x) X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H
#define NAMED(x)  X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L
#define NUMBER(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B
	static const u16 parts[NR_REGS][5] = {
		{ LETTER(A) },	{ LETTER(D) },	 { LETTER(C) },	 { LETTER(B) },	 { NAMED(SI) },
		{ NAMED(DI) },	{ NAMED(BP) },	 { NAMED(SP) },	 { NUMBER(8) },	 { NUMBER(9) },
		{ NUMBER(10) }, { NUMBER(11) },	 { NUMBER(12) }, { NUMBER(13) }, { NUMBER(14) },
		{ NUMBER(15) }, { X86_REG_RIP },
	};

	for (u32 reg = 0; id != X86_REG_INVALID && reg < NR_REGS; reg++)
		for (u32 part = 0; part < ARRAY_SIZE(parts[0]); part++)
			if (parts[reg][part] == id)
				return reg;
	return R_NONE;
}

static enum insn_kind convert_kind(const struct decoder *decoder)
{
	switch (decoder->insn->id) {
	case X86_INS_CALL:
		return INSN_CALL;
	case X86_INS_JMP:
		return INSN_JUMP;
	case X86_INS_RET:
		return INSN_RETURN;
	case X86_INS_PUSH:
		return INSN_PUSH;
	case X86_INS_POP:
		return INSN_POP;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
		return INSN_MOVE;
	case X86_INS_LEA:
		return INSN_LEA;
	case X86_INS_ADD:
		return INSN_ADD;
	case X86_INS_SUB:
		return INSN_SUB;
	case X86_INS_DIV:
	case X86_INS_IDIV:
		return INSN_DIVIDE;
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
		return INSN_NOP;
	default:
		return cs_insn_group(decoder->handle, decoder->insn, CS_GRP_JUMP) ? INSN_BRANCH
										  : INSN_OTHER;
	}
}

/* An operand's access flags are wrong in capstone 4 and 5, so they are not passed on. */
static struct operand convert_operand(const cs_x86_op *op, u64 next)
{
	struct operand operand = { .reg = R_NONE, .index = R_NONE, .size = op->size };

	if (op->type == X86_OP_REG) {
		operand.kind = OPERAND_REG;
		operand.reg = convert_reg(op->reg);
	} else if (op->type == X86_OP_IMM) {
		operand.kind = OPERAND_IMMEDIATE;
		operand.value = op->imm;
	} else if (op->type == X86_OP_MEM) {
		operand.kind = OPERAND_MEMORY;
		operand.reg = convert_reg(op->mem.base);
		operand.index = convert_reg(op->mem.index);
		operand.scale = op->mem.scale;
		operand.value = op->mem.disp;
		operand.thread_local = op->mem.segment == X86_REG_FS;
	}
	if (operand.kind == OPERAND_MEMORY && operand.reg == R_IP) {
		operand.reg = R_NONE;
		operand.value = (s64)(next + operand.value);
	}
	return operand;
}

static u32 written_regs(const struct decoder *decoder)
{
	cs_regs read, written;
	u8 nr_read, nr_written;
	u32 mask = 0;

	if (cs_regs_access(decoder->handle, decoder->insn, read, &nr_read, written, &nr_written))
		return ALL_REGS;
	for (u32 i = 0; i < nr_written; i++)
		mask |= BIT(convert_reg(written[i]));
	return mask & ALL_REGS;
}

int insn_decode(struct target *target, u64 address, struct insn *insn)
{
	struct decoder *decoder = decoder_get(target);
	const cs_insn *raw = decoder->insn;
	const u8 *bytes = insn->bytes;
	size_t size = MAX_INSN_BYTES;
	u64 next = address;

	*insn = (struct insn){ .address = address };
	while (size && !target_read(target, address, insn->bytes, size))
		size--;
	insn->size = size;
	if (!raw || !cs_disasm_iter(decoder->handle, &bytes, &size, &next, decoder->insn))
		return insn->size < MAX_INSN_BYTES ? -EFAULT : -EILSEQ;
	insn->size = raw->size;
	insn->kind = convert_kind(decoder);
	insn->writes = written_regs(decoder);
	for (u32 i = 0; i < raw->detail->x86.op_count && i < ARRAY_SIZE(insn->operands); i++)
		insn->operands[i] = convert_operand(&raw->detail->x86.operands[i], next);
	snprintf(insn->text, sizeof(insn->text), "%.24s%s%.70s", raw->mnemonic,
		 *raw->op_str ? " " : "", raw->op_str);
	return 0;
}

bool insn_call_before(struct target *target, u64 address, struct insn *call)
{
	/* The lengths that a call can have, the most common first. */
	static const u8 sizes[] = { 5, 6, 7, 8, 3, 2, 4 };

	for (u32 i = 0; i < ARRAY_SIZE(sizes); i++)
		if (!insn_decode(target, address - sizes[i], call) && call->kind == INSN_CALL &&
		    call->size == sizes[i])
			return true;
	return false;
}

bool follows_call(struct target *target, u64 address)
{
	const struct segment *segment = target_segment(target, address);
	struct insn call;

	if (segment && !(segment->flags & SEGMENT_EXEC))
		return false;
	return insn_call_before(target, address, &call);
}
