/* The instructions of one method. */
#include "formats/pe/il.h"

#define HEADER_FORM	 0x03
#define HEADER_TINY	 0x02
#define HEADER_SECTIONS	 0x08
#define SECTION_HANDLERS 0x01
#define SECTION_FAT	 0x40
#define CLAUSE_FILTER	 0x01
#define CLAUSE_NO_VALUE	 0x06 /* finally or fault */

#define MAX_BODY_BYTES MiB

#define IL_LDARG_0  0x02
#define IL_LDC_0    0x16
#define IL_LDC_8    0x1e
#define IL_LDC_BYTE 0x1f
#define IL_LDC_WORD 0x20
#define IL_PREFIX   0xfe
#define IL_NEWOBJ   0x73
/* The opcodes that follow the prefix. */
#define LONG(opcode) (0x100 + (opcode))

/* What is to be done with an instruction's operand. */
enum form {
	INVALID,
	IGNORED, /* the instruction needs no operation */
	PLAIN,
	ARGUMENT, /* its number is the operand, or else in the opcode */
	LOCAL,
	TARGET,
	SWITCH,
	FIELD,
	STATIC_FIELD,
	METHOD,
	INDIRECT,
	FUNCTION,
	RETURN,
};

/* clang-format off */
static const struct instruction {
	u8 form, operand_size;
	u8 kind, pops, pushes;
} instructions[LONG(0x1f)] = {
	[0x00 ... 0x01] = { IGNORED },				/* nop, break */
	[0x02 ... 0x05] = { ARGUMENT, 0, OP_LOAD, 0, 1 },
	[0x06 ... 0x09] = { LOCAL, 0, OP_LOAD, 0, 1 },
	[0x0a ... 0x0d] = { LOCAL, 0, OP_STORE, 1, 0 },
	[0x0e] = { ARGUMENT, 1, OP_LOAD, 0, 1 },
	[0x0f] = { ARGUMENT, 1, OP_ADDRESS, 0, 1 },
	[0x10] = { ARGUMENT, 1, OP_STORE, 1, 0 },
	[0x11] = { LOCAL, 1, OP_LOAD, 0, 1 },
	[0x12] = { LOCAL, 1, OP_ADDRESS, 0, 1 },
	[0x13] = { LOCAL, 1, OP_STORE, 1, 0 },
	[0x14] = { PLAIN, 0, OP_NULL, 0, 1 },
	[0x15 ... 0x1e] = { PLAIN, 0, OP_OTHER, 0, 1 },		/* ldc */
	[0x1f] = { PLAIN, 1, OP_OTHER, 0, 1 },
	[0x20] = { PLAIN, 4, OP_OTHER, 0, 1 },
	[0x21] = { PLAIN, 8, OP_OTHER, 0, 1 },
	[0x22] = { PLAIN, 4, OP_OTHER, 0, 1 },
	[0x23] = { PLAIN, 8, OP_OTHER, 0, 1 },
	[0x25] = { PLAIN, 0, OP_DUP, 1, 1 },
	[0x26] = { PLAIN, 0, OP_OTHER, 1, 0 },			/* pop */
	[0x28] = { METHOD, 4, OP_CALL },
	[0x29] = { INDIRECT, 4, OP_OPAQUE },			/* calli */
	[0x2a] = { RETURN, 0, OP_RETURN },
	[0x2b] = { TARGET, 1, OP_JUMP },
	[0x2c] = { TARGET, 1, OP_BRANCH, 1 },
	[0x2d] = { TARGET, 1, OP_BRANCH_IF_SET, 1 },
	[0x2e ... 0x37] = { TARGET, 1, OP_BRANCH, 2 },
	[0x38] = { TARGET, 4, OP_JUMP },
	[0x39] = { TARGET, 4, OP_BRANCH, 1 },
	[0x3a] = { TARGET, 4, OP_BRANCH_IF_SET, 1 },
	[0x3b ... 0x44] = { TARGET, 4, OP_BRANCH, 2 },
	[0x45] = { SWITCH, 4, OP_OTHER, 1 },
	[0x46 ... 0x50] = { IGNORED },				/* ldind */
	[0x51 ... 0x57] = { PLAIN, 0, OP_PUT_THROUGH, 2 },	/* stind */
	[0x58 ... 0x64] = { PLAIN, 0, OP_OTHER, 2, 1 },		/* add to shr.un */
	[0x65 ... 0x6e] = { IGNORED },				/* neg, not, conv */
	[0x6f] = { METHOD, 4, OP_CALL },			/* callvirt */
	[0x70] = { PLAIN, 4, OP_PUT_THROUGH, 2 },		/* cpobj */
	[0x71] = { IGNORED, 4 },				/* ldobj */
	[0x72] = { PLAIN, 4, OP_OTHER, 0, 1 },			/* ldstr */
	[IL_NEWOBJ] = { METHOD, 4, OP_CONSTRUCT },
	[0x74 ... 0x75] = { IGNORED, 4 },			/* castclass, isinst */
	[0x76] = { IGNORED },					/* conv.r.un */
	[0x79] = { IGNORED, 4 },				/* unbox */
	[0x7a] = { PLAIN, 0, OP_STOP, 1 },			/* throw */
	[0x7b ... 0x7c] = { FIELD, 4, OP_GET_FIELD, 1, 1 },
	[0x7d] = { FIELD, 4, OP_PUT_FIELD, 2 },
	[0x7e ... 0x7f] = { STATIC_FIELD, 4, OP_GET_FIELD, 0, 1 },
	[0x80] = { STATIC_FIELD, 4, OP_PUT_FIELD, 1 },
	[0x81] = { PLAIN, 4, OP_PUT_THROUGH, 2 },		/* stobj */
	[0x82 ... 0x8b] = { IGNORED },				/* conv.ovf */
	[0x8c] = { IGNORED, 4 },				/* box */
	[0x8d] = { PLAIN, 4, OP_NEW, 1, 1 },			/* newarr */
	[0x8e] = { PLAIN, 0, OP_OTHER, 1, 1 },			/* ldlen */
	[0x8f] = { PLAIN, 4, OP_GET_ELEMENT, 2, 1 },		/* ldelema */
	[0x90 ... 0x9a] = { PLAIN, 0, OP_GET_ELEMENT, 2, 1 },
	[0x9b ... 0xa2] = { PLAIN, 0, OP_PUT_ELEMENT, 3 },
	[0xa3] = { PLAIN, 4, OP_GET_ELEMENT, 2, 1 },
	[0xa4] = { PLAIN, 4, OP_PUT_ELEMENT, 3 },
	[0xa5] = { IGNORED, 4 },				/* unbox.any */
	[0xb3 ... 0xba] = { IGNORED },				/* conv.ovf */
	[0xc2] = { IGNORED, 4 },				/* refanyval */
	[0xc3] = { IGNORED },					/* ckfinite */
	[0xc6] = { IGNORED, 4 },				/* mkrefany */
	[0xd0] = { PLAIN, 4, OP_OTHER, 0, 1 },			/* ldtoken */
	[0xd1 ... 0xd5] = { IGNORED },				/* conv */
	[0xd6 ... 0xdb] = { PLAIN, 0, OP_OTHER, 2, 1 },		/* add.ovf to sub.ovf.un */
	[0xdc] = { PLAIN, 0, OP_STOP },				/* endfinally */
	[0xdd] = { TARGET, 4, OP_LEAVE },
	[0xde] = { TARGET, 1, OP_LEAVE },
	[0xdf] = { PLAIN, 0, OP_PUT_THROUGH, 2 },		/* stind.i */
	[0xe0] = { IGNORED },					/* conv.u */
	[LONG(0x00)] = { PLAIN, 0, OP_OTHER, 0, 1 },		/* arglist */
	[LONG(0x01) ... LONG(0x05)] = { PLAIN, 0, OP_OTHER, 2, 1 },	/* ceq to clt.un */
	[LONG(0x06)] = { FUNCTION, 4, OP_BIND, 0, 1 },		/* ldftn */
	[LONG(0x07)] = { FUNCTION, 4, OP_BIND, 1, 1 },		/* ldvirtftn */
	[LONG(0x09)] = { ARGUMENT, 2, OP_LOAD, 0, 1 },
	[LONG(0x0a)] = { ARGUMENT, 2, OP_ADDRESS, 0, 1 },
	[LONG(0x0b)] = { ARGUMENT, 2, OP_STORE, 1, 0 },
	[LONG(0x0c)] = { LOCAL, 2, OP_LOAD, 0, 1 },
	[LONG(0x0d)] = { LOCAL, 2, OP_ADDRESS, 0, 1 },
	[LONG(0x0e)] = { LOCAL, 2, OP_STORE, 1, 0 },
	[LONG(0x0f)] = { IGNORED },				/* localloc */
	[LONG(0x11)] = { PLAIN, 0, OP_STOP, 1 },		/* endfilter */
	[LONG(0x12)] = { IGNORED, 1 },				/* unaligned. */
	[LONG(0x13) ... LONG(0x14)] = { IGNORED },		/* volatile., tail. */
	[LONG(0x15)] = { PLAIN, 4, OP_PUT_THROUGH, 1 },		/* initobj */
	[LONG(0x16)] = { IGNORED, 4 },				/* constrained. */
	[LONG(0x17) ... LONG(0x18)] = { PLAIN, 0, OP_OPAQUE, 3 },	/* cpblk, initblk */
	[LONG(0x19)] = { IGNORED, 1 },				/* no. */
	[LONG(0x1a)] = { PLAIN, 0, OP_STOP },			/* rethrow */
	[LONG(0x1c)] = { PLAIN, 4, OP_OTHER, 0, 1 },		/* sizeof */
	[LONG(0x1d) ... LONG(0x1e)] = { IGNORED },		/* refanytype, readonly. */
};
/* clang-format on */

