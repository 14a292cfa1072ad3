#include "plugins/runtimes/coreclr/processor/xdata.h"

#include "inspector/arch/aarch64.h"

/* A header and an epilog's scope both begin with a number of instructions. */
#define LENGTH_MASK	    0x3ffffu
#define HEADER_VERSION	    0xc0000u
#define HEADER_ONE_EPILOG   0x200000u /* it ends the function, and has no scope */
#define HEADER_EPILOG_SHIFT 22
#define HEADER_WORDS_SHIFT  27
#define SCOPE_CODE_SHIFT    22

#define MAX_PAIRS 16

struct header {
	u32 length; /* in instructions */
	u32 nr_scopes, codes_size;
	bool one_epilog;
	u32 epilog_codes; /* then: where its codes begin */
};

enum op {
	OP_ALLOC,
	OP_SAVE,      /* at sp + bytes */
	OP_PUSH,      /* at sp, which it has first lowered by so many bytes */
	OP_SAVE_LR,   /* one register, and lr after it */
	OP_SAVE_NEXT, /* the pair after the one that the next code saves */
	OP_SET_FP,    /* to sp + bytes */
	OP_NOP,
	OP_END,
	OP_END_OWN, /* the prolog of the function that this is a fragment of follows */
};

/* A code's bytes form a big-endian number. Its low bits are an amount, and a register lies above. */
static const struct form {
	u8 first, last; /* the range of its first byte */
	u8 size;
	u8 op;
	u8 amount_bits, amount_bias, unit;
	u8 reg_bits, first_reg, nr_regs; /* vector registers are not followed, and count as none */
} forms[] = {
	/* clang-format off */
	{ 0x00, 0x1f, 1, OP_ALLOC,    5, 0, 16 },
	{ 0x20, 0x3f, 1, OP_PUSH,     5, 0, 8,	0, A64_X19, 2 },
	{ 0x40, 0x7f, 1, OP_SAVE,     6, 0, 8,	0, A64_FP, 2 },
	{ 0x80, 0xbf, 1, OP_PUSH,     6, 1, 8,	0, A64_FP, 2 },
	{ 0xc0, 0xc7, 2, OP_ALLOC,   11, 0, 16 },
	{ 0xc8, 0xcb, 2, OP_SAVE,     6, 0, 8,	4, A64_X19, 2 },
	{ 0xcc, 0xcf, 2, OP_PUSH,     6, 1, 8,	4, A64_X19, 2 },
	{ 0xd0, 0xd3, 2, OP_SAVE,     6, 0, 8,	4, A64_X19, 1 },
	{ 0xd4, 0xd5, 2, OP_PUSH,     5, 1, 8,	4, A64_X19, 1 },
	{ 0xd6, 0xd7, 2, OP_SAVE_LR,  6, 0, 8,	3, A64_X19, 1 },
	{ 0xd8, 0xd9, 2, OP_SAVE,     6, 0, 8 },
	{ 0xda, 0xdb, 2, OP_PUSH,     6, 1, 8 },
	{ 0xdc, 0xdd, 2, OP_SAVE,     6, 0, 8 },
	{ 0xde, 0xde, 2, OP_PUSH,     5, 1, 8 },
	{ 0xe0, 0xe0, 4, OP_ALLOC,   24, 0, 16 },
	{ 0xe1, 0xe1, 1, OP_SET_FP },
	{ 0xe2, 0xe2, 2, OP_SET_FP,   8, 0, 8 },
	{ 0xe3, 0xe3, 1, OP_NOP },
	{ 0xe4, 0xe4, 1, OP_END },
	{ 0xe5, 0xe5, 1, OP_END_OWN },
	{ 0xe6, 0xe6, 1, OP_SAVE_NEXT },
	{ 0xfc, 0xfc, 1, OP_NOP }, /* it signs lr, and a signature is always cleared */
	/* clang-format on */
};

struct code {
	enum op op;
	u32 bytes; /* a size or an offset */
	u32 reg, nr_regs;
};

static bool read_header(struct cursor *record, struct header *header)
{
	u32 word = cursor_u32(record);
	u32 epilogs = word >> HEADER_EPILOG_SHIFT & 0x1f, words = word >> HEADER_WORDS_SHIFT;

	if (!epilogs && !words) {
		epilogs = cursor_u16(record);
		words = (u8)cursor_u16(record);
	}
	*header = (struct header){ .length = word & LENGTH_MASK,
				   .nr_scopes = word & HEADER_ONE_EPILOG ? 0 : epilogs,
				   .codes_size = words * sizeof(u32),
				   .one_epilog = word & HEADER_ONE_EPILOG,
				   .epilog_codes = epilogs };
	return !record->failed && !(word & HEADER_VERSION);
}

u32 xdata_size(struct cursor head)
{
	size_t start = head.pos;
	struct header header;

	if (!read_header(&head, &header))
		return 0;
	return head.pos - start + header.nr_scopes * sizeof(u32) + header.codes_size;
}

