/*
 * Which variable or field a register's value came from. The instructions before the pc are followed
 * backward, but only within its basic block.
 */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/variables.h"
#include "inspector/unwind/trap.h"

#define MAX_FUNCTION_BYTES (256 * KiB)
#define MAX_RUN		   32
#define MAX_LOADS	   8

struct trace {
	struct target *target;
	const struct frame *frame;
	struct insn run[MAX_RUN]; /* ends just before the pc */
	u32 len, loads;
	struct strbuf *out;
	Dwarf_Die type; /* of what has been named; ->addr is NULL unless it is a pointer */
};

/* Asks for the local in register @reg, or with NO_REG for the one at @address. */
struct query {
	struct trace *trace;
	u32 reg;
	u64 address;
	bool found;
};

/* The last place up to @pc that something jumps to, or that follows a jump or a return. */
static u64 block_start(struct target *target, const struct code_range *code, u64 pc)
{
	u64 start = code->start;
	struct insn insn;

	for (u64 at = code->start; at < code->end; at += insn.size) {
		u64 to;

		if (insn_decode(target, at, &insn) || (at < pc && at + insn.size > pc))
			return pc;
		to = insn.operands[0].value;
		if ((insn.kind == INSN_JUMP || insn.kind == INSN_BRANCH) &&
		    insn.operands[0].kind == OPERAND_IMMEDIATE && to <= pc)
			start = MAX(start, to);
		if ((insn.kind == INSN_JUMP || insn.kind == INSN_RETURN) && at < pc)
			start = MAX(start, at + insn.size);
	}
	return start;
}

static void read_run(struct trace *trace)
{
	u64 pc = frame_pc(trace->frame);
	struct built_addresses built = {};
	struct code_range code;
	struct insn insn;
	u64 start;

	if (!code_find(trace->target, pc, &code) || code.end - code.start > MAX_FUNCTION_BYTES)
		return;
	start = block_start(trace->target, &code, pc);
	for (u64 at = code.start; at < pc && !insn_decode(trace->target, at, &insn);
	     at += insn.size) {
		insn_resolve(trace->target->arch, &built, &insn);
		if (at < start)
			continue;
		if (trace->len == MAX_RUN)
			memmove(trace->run, trace->run + 1, --trace->len * sizeof(insn));
		trace->run[trace->len++] = insn;
	}
}

/* The registers that run[@step] may change. */
static u64 clobbered(const struct trace *trace, u32 step)
{
	const struct arch *arch = trace->target->arch;

	if (trace->run[step].kind == INSN_CALL)
		return arch_all_regs(arch) & ~arch->callee_saved & ~BIT(arch->sp);
	return trace->run[step].writes;
}

/* The frame as it was before run[@step], with the registers that have not changed since. */
static struct frame frame_before(const struct trace *trace, u32 step)
{
	struct frame frame = *trace->frame;

	for (u32 i = step; i < trace->len; i++)
		frame.regs.known &= ~clobbered(trace, i);
	if (step < trace->len)
		frame_set_pc(&frame, trace->run[step].address);
	return frame;
}

static void add_variable(struct trace *trace, Dwarf_Die variable, u64 offset)
{
	if (!variable_add_path(trace->target, &variable, offset, trace->out, &trace->type))
		trace->type.addr = NULL;
}

static void match_local(void *context, struct local *local)
{
	struct query *query = context;

	for (u32 i = 0; i < local->location.nr_pieces && !query->found; i++) {
		const struct piece *piece = &local->location.pieces[i];
		u64 within = query->reg == NO_REG ? query->address - piece->where : 0;

		if (query->reg == NO_REG)
			query->found = piece->kind == PIECE_MEMORY && within < piece->size;
		else
			query->found = piece->kind == PIECE_REGISTER && piece->where == query->reg;
		if (query->found)
			add_variable(query->trace, local->die, piece->offset + within);
	}
}

static bool name_local(struct trace *trace, u32 step, u32 reg, u64 address)
{
	struct frame frame = frame_before(trace, step);
	struct query query = { trace, reg, address };

	frame_for_each_local(trace->target, &frame, match_local, &query);
	return query.found;
}