struct decoding {
	struct il_assembly *assembly;
	const struct il_member *method;
	struct cursor code;
};

static void add_op(const struct decoding *d, struct op op)
{
	listing_add_op(d->assembly->listing, op);
}

static u32 read_operand(struct cursor *code, u32 size)
{
	const u8 *bytes = cursor_take(code, size);

	if (!bytes || !size)
		return 0;
	return size == 1 ? *bytes : size == 2 ? load16(bytes) : load32(bytes);
}

static void add_switch(struct decoding *d, struct op op, u32 count)
{
	struct cursor targets = cursor_sub(&d->code, (u64)count * sizeof(u32));

	add_op(d, op);
	while (cursor_left(&targets))
		add_op(d, (struct op){ OP_BRANCH, .operand = d->code.pos + cursor_u32(&targets),
				       .offset = op.offset });
}

/* With the `newobj` that follows, a function and an object become a delegate. */
static void bind_function(struct decoding *d, struct op *op)
{
	struct op drop = { OP_OTHER, op->pops, .offset = op->offset };
	const struct listing *listing = d->assembly->listing;

	op->pops = 0;
	if (cursor_left(&d->code) && d->code.data[d->code.pos] == IL_NEWOBJ) {
		cursor_take(&d->code, 1 + sizeof(u32));
		if (listing->ops.len && vec_last(&listing->ops).kind == OP_NULL)
			drop.pops++;
		else
			op->pops = 1;
	}
	if (drop.pops)
		add_op(d, drop);
}

