#include "formats/bytecode/bytecode.h"

#define BYTECODE_IINC 132
#define BYTECODE_WIDE 196
#define FIRST_LOAD_N  26 /* iload_0 */
#define FIRST_STORE_N 59

/* What is to be done with an instruction's operand. */
enum form {
	INVALID,
	IGNORED, /* the instruction needs no operation */
	PLAIN,
	LOCAL, /* its number is the operand, or else in the opcode */
	TARGET,
	SWITCH,
	CONSTANT,
};

/* clang-format off */
#define OTHER(pops, pushes) { PLAIN, 0, OP_OTHER, pops, pushes }
/* For int, long, float and double in turn. */
#define ARITHMETIC(first) \
	[first] = OTHER(2, 1), OTHER(4, 2), OTHER(2, 1), OTHER(4, 2)
#define LOAD(size, slots)  { LOCAL, size, OP_LOAD, 0, slots }
#define STORE(size, slots) { LOCAL, size, OP_STORE, slots, 0 }
#define GET(slots)	   { PLAIN, 0, OP_GET_ELEMENT, 2, slots }
#define PUT(slots)	   { PLAIN, 0, OP_PUT_ELEMENT, 2 + (slots) }

/* The subroutines of old class files, `jsr` and `ret`, are not read. */
static const struct instruction {
	u8 form, operand_size;
	u8 kind, pops, pushes;
} instructions[NR_BYTECODES] = {
	[0] = { IGNORED },					/* nop */
	[1] = { PLAIN, 0, OP_NULL, 0, 1 },
	[2 ... 8] = OTHER(0, 1), [9 ... 10] = OTHER(0, 2),	/* constants */
	[11 ... 13] = OTHER(0, 1), [14 ... 15] = OTHER(0, 2),
	[16] = { PLAIN, 1, OP_OTHER, 0, 1 },			/* bipush */
	[17] = { PLAIN, 2, OP_OTHER, 0, 1 },			/* sipush */
	[18] = { PLAIN, 1, OP_OTHER, 0, 1 },			/* ldc */
	[19] = { PLAIN, 2, OP_OTHER, 0, 1 },
	[20] = { PLAIN, 2, OP_OTHER, 0, 2 },
	[21] = LOAD(1, 1), LOAD(1, 2), LOAD(1, 1), LOAD(1, 2), LOAD(1, 1),
	[26 ... 29] = LOAD(0, 1), [30 ... 33] = LOAD(0, 2), [34 ... 37] = LOAD(0, 1),
	[38 ... 41] = LOAD(0, 2), [42 ... 45] = LOAD(0, 1),
	[46] = GET(1), GET(2), GET(1), GET(2), [50 ... 53] = GET(1),
	[54] = STORE(1, 1), STORE(1, 2), STORE(1, 1), STORE(1, 2), STORE(1, 1),
	[59 ... 62] = STORE(0, 1), [63 ... 66] = STORE(0, 2), [67 ... 70] = STORE(0, 1),
	[71 ... 74] = STORE(0, 2), [75 ... 78] = STORE(0, 1),
	[79] = PUT(1), PUT(2), PUT(1), PUT(2), [83 ... 86] = PUT(1),
	[87] = OTHER(1, 0), OTHER(2, 0),			/* pop, pop2 */
	[89] = { PLAIN, 0, OP_DUP, 1, 1 }, { PLAIN, 0, OP_DUP, 2, 1 }, { PLAIN, 0, OP_DUP, 3, 1 },
	[92] = { PLAIN, 0, OP_DUP, 2, 2 }, { PLAIN, 0, OP_DUP, 3, 2 }, { PLAIN, 0, OP_DUP, 4, 2 },
	[95] = { PLAIN, 0, OP_SWAP, 2 },
	ARITHMETIC(96), ARITHMETIC(100), ARITHMETIC(104), ARITHMETIC(108), ARITHMETIC(112),
	[116 ... 119] = { IGNORED },				/* neg */
	[120 ... 125] = OTHER(1, 0),				/* shifts */
	[126] = OTHER(2, 1), OTHER(4, 2), OTHER(2, 1), OTHER(4, 2), OTHER(2, 1), OTHER(4, 2),
	[BYTECODE_IINC] = { IGNORED, 2 },
	[133] = OTHER(1, 2), OTHER(1, 1), OTHER(1, 2),		/* from int */
	[136] = OTHER(2, 1), OTHER(2, 1), OTHER(2, 2),		/* from long */
	[139] = OTHER(1, 1), OTHER(1, 2), OTHER(1, 2),		/* from float */
	[142] = OTHER(2, 1), OTHER(2, 2), OTHER(2, 1),		/* from double */
	[145 ... 147] = { IGNORED },				/* i2b, i2c, i2s */
	[148] = OTHER(4, 1), [149 ... 150] = OTHER(2, 1), [151 ... 152] = OTHER(4, 1),
	[153 ... 158] = { TARGET, 2, OP_BRANCH, 1 },
	[159 ... 166] = { TARGET, 2, OP_BRANCH, 2 },
	[167] = { TARGET, 2, OP_JUMP },
	[170 ... BYTECODE_LOOKUPSWITCH] = { SWITCH, 0, OP_OTHER, 1 },
	[172 ... 175] = { PLAIN, 0, OP_STOP },			/* returns of numbers */
	[176] = { PLAIN, 0, OP_RETURN, 1 },
	[BYTECODE_RETURN] = { PLAIN, 0, OP_STOP },
	[BYTECODE_GETSTATIC] = { CONSTANT, 2, OP_GET_FIELD, 0 },
	[BYTECODE_PUTSTATIC] = { CONSTANT, 2, OP_PUT_FIELD, 0 },
	[BYTECODE_GETFIELD] = { CONSTANT, 2, OP_GET_FIELD, 1 },
	[BYTECODE_PUTFIELD] = { CONSTANT, 2, OP_PUT_FIELD, 1 },
	[BYTECODE_INVOKEVIRTUAL ... BYTECODE_INVOKESPECIAL] = { CONSTANT, 2, OP_CALL, 1 },
	[BYTECODE_INVOKESTATIC] = { CONSTANT, 2, OP_CALL, 0 },
	[BYTECODE_INVOKEINTERFACE] = { CONSTANT, 4, OP_CALL, 1 },
	[BYTECODE_INVOKEDYNAMIC] = { CONSTANT, 4, OP_BIND, 0 },
	[BYTECODE_NEW] = { CONSTANT, 2, OP_NEW, 0, 1 },
	[188] = { PLAIN, 1, OP_NEW, 1, 1 },			/* newarray */
	[189] = { PLAIN, 2, OP_NEW, 1, 1 },
	[190] = OTHER(1, 1),					/* arraylength */
	[191] = { PLAIN, 0, OP_STOP, 1 },			/* athrow */
	[192] = { IGNORED, 2 },					/* checkcast */
	[193] = { PLAIN, 2, OP_OTHER, 1, 1 },			/* instanceof */
	[194 ... 195] = OTHER(1, 0),				/* monitors */
	[197] = { PLAIN, 3, OP_NEW, 0, 1 },			/* multianewarray */
	[198] = { TARGET, 2, OP_BRANCH, 1 },			/* ifnull */
	[199] = { TARGET, 2, OP_BRANCH_IF_SET, 1 },
	[200] = { TARGET, 4, OP_JUMP },
};
/* clang-format on */

