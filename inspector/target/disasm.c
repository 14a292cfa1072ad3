#include "inspector/target/disasm.h"

static void close_decoder(void *data)
{
	struct target *target = data;

	target->arch->decoder->close(target->decoder);
}

/* NULL, after a warning, if it cannot be opened. */
static struct decoder *decoder_get(struct target *target)
{
	struct error err;

	if (target->decoder || target->decoder_failed)
		return target->decoder;
	target->decoder = target->arch->decoder->open(&err);
	target->decoder_failed = !target->decoder;
	if (target->decoder)
		target_on_destroy(target, close_decoder, target);
	else
		target_warn(target, "%s", err.text);
	return target->decoder;
}

int insn_decode(struct target *target, u64 address, struct insn *insn)
{
	const struct decoder_ops *ops = target->arch->decoder;
	struct decoder *decoder = decoder_get(target);

	*insn = (struct insn){ .address = address, .size = ops->max_size };
	while (insn->size && !target_read(target, address, insn->bytes, insn->size))
		insn->size--;
	if (decoder && ops->decode(decoder, insn))
		return 0;
	return insn->size < ops->max_size ? -EFAULT : -EILSEQ;
}

static void note_writes(const struct arch *arch, struct built_addresses *built,
			const struct insn *insn)
{
	const struct operand *from = &insn->operands[1];
	u64 lost = insn->kind == INSN_CALL ? ~arch->callee_saved : insn->writes;
	bool leaves = insn->kind == INSN_RETURN || insn->kind == INSN_JUMP;

	built->known &= ~lost;
	built->constant &= leaves ? 0 : ~lost;
	built->loaded &= leaves ? 0 : ~lost;
	if (from->kind != OPERAND_MEMORY || from->reg != arch->sp || insn->kind == INSN_LEA)
		built->before_epilog &= ~lost;
	/* The next instruction is reached from elsewhere, so keep only callee-saved registers. */
	if (leaves)
		built->known = built->before_epilog &= arch->callee_saved;
}

/* Compiled code builds an address 16 bits at a time. With the last of them, the operand is all of it. */
static bool insert_bits(struct built_addresses *built, struct insn *insn)
{
	u32 reg = insn->operands[0].reg;
	u64 value = (built->value[reg] & ~insn->operands[2].value) | insn->operands[1].value;

	built->value[reg] = value;
	built->known &= ~BIT(reg);
	built->before_epilog &= ~BIT(reg);
	if (value <= UINT32_MAX)
		return false;
	built->known |= BIT(reg);
	insn->operands[1].value = value;
	return true;
}

static void note_move(struct built_addresses *built, const struct insn *insn, bool resolved)
{
	const struct operand *to = &insn->operands[0], *from = &insn->operands[1];
	bool is_load = resolved && from->index == NO_REG;

	if (to->kind != OPERAND_REG || to->reg == NO_REG ||
	    (!is_load && from->kind != OPERAND_IMMEDIATE))
		return;
	built->value[to->reg] = from->value;
	*(is_load ? &built->loaded : &built->constant) |= BIT(to->reg);
}

static bool resolve_callee(const struct built_addresses *built, struct insn *insn)
{
	struct operand *to = &insn->operands[0];

	if ((insn->kind != INSN_CALL && insn->kind != INSN_JUMP) || to->kind != OPERAND_REG ||
	    !((built->known | built->loaded) & BIT(to->reg)))
		return false;
	*to = (struct operand){ built->loaded & BIT(to->reg) ? OPERAND_MEMORY : OPERAND_IMMEDIATE,
				NO_REG, NO_REG, .value = built->value[to->reg] };
	return true;
}

bool insn_resolve(const struct arch *arch, struct built_addresses *built, struct insn *insn)
{
	const struct operand *to = &insn->operands[0], *from = &insn->operands[1];
	bool resolved = resolve_callee(built, insn);

	if (insn->kind == INSN_INSERT && built->constant & BIT(to->reg))
		return insert_bits(built, insn);
	for (struct operand *operand = insn->operands; operand <= from; operand++) {
		if (operand->kind != OPERAND_MEMORY || !(built->known & BIT(operand->reg)))
			continue;
		operand->value += built->value[operand->reg];
		operand->reg = NO_REG;
		resolved = true;
	}
	note_writes(arch, built, insn);
	if (insn->kind == INSN_MOVE)
		note_move(built, insn, resolved);
	if (to->kind == OPERAND_REG && from->index == NO_REG &&
	    (insn->kind == INSN_PAGE || (insn->kind == INSN_LEA && resolved))) {
		built->value[to->reg] = from->value;
		built->known |= BIT(to->reg);
		built->before_epilog |= BIT(to->reg);
	}
	return resolved;
}

bool insn_call_before(struct target *target, u64 address, struct insn *call)
{
	for (const u8 *size = target->arch->decoder->call_sizes; *size; size++)
		if (!insn_decode(target, address - *size, call) && call->kind == INSN_CALL &&
		    call->size == *size)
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