static bool name_address(struct trace *trace, u32 step, u64 address)
{
	struct debug_file *file = debug_file_at(trace->target, address);
	const struct variable *global = file ? global_at(file, address) : NULL;

	if (!global)
		return name_local(trace, step, NO_REG, address);
	add_variable(trace, global->die, global->offset + address - global->start);
	return true;
}

/* Follow the pointer that has been named to the word at @offset behind it. */
static bool add_field(struct trace *trace, s64 offset)
{
	struct strbuf path = {};
	Dwarf_Word size;
	bool found;

	if (offset < 0 || !trace->type.addr || !die_type(&trace->type, &trace->type) ||
	    dwarf_aggregate_size(&trace->type, &size) || !size)
		return false;
	found = type_add_path(&trace->type, offset % size, &path);
	if ((u64)offset < size && *strbuf_text(&path) == '.')
		strbuf_printf(trace->out, "->%s", strbuf_text(&path) + 1);
	else
		strbuf_printf(trace->out, "[%" PRIu64 "]%s", offset / size, strbuf_text(&path));
	strbuf_free(&path);
	return found;
}

static bool name_operand(struct trace *trace, u32 step, const struct operand *operand);

static bool name_memory(struct trace *trace, u32 step, const struct operand *operand)
{
	const struct arch *arch = trace->target->arch;
	struct frame frame = frame_before(trace, step);

	if (operand->index != NO_REG || operand->thread_local)
		return false;
	if (operand->reg == NO_REG)
		return name_address(trace, step, operand->value);
	if ((operand->reg == arch->sp || operand->reg == arch->fp) &&
	    regs_has(&frame.regs, operand->reg) &&
	    name_address(trace, step, frame.regs.value[operand->reg] + operand->value))
		return true;
	return name_operand(trace, step, &(struct operand){ OPERAND_REG, operand->reg }) &&
	       add_field(trace, operand->value);
}

static bool name_result(struct trace *trace, const struct operand *callee)
{
	const char *name = callee->reg == NO_REG ? code_callee(trace->target, callee->value) : NULL;

	if (name)
		strbuf_printf(trace->out, "%s()", name);
	trace->type.addr = NULL;
	return name;
}

static bool is_whole(const struct operand *operand, u32 reg)
{
	return operand->kind == OPERAND_REG && operand->reg == reg && operand->size == sizeof(u64);
}

static bool name_register(struct trace *trace, u32 step, u32 reg)
{
	const struct insn *writer;
	struct operand source;

	if (name_local(trace, step, reg, 0))
		return true;
	while (step && !(clobbered(trace, step - 1) & BIT(reg)))
		step--;
	if (!step)
		return false;
	writer = &trace->run[--step];
	if (writer->kind == INSN_CALL)
		return reg == trace->target->arch->result_reg &&
		       name_result(trace, &writer->operands[0]);
	if (writer->kind != INSN_MOVE && writer->kind != INSN_MOVE_PAIR)
		return false;
	source = writer->operands[1];
	if (is_whole(&writer->operands[0], reg))
		return name_operand(trace, step, &source);
	source.value += sizeof(u64);
	return source.kind == OPERAND_MEMORY && is_whole(&writer->operands[2], reg) &&
	       name_operand(trace, step, &source);
}

static bool name_operand(struct trace *trace, u32 step, const struct operand *operand)
{
	if (operand->kind == OPERAND_MEMORY)
		return trace->loads++ < MAX_LOADS && name_memory(trace, step, operand);
	return operand->kind == OPERAND_REG && operand->reg != NO_REG &&
	       name_register(trace, step, operand->reg);
}

bool operand_origin(struct target *target, const struct frame *frame, const struct operand *operand,
		    struct strbuf *out)
{
	struct trace trace = { target, frame, .out = out };
	size_t len = out->len;

	if (frame->flags & FRAME_RUNTIME)
		return false;
	read_run(&trace);
	if (name_operand(&trace, trace.len, operand))
		return true;
	out->len = len;
	return false;
}