/* Pass one type, and return its slots. */
static u32 skip_type(const char **text)
{
	char letter = **text;

	*text += strspn(*text, "[");
	*text += **text == 'L' ? strcspn(*text, ";") : 0;
	*text += !!**text;
	return letter == 'V' ? 0 : letter == 'J' || letter == 'D' ? 2 : 1;
}

bool descriptor_parse(struct descriptor *descriptor, const char *text)
{
	*descriptor = (struct descriptor){ *text == '(' ? 0 : A_FIELD };
	if (*text == '(') {
		for (text++; *text && *text != ')'; descriptor->nr_arguments++)
			descriptor->argument_slots += skip_type(&text);
		text += !!*text;
	}
	if (!*text)
		return false;
	descriptor->result_slots = skip_type(&text);
	return descriptor->argument_slots < UINT8_MAX;
}

/* Big-endian. */
static u32 read_number(struct cursor *code, u32 size)
{
	u32 value = 0;

	while (size--)
		value = value << 8 | cursor_u8(code);
	return value;
}

static void add_switch(struct bytecode_reader *reader, struct cursor *code, struct op op,
		       bool has_keys)
{
	struct op branch = { OP_BRANCH, .offset = op.offset };
	u32 otherwise, count;

	cursor_take(code, -code->pos % 4);
	otherwise = read_number(code, 4);
	count = read_number(code, 4);
	if (!has_keys)
		count = read_number(code, 4) - count + 1;
	listing_add_op(reader->listing, op);
	for (; count && !code->failed; count--) {
		cursor_take(code, has_keys ? 4 : 0);
		branch.operand = op.offset + read_number(code, 4);
		listing_add_op(reader->listing, branch);
	}
	branch.kind = OP_JUMP;
	branch.operand = op.offset + otherwise;
	listing_add_op(reader->listing, branch);
}