static void name_member(struct decoding *d, enum form form, u32 token, struct op *op)
{
	struct il_member member =
		form == INDIRECT ? il_signature(d->assembly, token) : il_member(d->assembly, token);

	d->code.failed |= !member.known;
	op->operand = member.member;
	op->is_static = form == STATIC_FIELD || member.is_static;
	if (form == FUNCTION) {
		bind_function(d, op);
	} else if (form == METHOD || form == INDIRECT) {
		op->pops = member.nr_inputs + (form == INDIRECT) - (op->kind == OP_CONSTRUCT);
		op->pushes = member.returns || op->kind == OP_CONSTRUCT;
	}
}

static void decode_instruction(struct decoding *d)
{
	u32 offset = d->code.pos, opcode = read_operand(&d->code, 1), operand;
	const struct instruction *in;
	struct op op;

	if (opcode == IL_PREFIX)
		opcode = LONG(read_operand(&d->code, 1));
	d->code.failed |= opcode >= ARRAY_SIZE(instructions) || !instructions[opcode].form;
	if (d->code.failed)
		return;
	in = &instructions[opcode];
	op = (struct op){ in->kind, in->pops, in->pushes, .offset = offset };
	operand = read_operand(&d->code, in->operand_size);
	switch (in->form) {
	case IGNORED:
		return;
	case PLAIN:
		break;
	case ARGUMENT:
	case LOCAL:
		op.operand = (in->operand_size ? operand : (opcode - 2) % 4) +
			     (in->form == LOCAL ? d->method->nr_inputs : 0);
		break;
	case TARGET:
		op.operand = d->code.pos + (in->operand_size == 1 ? (u32)(s8)operand : operand);
		break;
	case SWITCH:
		add_switch(d, op, operand);
		return;
	case RETURN:
		op.pops = d->method->returns;
		break;
	default:
		name_member(d, in->form, operand, &op);
	}
	add_op(d, op);
}