u32 xdata_code_size(struct cursor head)
{
	struct header header;

	return read_header(&head, &header) ? header.length * A64_INSN_SIZE : 0;
}

/* An unknown code fails the cursor. */
static bool next_code(struct cursor *codes, struct code *code)
{
	const struct form *form = forms;
	u32 word = cursor_u8(codes), number;

	while (form < forms + ARRAY_SIZE(forms) - 1 && word > form->last)
		form++;
	codes->failed |= word < form->first || word > form->last;
	for (u32 i = 1; i < form->size; i++)
		word = word << 8 | cursor_u8(codes);
	number = (word >> form->amount_bits) % BIT(form->reg_bits);
	*code = (struct code){
		.op = form->op,
		.bytes = (word % BIT(form->amount_bits) + form->amount_bias) * form->unit,
		.reg = form->first_reg + (form->op == OP_SAVE_LR ? 2 * number : number),
		.nr_regs = form->nr_regs,
	};
	return !codes->failed;
}

/* Move past at most @max codes of a prolog or an epilog, and return how many there were. */
static u64 skip_codes(struct cursor *codes, u64 max)
{
	struct cursor ahead = *codes;
	struct code code;
	u64 count = 0;

	for (; count < max && next_code(&ahead, &code); count++) {
		if (code.op == OP_END || code.op == OP_END_OWN)
			break;
		*codes = ahead;
	}
	return count;
}

static u64 count_codes(struct cursor codes)
{
	return skip_codes(&codes, UINT64_MAX);
}

/* If instruction @index is in an epilog, move @codes to what is left of that. Its return has no code. */
static void seek_epilog(const struct header *header, struct cursor scopes, u64 index,
			struct cursor *codes)
{
	struct cursor epilog = *codes;
	u64 start = UINT64_MAX;

	if (header->one_epilog) {
		cursor_seek(&epilog, header->epilog_codes);
		start = header->length - count_codes(epilog) - 1;
	}
	/* The scopes are sorted, so only the last one that starts by @index can hold it. */
	while (cursor_left(&scopes)) {
		u32 scope = cursor_u32(&scopes);

		if ((scope & LENGTH_MASK) > index)
			break;
		start = scope & LENGTH_MASK;
		cursor_seek(&epilog, scope >> SCOPE_CODE_SHIFT);
	}
	if (index >= start && skip_codes(&epilog, index - start) == index - start)
		*codes = epilog;
}

static bool load_saved(struct target *target, struct regs *regs, u32 first, u32 count, u64 address)
{
	for (u32 i = 0; i < count; i++) {
		if (first + i > A64_LR ||
		    !regs_load(regs, target, first + i, address + i * sizeof(u64)))
			return false;
	}
	return true;
}

/* @nr_next more pairs were saved after the code's own. */
static bool undo(const struct code *code, u32 nr_next, struct target *target, struct regs *regs)
{
	u32 count = code->nr_regs ? code->nr_regs + 2 * nr_next : 0;
	u64 sp = regs->value[A64_SP];

	switch (code->op) {
	case OP_ALLOC:
	case OP_PUSH:
		regs_set(regs, A64_SP, sp + code->bytes, 0);
		return load_saved(target, regs, code->reg, count, sp);
	case OP_SAVE:
		return load_saved(target, regs, code->reg, count, sp + code->bytes);
	case OP_SAVE_LR:
		return load_saved(target, regs, code->reg, 1, sp + code->bytes) &&
		       load_saved(target, regs, A64_LR, 1, sp + code->bytes + sizeof(u64));
	case OP_SET_FP:
		regs_set(regs, A64_SP, regs->value[A64_FP] - code->bytes, 0);
		return regs_has(regs, A64_FP);
	default:
		return true;
	}
}

static bool undo_all(struct cursor codes, struct target *target, struct regs *regs)
{
	struct code code;

	for (u32 nr_next = 0; nr_next < MAX_PAIRS && next_code(&codes, &code);) {
		if (code.op == OP_END)
			return true;
		if (!undo(&code, nr_next, target, regs))
			return false;
		nr_next = code.op == OP_SAVE_NEXT ? nr_next + 1 : 0;
	}
	return false;
}

bool xdata_unwind(struct cursor record, u64 offset, bool interrupted, struct target *target,
		  struct regs *regs)
{
	u64 index = offset / A64_INSN_SIZE, prolog;
	struct cursor scopes, codes;
	struct header header;

	if (!read_header(&record, &header))
		return false;
	scopes = cursor_sub(&record, header.nr_scopes * sizeof(u32));
	codes = cursor_sub(&record, header.codes_size);
	if (record.failed)
		return false;
	prolog = count_codes(codes);
	if (index < prolog)
		skip_codes(&codes, prolog - index);
	else if (interrupted)
		seek_epilog(&header, scopes, index, &codes);
	if (!undo_all(codes, target, regs) || !regs_has(regs, A64_LR))
		return false;
	regs_set(regs, A64_PC, regs->value[A64_LR], regs->saved_at[A64_LR]);
	regs->known &= ~BIT(A64_LR);
	return true;
}
