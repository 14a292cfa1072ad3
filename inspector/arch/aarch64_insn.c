/*
 * What an A64 instruction does, from its bits. capstone gives only the text: version 4 knows neither
 * the atomics of Armv8.1 nor signed branches, and no version gives the size of an access.
 */
#include "inspector/arch/aarch64.h"
#include "inspector/arch/insn.h"
#include "inspector/base/cursor.h"

/* Register number 31 means sp in some fields, and the zero register in the others. */
#define SP_OR_ZERO 31

static u32 field(u32 word, u32 low, u32 width)
{
	return word >> low & (BIT(width) - 1);
}

static s64 signed_field(u32 word, u32 low, u32 width)
{
	return (s64)(field(word, low, width) ^ BIT(width - 1)) - (s64)BIT(width - 1);
}

static bool matches(u32 word, u32 mask, u32 pattern)
{
	return (word & mask) == pattern;
}

static struct operand immediate(u64 value)
{
	return (struct operand){ OPERAND_IMMEDIATE, NO_REG, NO_REG, .value = value };
}

static struct operand reg_or_sp(u32 number, u32 size)
{
	return (struct operand){ OPERAND_REG, number, NO_REG, .size = size };
}

static struct operand reg_or_zero(u32 number, u32 size)
{
	return number == SP_OR_ZERO ? immediate(0) : reg_or_sp(number, size);
}

static struct operand memory(u32 base, s64 offset)
{
	return (struct operand){ OPERAND_MEMORY, base, NO_REG, .value = offset };
}

static u64 written(u32 number)
{
	return number == SP_OR_ZERO ? 0 : BIT(number);
}

static void set(struct insn *insn, enum insn_kind kind, struct operand to, struct operand from)
{
	insn->kind = kind;
	insn->operands[0] = to;
	insn->operands[1] = from;
}

static void set_branch(struct insn *insn, enum insn_kind kind, s64 instructions)
{
	insn->kind = kind;
	insn->operands[0] = immediate(insn->address + instructions * A64_INSN_SIZE);
}

static void classify_control(struct insn *insn, u32 word)
{
	static const enum insn_kind through_register[] = { INSN_JUMP, INSN_CALL, INSN_RETURN,
							   INSN_OTHER };

	if (matches(word, 0x7c000000, 0x14000000)) {
		set_branch(insn, word >> 31 ? INSN_CALL : INSN_JUMP, signed_field(word, 0, 26));
	} else if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000)) {
		set_branch(insn, INSN_BRANCH, signed_field(word, 5, 19)); /* b.cond, cbz */
	} else if (matches(word, 0x7e000000, 0x36000000)) {
		set_branch(insn, INSN_BRANCH, signed_field(word, 5, 14)); /* tbz */
	} else if (matches(word, 0xfe9f0000, 0xd61f0000)) {
		insn->kind = through_register[field(word, 21, 2)];
		insn->operands[0] = reg_or_zero(field(word, 5, 5), sizeof(u64));
	} else if (matches(word, 0xfffff01f, 0xd503201f)) {
		insn->kind = INSN_NOP; /* a hint, such as bti or paciasp */
	} else if (matches(word, 0xffe00000, 0xd5200000)) {
		insn->writes = written(field(word, 0, 5)); /* mrs */
	} else if (matches(word, 0xffe0001f, 0xd4000001)) {
		insn->writes = BIT(A64_X0); /* svc */
	}
	if (insn->kind == INSN_CALL)
		insn->writes = BIT(A64_LR);
}