static void add_clause(struct decoding *d, struct cursor *clauses, bool fat)
{
	u32 offset_size = fat ? 4 : 2, length_size = fat ? 4 : 1;
	u32 flags = read_operand(clauses, offset_size), filter;
	struct op op = { OP_HANDLER, .pushes = !(flags & CLAUSE_NO_VALUE) };

	cursor_take(clauses, offset_size + length_size); /* what it protects */
	op.operand = read_operand(clauses, offset_size);
	cursor_take(clauses, length_size);
	filter = cursor_u32(clauses);
	add_op(d, op);
	op.operand = filter;
	if (flags & CLAUSE_FILTER)
		add_op(d, op);
}

static bool add_handlers(struct decoding *d, u32 rva)
{
	struct cursor section = d->assembly->view(d->assembly, rva, sizeof(u32));
	u32 header = cursor_u32(&section);
	bool fat = header & SECTION_FAT;
	u32 size = fat ? header >> 8 : (u8)(header >> 8);

	if (!(header & SECTION_HANDLERS) || size > MAX_BODY_BYTES)
		return false;
	section = d->assembly->view(d->assembly, rva, size);
	for (cursor_u32(&section); cursor_left(&section);)
		add_clause(d, &section, fat);
	return !section.failed && section.len == size;
}

bool il_body_range(struct cursor header, u32 rva, struct pe_range *code)
{
	u32 flags = cursor_u8(&header);

	*code = (struct pe_range){ rva + 1, flags >> 2 };
	if ((flags & HEADER_FORM) == HEADER_TINY)
		return true;
	cursor_seek(&header, sizeof(u32));
	*code = (struct pe_range){ rva + IL_MAX_HEADER, cursor_u32(&header) };
	return !header.failed && code->size <= MAX_BODY_BYTES;
}

bool il_decode_body(struct il_assembly *assembly, u32 rva, const struct il_member *method)
{
	struct cursor header = assembly->view(assembly, rva, IL_MAX_HEADER);
	struct decoding d = { assembly, method };
	struct pe_range code;
	u32 flags;

	if (!il_body_range(header, rva, &code))
		return false;
	flags = cursor_u8(&header);
	if ((flags & HEADER_FORM) != HEADER_TINY && (flags & HEADER_SECTIONS) &&
	    !add_handlers(&d, ALIGN(code.rva + code.size, 4)))
		return false;
	d.code = assembly->view(assembly, code.rva, code.size);
	if (d.code.len != code.size || !listing_spend(assembly->listing, code.size))
		return false;
	while (cursor_left(&d.code) && !d.code.failed)
		decode_instruction(&d);
	return !d.code.failed;
}

/* The number that the next instruction loads, or a negative one if it is no such instruction. */
static s32 take_constant(struct cursor *code)
{
	u8 opcode = cursor_u8(code);

	if (opcode >= IL_LDC_0 && opcode <= IL_LDC_8)
		return opcode - IL_LDC_0;
	if (opcode == IL_LDC_BYTE)
		return (s8)cursor_u8(code);
	return opcode == IL_LDC_WORD ? (s32)cursor_u32(code) : -1;
}

/* C# sets the state in its field and in local 0 at once: ldarg.0, ldc, dup, stloc.0, stfld. */
s64 il_next_await(struct cursor *code)
{
	while (cursor_left(code)) {
		struct cursor rest;
		s32 state;

		if (cursor_u8(code) != IL_LDARG_0)
			continue;
		rest = *code;
		state = take_constant(&rest);
		if (state >= 0 && cursor_starts_with(rest, "\x25\x0a\x7d"))
			return state;
	}
	return -1;
}
