/* The decoders of all processors, which translate capstone's instructions into ours. */
#include <capstone/capstone.h>
#include <stdio.h>

#include "inspector/arch/aarch64.h"
#include "inspector/arch/insn.h"
#include "inspector/arch/x86_64.h"
#include "inspector/base/alloc.h"
#include "inspector/base/cursor.h"

struct decoder {
	csh handle;
	cs_insn *insn; /* the last one decoded */
};

static struct decoder *decoder_open(cs_arch arch, cs_mode mode, const char *name, struct error *err)
{
	struct decoder *decoder;
	int major, minor;
	csh handle;

	/* The layout of cs_insn and the numbers of instructions change with the major version. */
	cs_version(&major, &minor);
	if (major != CS_API_MAJOR || cs_open(arch, mode, &handle)) {
		error_format(
			err,
			"cannot disassemble with capstone %d.%d; heapscope needs version %d with %s",
			major, minor, CS_API_MAJOR, name);
		return NULL;
	}
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder = xcalloc(1, sizeof(*decoder));
	*decoder = (struct decoder){ handle, cs_malloc(handle) };
	return decoder;
}

static void decoder_close(struct decoder *decoder)
{
	cs_free(decoder->insn, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

/* Decode into decoder->insn, and give @insn its size and text. */
static bool disassemble(struct decoder *decoder, struct insn *insn)
{
	cs_insn *raw = decoder->insn;
	const u8 *bytes = insn->bytes;
	size_t size = insn->size;
	u64 address = insn->address;

	if (!raw || !cs_disasm_iter(decoder->handle, &bytes, &size, &address, raw))
		return false;
	insn->size = raw->size;
	snprintf(insn->text, sizeof(insn->text), "%.24s%s%.70s", raw->mnemonic,
		 *raw->op_str ? " " : "", raw->op_str);
	return true;
}

static u32 x86_register(unsigned int id)
{
#define LETTER(x) X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H
#define NAMED(x)  X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L
#define NUMBER(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B
	static const u16 parts[NR_X86_REGS][5] = {
		{ LETTER(A) },	{ LETTER(D) },	 { LETTER(C) },	 { LETTER(B) },	 { NAMED(SI) },
		{ NAMED(DI) },	{ NAMED(BP) },	 { NAMED(SP) },	 { NUMBER(8) },	 { NUMBER(9) },
		{ NUMBER(10) }, { NUMBER(11) },	 { NUMBER(12) }, { NUMBER(13) }, { NUMBER(14) },
		{ NUMBER(15) }, { X86_REG_RIP },
	};

	for (u32 reg = 0; id != X86_REG_INVALID && reg < NR_X86_REGS; reg++)
		for (u32 part = 0; part < ARRAY_SIZE(parts[0]); part++)
			if (parts[reg][part] == id)
				return reg;
	return NO_REG;
}

static enum insn_kind x86_kind(const struct decoder *decoder)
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

static struct operand x86_operand(const cs_x86_op *op, u64 next)
{
	struct operand operand = { .reg = NO_REG, .index = NO_REG, .size = op->size };

	if (op->type == X86_OP_REG) {
		operand.kind = OPERAND_REG;
		operand.reg = x86_register(op->reg);
	} else if (op->type == X86_OP_IMM) {
		operand.kind = OPERAND_IMMEDIATE;
		operand.value = op->imm;
	} else if (op->type == X86_OP_MEM) {
		operand.kind = OPERAND_MEMORY;
		operand.reg = x86_register(op->mem.base);
		operand.index = x86_register(op->mem.index);
		operand.scale = op->mem.scale;
		operand.value = op->mem.disp;
		operand.thread_local = op->mem.segment == X86_REG_FS;
	}
	if (operand.kind == OPERAND_MEMORY && operand.reg == R_IP) {
		operand.reg = NO_REG;
		operand.value = (s64)(next + operand.value);
	}
	return operand;
}

static u64 x86_written_regs(const struct decoder *decoder)
{
	cs_regs read, written;
	u8 nr_read, nr_written;
	u64 mask = 0;

	if (cs_regs_access(decoder->handle, decoder->insn, read, &nr_read, written, &nr_written))
		return arch_all_regs(&arch_x86_64);
	for (u32 i = 0; i < nr_written; i++)
		mask |= BIT(x86_register(written[i]));
	return mask & arch_all_regs(&arch_x86_64);
}

/* capstone 4 and 5 give wrong access flags, so the first operand's follows from the instruction. */
static enum operand_access x86_first_access(unsigned int id)
{
	/* add, sub, and every move whose destination can be memory. */
	static const u16 stores[] = {
		X86_INS_ADD,	    X86_INS_SUB,	X86_INS_MOV,	    X86_INS_MOVABS,
		X86_INS_MOVBE,	    X86_INS_MOVNTI,	X86_INS_MOVSB,	    X86_INS_MOVSW,
		X86_INS_MOVSD,	    X86_INS_MOVSQ,	X86_INS_MOVD,	    X86_INS_MOVQ,
		X86_INS_MOVSS,	    X86_INS_MOVAPS,	X86_INS_MOVAPD,	    X86_INS_MOVUPS,
		X86_INS_MOVUPD,	    X86_INS_MOVHPS,	X86_INS_MOVHPD,	    X86_INS_MOVLPS,
		X86_INS_MOVLPD,	    X86_INS_MOVDQA,	X86_INS_MOVDQU,	    X86_INS_MOVNTQ,
		X86_INS_MOVNTDQ,    X86_INS_MOVNTPS,	X86_INS_MOVNTPD,    X86_INS_MOVNTSS,
		X86_INS_MOVNTSD,    X86_INS_VMOVD,	X86_INS_VMOVQ,	    X86_INS_VMOVSS,
		X86_INS_VMOVSD,	    X86_INS_VMOVAPS,	X86_INS_VMOVAPD,    X86_INS_VMOVUPS,
		X86_INS_VMOVUPD,    X86_INS_VMOVHPS,	X86_INS_VMOVHPD,    X86_INS_VMOVLPS,
		X86_INS_VMOVLPD,    X86_INS_VMOVDQA,	X86_INS_VMOVDQA32,  X86_INS_VMOVDQA64,
		X86_INS_VMOVDQU,    X86_INS_VMOVDQU8,	X86_INS_VMOVDQU16,  X86_INS_VMOVDQU32,
		X86_INS_VMOVDQU64,  X86_INS_VMOVNTDQ,	X86_INS_VMOVNTPS,   X86_INS_VMOVNTPD,
		X86_INS_VMASKMOVPS, X86_INS_VMASKMOVPD, X86_INS_VPMASKMOVD, X86_INS_VPMASKMOVQ,
		X86_INS_KMOVB,	    X86_INS_KMOVW,	X86_INS_KMOVD,	    X86_INS_KMOVQ,
		X86_INS_VPMOVDB,    X86_INS_VPMOVDW,	X86_INS_VPMOVQB,    X86_INS_VPMOVQD,
		X86_INS_VPMOVQW,    X86_INS_VPMOVSDB,	X86_INS_VPMOVSDW,   X86_INS_VPMOVSQB,
		X86_INS_VPMOVSQD,   X86_INS_VPMOVSQW,	X86_INS_VPMOVUSDB,  X86_INS_VPMOVUSDW,
		X86_INS_VPMOVUSQB,  X86_INS_VPMOVUSQD,	X86_INS_VPMOVUSQW
	};

	if (id == X86_INS_CALL || id == X86_INS_CMP)
		return ACCESS_READ;
	for (size_t i = 0; i < ARRAY_SIZE(stores); i++)
		if (stores[i] == id)
			return ACCESS_WRITE;
	return ACCESS_UNKNOWN;
}

static bool x86_decode(struct decoder *decoder, struct insn *insn)
{
	const cs_x86 *detail;

	if (!disassemble(decoder, insn))
		return false;
	detail = &decoder->insn->detail->x86;
	insn->kind = x86_kind(decoder);
	insn->writes = x86_written_regs(decoder);
	for (u32 i = 0; i < detail->op_count && i < ARRAY_SIZE(insn->operands); i++) {
		struct operand *operand = &insn->operands[i];

		*operand = x86_operand(&detail->operands[i], insn->address + insn->size);
		if (operand->kind == OPERAND_MEMORY)
			operand->access = i ? ACCESS_READ : x86_first_access(decoder->insn->id);
	}
	return true;
}

static struct decoder *x86_open(struct error *err)
{
	return decoder_open(CS_ARCH_X86, CS_MODE_64, "x86", err);
}

/* A rip-relative offset counts from the instruction's end, and an immediate may follow it. */
static bool x86_may_address(u64 at, u32 word, u64 start, u64 end)
{
	u64 offset = at + sizeof(word) + (s32)word - start, size = end - start;

	return offset < size || offset + sizeof(u8) < size || offset + sizeof(u32) < size ||
	       word - start < size;
}

const struct decoder_ops x86_64_decoder = {
	.max_size = 15,
	.call_sizes = { 5, 6, 7, 8, 3, 2, 4 },
	.open = x86_open,
	.close = decoder_close,
	.decode = x86_decode,
	.may_address = x86_may_address,
};

/* Pointer authentication and BTI instructions, which capstone 4 lacks or shows as hints. */
static const char *aarch64_newer_name(u32 word)
{
	static const struct {
		u32 word;
		const char *name;
	} names[] = {
		{ 0xd503233f, "paciasp" }, { 0xd503237f, "pacibsp" }, { 0xd50323bf, "autiasp" },
		{ 0xd50323ff, "autibsp" }, { 0xd50320ff, "xpaclri" }, { 0xd65f0bff, "retaa" },
		{ 0xd65f0fff, "retab" },   { 0xd503241f, "bti" },     { 0xd503245f, "bti c" },
		{ 0xd503249f, "bti j" },   { 0xd50324df, "bti jc" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].word == word)
			return names[i].name;
	return NULL;
}

/* All instructions have one size, so one that capstone does not know need not end a listing. */
static bool aarch64_decode(struct decoder *decoder, struct insn *insn)
{
	u32 word = load32(insn->bytes);
	const char *name = aarch64_newer_name(word);

	if (insn->size < A64_INSN_SIZE || insn->address % A64_INSN_SIZE)
		return false;
	if (name)
		snprintf(insn->text, sizeof(insn->text), "%s", name);
	else if (word <= UINT16_MAX)
		snprintf(insn->text, sizeof(insn->text), "udf #%u", word);
	else if (!disassemble(decoder, insn))
		snprintf(insn->text, sizeof(insn->text), ".inst 0x%08x", word);
	aarch64_classify(insn);
	return true;
}

static struct decoder *aarch64_open(struct error *err)
{
	return decoder_open(CS_ARCH_ARM64, CS_MODE_ARM, "arm64", err);
}

/* adrp gives a page, and GCC reaches the variables of a file from an anchor up to a page before them. */
static bool aarch64_may_address(u64 at, u32 word, u64 start, u64 end)
{
	struct insn insn;

	if (at % A64_INSN_SIZE || (word & 0x1f000000) != 0x10000000)
		return false;
	insn = (struct insn){ .address = at };
	memcpy(insn.bytes, &word, sizeof(word));
	aarch64_classify(&insn);
	return insn.operands[1].value - (start - 8 * KiB) < end - start + 9 * KiB;
}

const struct decoder_ops aarch64_decoder = {
	.max_size = A64_INSN_SIZE,
	.call_sizes = { A64_INSN_SIZE },
	.open = aarch64_open,
	.close = decoder_close,
	.decode = aarch64_decode,
	.may_address = aarch64_may_address,
};