static bool name_constant(struct bytecode_reader *reader, u8 opcode, struct cursor operand,
			  struct op *op)
{
	struct constant constant = {};
	const struct descriptor *descriptor = &constant.descriptor;

	if (operand.failed || !reader->look_up(reader, opcode, operand, &constant))
		return false;
	op->operand = constant.index;
	if (op->kind == OP_NEW)
		return true;
	op->is_static = !op->pops;
	if (op->kind == OP_BIND) {
		op->kind = constant.kind;
		op->is_static = constant.is_static;
	}
	op->pops +=
		op->kind == OP_PUT_FIELD ? descriptor->result_slots : descriptor->argument_slots;
	op->pushes = op->kind == OP_PUT_FIELD ? 0 : descriptor->result_slots;
	return true;
}

static u32 local_of(u8 opcode, struct cursor *operand)
{
	if (operand->len)
		return read_number(operand, operand->len);
	return (opcode - (opcode >= FIRST_STORE_N ? FIRST_STORE_N : FIRST_LOAD_N)) % 4;
}

static u8 read_opcode(const struct bytecode_reader *reader, struct cursor *code)
{
	u8 opcode = cursor_u8(code);

	return opcode >= NR_BYTECODES && reader->originals && reader->originals[opcode]
		       ? reader->originals[opcode]
		       : opcode;
}

static bool decode_instruction(struct bytecode_reader *reader, struct cursor *code)
{
	u32 offset = code->pos;
	u8 opcode = read_opcode(reader, code);
	bool wide = opcode == BYTECODE_WIDE;
	const struct instruction *in;
	struct cursor operand;
	struct op op;

	if (wide)
		opcode = read_opcode(reader, code);
	if (opcode >= NR_BYTECODES || !instructions[opcode].form)
		return false;
	in = &instructions[opcode];
	op = (struct op){ in->kind, in->pops, in->pushes, .offset = offset };
	operand = cursor_sub(code, (u64)in->operand_size << wide);
	switch (in->form) {
	case IGNORED:
		return true;
	case LOCAL:
		op.operand = local_of(opcode, &operand);
		break;
	case TARGET:
		op.operand = read_number(&operand, in->operand_size);
		op.operand = offset + (in->operand_size == 2 ? (u32)(s16)op.operand : op.operand);
		break;
	case SWITCH:
		add_switch(reader, code, op, opcode == BYTECODE_LOOKUPSWITCH);
		return true;
	case CONSTANT:
		if (!name_constant(reader, opcode, operand, &op))
			return false;
		break;
	default:
		/* The last byte of multianewarray counts its dimensions. */
		if (op.kind == OP_NEW && !op.pops)
			op.pops = (u8)read_number(&operand, in->operand_size);
	}
	listing_add_op(reader->listing, op);
	return true;
}

bool bytecode_decode(struct bytecode_reader *reader, struct cursor code)
{
	if (!listing_spend(reader->listing, code.len))
		return false;
	while (cursor_left(&code))
		if (!decode_instruction(reader, &code))
			return false;
	return !code.failed;
}
