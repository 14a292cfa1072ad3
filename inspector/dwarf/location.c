#include "inspector/dwarf/location.h"

#include <dwarf.h>

#define STACK_DEPTH 32
/* Branches can go backward. */
#define MAX_STEPS 4096
/* The opcode and the 16-bit distance. */
#define BRANCH_BYTES 3

struct machine {
	const struct location_context *context;
	struct location *location;
	u64 stack[STACK_DEPTH];
	u32 depth;
	enum piece_kind kind; /* of the current piece */
	bool failed;	      /* that piece is absent */
	u64 offset;	      /* of that piece */
};

static void push(struct machine *m, u64 value)
{
	if (m->depth == STACK_DEPTH)
		m->failed = true;
	else
		m->stack[m->depth++] = value;
}

static void push_known(struct machine *m, u64 base, u64 offset)
{
	m->failed |= !base;
	push(m, base + offset);
}

static u64 peek(struct machine *m, u64 below_top)
{
	m->failed |= below_top >= m->depth;
	return m->failed ? 0 : m->stack[m->depth - 1 - below_top];
}

static u64 pop(struct machine *m)
{
	u64 value = peek(m, 0);

	m->depth -= !!m->depth;
	return value;
}

static void push_register(struct machine *m, u64 reg, u64 offset)
{
	const struct regs *regs = m->context->regs;

	if (regs && regs_has(regs, reg))
		push(m, regs->value[reg] + offset);
	else
		m->failed = true;
}

static void dereference(struct machine *m, u64 size)
{
	u64 address = pop(m), value = 0;

	m->failed |= size > sizeof(value);
	if (!m->failed && !target_read(m->context->target, address, &value, size))
		m->failed = m->location->memory_missing = true;
	push(m, value);
}

/* DWARF 5 keeps addresses and thread-local offsets in a table. */
static void push_indexed(struct machine *m, const Dwarf_Op *op, u64 bias)
{
	Dwarf_Attribute entry;
	Dwarf_Word value;

	if (m->context->attribute && !dwarf_getlocation_attr(m->context->attribute, op, &entry) &&
	    (!dwarf_formaddr(&entry, &value) || !dwarf_formudata(&entry, &value)))
		push(m, value + bias);
	else
		m->failed = true;
}

static u64 binary(struct machine *m, u8 atom, u64 a, u64 b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		m->failed |= !b;
		return (s64)b == -1 || !b ? -a : (u64)((s64)a / (s64)b);
	case DW_OP_mod:
		m->failed |= !b;
		return b ? a % b : 0;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (s64)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (s64)a < (s64)b;
	case DW_OP_le:
		return (s64)a <= (s64)b;
	case DW_OP_gt:
		return (s64)a > (s64)b;
	case DW_OP_ge:
		return (s64)a >= (s64)b;
	default:
		m->failed = true;
		return 0;
	}
}

/* Move the top entry below the next @count - 1. */
static void rotate(struct machine *m, u32 count)
{
	u64 top = peek(m, 0), *first;

	peek(m, count - 1);
	if (m->failed)
		return;
	first = &m->stack[m->depth - count];
	memmove(first + 1, first, (count - 1) * sizeof(*first));
	*first = top;
}

static void compute(struct machine *m, const Dwarf_Op *op)
{
	u64 top;

	switch (op->atom) {
	case DW_OP_dup:
		return push(m, peek(m, 0));
	case DW_OP_over:
		return push(m, peek(m, 1));
	case DW_OP_pick:
		return push(m, peek(m, op->number));
	case DW_OP_swap:
		return rotate(m, 2);
	case DW_OP_rot:
		return rotate(m, 3);
	case DW_OP_drop:
		return (void)pop(m);
	case DW_OP_deref:
		return dereference(m, sizeof(u64));
	case DW_OP_deref_size:
		return dereference(m, op->number);
	case DW_OP_plus_uconst:
		return push(m, pop(m) + op->number);
	case DW_OP_neg:
		return push(m, -pop(m));
	case DW_OP_not:
		return push(m, ~pop(m));
	case DW_OP_abs:
		top = pop(m);
		return push(m, (s64)top < 0 ? -top : top);
	default:
		top = pop(m);
		return push(m, binary(m, op->atom, pop(m), top));
	}
}

static void end_piece(struct machine *m, u64 size)
{
	struct location *location = m->location;
	u64 where = pop(m);

	if (location->nr_pieces < MAX_PIECES)
		location->pieces[location->nr_pieces++] =
			(struct piece){ m->failed ? PIECE_ABSENT : m->kind, where, m->offset,
					size };
	*m = (struct machine){ m->context, location, .kind = PIECE_MEMORY,
			       .offset = m->offset + size };
}

static void execute(struct machine *m, const Dwarf_Op *op)
{
	const struct location_context *context = m->context;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(m, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(m, op->number);
	case DW_OP_addr:
		return push(m, op->number + context->bias);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return push_indexed(m, op, context->bias);
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return push_indexed(m, op, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(m, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(m, op->number, op->number2);
	case DW_OP_fbreg:
		return push_known(m, context->frame_base, op->number);
	case DW_OP_call_frame_cfa:
		return push_known(m, context->cfa, 0);
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		m->kind = PIECE_REGISTER;
		return push(m, op->atom == DW_OP_regx ? op->number : (u64)op->atom - DW_OP_reg0);
	case DW_OP_stack_value:
		m->kind = PIECE_VALUE;
		return;
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		m->kind = PIECE_THREAD_LOCAL;
		return;
	case DW_OP_piece:
		return end_piece(m, op->number);
	case DW_OP_nop:
		return;
	default:
		return compute(m, op);
	}
}

/* The index of the operation that the branch ops[@from] leads to; past the last is the end. */
static size_t branch(struct machine *m, const Dwarf_Op *ops, size_t nr_ops, size_t from)
{
	u64 offset = ops[from].offset + BRANCH_BYTES + (s16)ops[from].number;
	size_t to = 0;

	if (ops[from].atom == DW_OP_bra && !pop(m))
		return from + 1;
	while (to < nr_ops && ops[to].offset < offset)
		to++;
	m->failed |= to < nr_ops && ops[to].offset != offset;
	return to;
}

void location_evaluate(const struct location_context *context, const Dwarf_Op *ops, size_t nr_ops,
		       struct location *location)
{
	struct machine m = { context, location, .kind = PIECE_MEMORY };
	size_t i = 0;

	location->nr_pieces = 0;
	location->memory_missing = false;
	for (u32 steps = 0; i < nr_ops && steps < MAX_STEPS; steps++) {
		if (ops[i].atom == DW_OP_skip || ops[i].atom == DW_OP_bra)
			i = branch(&m, ops, nr_ops, i);
		else if (ops[i].atom == DW_OP_bit_piece)
			break;
		else
			execute(&m, &ops[i++]);
	}
	m.failed |= i < nr_ops;
	if (!location->nr_pieces)
		end_piece(&m, 0);
}