static void classify_with_immediate(struct insn *insn, u32 word)
{
	u32 to = field(word, 0, 5), size = word >> 31 ? sizeof(u64) : sizeof(u32);

	insn->writes = written(to);
	if (matches(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
		u64 offset = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
		u64 address = word >> 31 ? ALIGN_DOWN(insn->address, 4 * KiB) + offset * 4 * KiB
					 : insn->address + offset;

		set(insn, word >> 31 ? INSN_PAGE : INSN_LEA, reg_or_zero(to, sizeof(u64)),
		    memory(NO_REG, address));
	} else if (matches(word, 0x3f800000, 0x11000000)) { /* add, sub */
		s64 amount = field(word, 10, 12) << 12 * field(word, 22, 1);

		insn->writes = BIT(to);
		if (size == sizeof(u64))
			set(insn, INSN_LEA, reg_or_sp(to, size),
			    memory(field(word, 5, 5), field(word, 30, 1) ? -amount : amount));
	} else if (matches(word, 0x7f800000, 0x52800000)) { /* movz */
		set(insn, INSN_MOVE, reg_or_zero(to, size),
		    immediate((u64)field(word, 5, 16) << 16 * field(word, 21, 2)));
	} else if (matches(word, 0xff800000, 0xf2800000)) { /* movk */
		u32 shift = 16 * field(word, 21, 2);

		set(insn, INSN_INSERT, reg_or_zero(to, size),
		    immediate((u64)field(word, 5, 16) << shift));
		insn->operands[2] = immediate((u64)UINT16_MAX << shift);
	} else if (matches(word, 0x1f800000, 0x12000000) && field(word, 29, 2) != 3) {
		insn->writes = BIT(to); /* and, orr and eor may write sp */
	}
}

/* @option is the field that extends an index, and bit 0 of it is set for one of 64 bits. */
static struct operand indexed(u32 word, u32 option, u32 shift)
{
	struct operand operand = memory(field(word, 5, 5), 0);

	if (field(word, 16, 5) == SP_OR_ZERO)
		return operand;
	operand.index = field(word, 16, 5);
	operand.scale = BIT(shift);
	operand.index_width = option & 1 ? INDEX_64 : option & 4 ? INDEX_SIGNED_32 : INDEX_32;
	return operand;
}

static void classify_with_registers(struct insn *insn, u32 word)
{
	u32 to = field(word, 0, 5), size = word >> 31 ? sizeof(u64) : sizeof(u32);

	insn->writes = written(to);
	if (matches(word, 0x7fe0ffe0, 0x2a0003e0)) { /* mov */
		set(insn, INSN_MOVE, reg_or_zero(to, size), reg_or_zero(field(word, 16, 5), size));
	} else if (matches(word, 0xffe0e000, 0x8b000000) && field(word, 5, 5) != SP_OR_ZERO) {
		set(insn, INSN_LEA, reg_or_zero(to, size), indexed(word, 1, field(word, 10, 3)));
	} else if (matches(word, 0xffe04000, 0x8b204000)) { /* add, extending a word */
		insn->writes = BIT(to);
		set(insn, INSN_LEA, reg_or_sp(to, size),
		    indexed(word, field(word, 13, 3), field(word, 10, 3)));
	} else if (matches(word, 0x3fe00000, 0x0b200000)) {
		insn->writes = BIT(to);
	} else if (matches(word, 0x1fe00000, 0x1a400000)) {
		insn->writes = 0; /* ccmp */
	}
}

/* A load or a store of @size bytes. One of a single register is a move. */
static void set_access(struct insn *insn, u32 word, bool loads, struct operand where, u32 size)
{
	bool vector = field(word, 26, 1);
	struct operand data =
		vector ? reg_or_sp(NO_REG, size) : reg_or_zero(field(word, 0, 5), size);

	where.size = size;
	where.access = loads ? ACCESS_READ : ACCESS_WRITE;
	if (loads && !vector)
		insn->writes |= written(field(word, 0, 5));
	set(insn, INSN_MOVE, loads ? data : where, loads ? where : data);
}

static void classify_pair(struct insn *insn, u32 word)
{
	bool vector = field(word, 26, 1), loads = field(word, 22, 1);
	u32 size = 4u << (vector ? field(word, 30, 2) : word >> 31), base = field(word, 5, 5);
	u32 mode = field(word, 23, 2); /* 1: add to the base afterwards; 3: beforehand */

	set_access(insn, word, loads,
		   memory(base, mode == 1 ? 0 : signed_field(word, 15, 7) * size), 2 * size);
	insn->kind = INSN_MOVE_PAIR;
	insn->operands[2] =
		vector ? reg_or_sp(NO_REG, size) : reg_or_zero(field(word, 10, 5), size);
	insn->operands[!loads].size = size;
	insn->writes |=
		(loads && !vector ? written(field(word, 10, 5)) : 0) | (mode & 1) * BIT(base);
}

/* ldar, stlr, ldxr, stxr and cas, with their pairs. */
static void classify_ordered(struct insn *insn, u32 word)
{
	bool plain = field(word, 23, 1), second = field(word, 21, 1), loads = field(word, 22, 1);
	bool swaps = second && (plain || !(word >> 31));
	u32 size = second && !plain ? 8u << field(word, 30, 1) : 1u << field(word, 30, 2);
	u32 status = field(word, 16, 5);

	set_access(insn, word, loads && !swaps, memory(field(word, 5, 5), 0), size);
	if (second)
		insn->kind = INSN_OTHER;
	if (swaps && !plain)
		insn->writes |= written(status) | written(status | 1);
	else if (swaps || (!plain && !loads))
		insn->writes |= written(status);
	else if (second)
		insn->writes |= written(field(word, 10, 5));
}

static void classify_single(struct insn *insn, u32 word)
{
	bool vector = field(word, 26, 1);
	u32 opcode = field(word, 22, 2), base = field(word, 5, 5), mode = field(word, 10, 2);
	u32 shift = vector && opcode & 2 ? 4 : field(word, 30, 2);
	bool loads = vector ? opcode & 1 : opcode;
	struct operand where;

	if (field(word, 24, 1)) {
		where = memory(base, field(word, 10, 12) << shift);
	} else if (!field(word, 21, 1)) {
		where = memory(base, mode == 1 ? 0 : signed_field(word, 12, 9));
		insn->writes = (mode & 1) * BIT(base);
	} else if (mode == 2) {
		where = indexed(word, field(word, 13, 3), field(word, 12, 1) * shift);
	} else if (mode == 0) { /* ldapr, or an atomic such as ldadd */
		loads = field(word, 12, 4) == 0xc;
		set_access(insn, word, loads, memory(base, 0), 1u << shift);
		insn->kind = loads ? INSN_MOVE : INSN_OTHER;
		insn->writes = written(field(word, 0, 5));
		return;
	} else {
		insn->writes = written(field(word, 0, 5)) | BIT(base); /* ldraa */
		return;
	}
	if (vector || shift != 3 || opcode != 2) /* else a prefetch */
		set_access(insn, word, loads, where, 1u << shift);
}

static void classify_access(struct insn *insn, u32 word)
{
	u32 base = field(word, 5, 5);

	if (matches(word, 0x38000000, 0x38000000)) {
		classify_single(insn, word);
	} else if (matches(word, 0x38000000, 0x28000000)) {
		classify_pair(insn, word);
	} else if (matches(word, 0x3f000000, 0x08000000)) {
		classify_ordered(insn, word);
	} else if (matches(word, 0x3b000000,
			   0x18000000)) { /* from a literal, or a prefetch of one */
		if (word >> 24 != 0xd8)
			set_access(insn, word, true,
				   memory(NO_REG, insn->address + signed_field(word, 5, 19) * 4),
				   word >> 24 == 0x98 ? 4 : 4u << field(word, 30, 2));
	} else if (matches(word, 0xbe000000, 0x0c000000)) { /* ld1 to st4, of up to 64 bytes */
		set_access(insn, word, field(word, 22, 1), memory(base, 0), 64);
		insn->writes = field(word, 23, 1) * BIT(base);
	} else {
		insn->writes = written(field(word, 0, 5)) | written(field(word, 16, 5)) | BIT(base);
	}
}

void aarch64_classify(struct insn *insn)
{
	u32 word = load32(insn->bytes);

	if (matches(word, 0x1c000000, 0x14000000))
		classify_control(insn, word);
	else if (matches(word, 0x1c000000, 0x10000000))
		classify_with_immediate(insn, word);
	else if (matches(word, 0x0e000000, 0x0a000000))
		classify_with_registers(insn, word);
	else if (matches(word, 0x0a000000, 0x08000000))
		classify_access(insn, word);
	else /* A vector instruction may move a result to a general register. */
		insn->writes = written(field(word, 0, 5));
}
