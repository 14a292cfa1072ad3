#include "inspector/unwind/trap.h"

#include <signal.h>

#define MAX_HANDLERS 16
/* A runtime probes the stack this far ahead of its use. */
#define MAX_PROBE_DISTANCE (256 * KiB)

static bool is_trap(const struct crash *crash)
{
	/* On arm64, __builtin_trap() is a breakpoint. */
	if (crash->signal == SIGTRAP)
		return crash->code == TRAP_BRKPT;
	return crash->code > 0 && crash->code <= SI_KERNEL &&
	       (crash->signal == SIGSEGV || crash->signal == SIGBUS || crash->signal == SIGILL ||
		crash->signal == SIGFPE);
}

static u64 index_value(const struct operand *operand, u64 value)
{
	if (operand->index_width == INDEX_SIGNED_32)
		return (s32)value;
	return operand->index_width == INDEX_32 ? (u32)value : value;
}

static bool effective_address(const struct trap *trap, const struct regs *regs,
			      const struct operand *operand, u64 *address)
{
	if (operand->kind != OPERAND_MEMORY ||
	    ((BIT(operand->reg) | BIT(operand->index)) & arch_all_regs(regs->arch) & ~regs->known))
		return false;
	*address =
		operand->value + (operand->thread_local ? trap->stack->thread->thread_pointer : 0);
	if (operand->reg != NO_REG)
		*address += regs->value[operand->reg];
	if (operand->index != NO_REG)
		*address += index_value(operand, regs->value[operand->index]) * operand->scale;
	return true;
}

static bool is_canonical(const struct arch *arch, u64 address)
{
	return address + BIT(arch->address_bits - 1) < BIT(arch->address_bits);
}

/*
 * Find the memory operand that contains the fault's address. The kernel reports no address that is
 * not canonical, so without one, find an operand whose address is not, and take that.
 */
static const struct operand *faulting_operand(struct trap *trap, const struct frame *frame)
{
	const struct arch *arch = frame->regs.arch;

	for (u32 i = 0; i < ARRAY_SIZE(trap->insn.operands); i++) {
		const struct operand *operand = &trap->insn.operands[i];
		u64 address, within;

		if (!effective_address(trap, &frame->regs, operand, &address))
			continue;
		/* The kernel clears the bits that the processor ignores. */
		within = trap->has_address ? (trap->address - address) & ~arch->ignored_bits : 0;
		if (trap->has_address ? within >= operand->size : is_canonical(arch, address))
			continue;
		trap->address = address + within;
		trap->has_address = true;
		if (operand->access != ACCESS_UNKNOWN)
			trap->access = operand->access == ACCESS_READ ? "read" : "write";
		return operand;
	}
	return NULL;
}

/* A call through a bad pointer. No instruction has run since, so @frame has the caller's registers. */
static void explain_jump(struct target *target, struct trap *trap, const struct frame *frame)
{
	struct frame caller = *frame;
	struct insn call;

	trap->access = "execute";
	trap->null_pointer = !trap->address;
	if (trap->frame + 1 >= trap->stack->frames.len ||
	    !insn_call_before(target, frame_pc(&frame[1]), &call))
		return;
	trap->insn = call;
	trap->has_insn = true;
	caller.cfa = frame[1].cfa;
	frame_set_pc(&caller, call.address);
	frame_set_sp(&caller, frame_sp(&frame[1]));
	operand_origin(target, &caller, &call.operands[0], &trap->pointer);
}

static bool overran_stack(const struct trap *trap, const struct frame *frame,
			  const struct operand *operand)
{
	const struct arch *arch = frame->regs.arch;
	u64 sp = frame_sp(frame);

	if (!trap->has_address || trap->signal != SIGSEGV || trap->address < NULL_RANGE)
		return false;
	if (trap->address >= sp)
		return trap->address < frame->cfa;
	return sp - trap->address <=
	       (operand && operand->reg == arch->sp ? MAX_PROBE_DISTANCE : arch->red_zone);
}

static void explain_access(struct target *target, struct trap *trap, const struct frame *frame)
{
	const struct operand *operand = trap->has_insn ? faulting_operand(trap, frame) : NULL;

	trap->stack_overflow = overran_stack(trap, frame, operand);
	trap->null_pointer = trap->has_address && trap->address < NULL_RANGE;
	if (trap->stack_overflow || !operand || operand->reg == NO_REG)
		return;
	/* With an index, either register may be the pointer, and either may be what is wrong. */
	if (operand->index != NO_REG && (operand->scale == 1 || frame->regs.value[operand->reg]))
		return;
	trap->null_pointer |= !frame->regs.value[operand->reg];
	operand_origin(target, frame, &(struct operand){ OPERAND_REG, operand->reg },
		       &trap->pointer);
}

/* Fill in the rest of @trap, if @crash can have come from the instruction of its frame. */
static bool explain(struct target *target, const struct crash *crash, struct trap *trap)
{
	const struct frame *frame = &trap->stack->frames.items[trap->frame];

	if (!is_trap(crash))
		return false;
	strbuf_free(&trap->pointer);
	*trap = (struct trap){ trap->stack, trap->frame, crash->signal };
	trap->has_insn = !insn_decode(target, frame_pc(frame), &trap->insn);
	if (crash->signal != SIGSEGV && crash->signal != SIGBUS)
		return true;
	trap->address = crash->address;
	trap->has_address = crash->code != SI_KERNEL;
	if (trap->has_address && trap->address == frame_pc(frame))
		explain_jump(target, trap, frame);
	else
		explain_access(target, trap, frame);
	return true;
}

/* Explain the signal that a handler took, from the signal frame just before trap->frame. */
static bool explain_handled(struct target *target, struct trap *trap)
{
	u64 context = frame_sp(&trap->stack->frames.items[trap->frame - 1]);
	const struct signal_frame_layout *layout = &target->arch->signal_frame;
	struct reader r = { target };
	u8 siginfo[SIGINFO_SIZE];
	struct crash crash;

	target_read(target, context + layout->siginfo, siginfo, sizeof(siginfo));
	crash = crash_from_siginfo(cursor_make(siginfo, sizeof(siginfo)));
	if (explain(target, &crash, trap))
		return true;
	/*
	 * A handler without SA_SIGINFO gets no siginfo. The context records the thread's last page
	 * fault, which may be an old one, so use it only if the instruction uses that address.
	 */
	crash = (struct crash){ SIGSEGV, SEGV_MAPERR,
				read_u64(&r, context + layout->fault_address) };
	return (!layout->trap_number ||
		read_u64(&r, context + layout->trap_number) == layout->page_fault) &&
	       explain(target, &crash, trap) && !r.failed && (trap->access || trap->stack_overflow);
}

bool trap_find(struct target *target, struct trap *trap)
{
	const struct thread *thread = target_thread(target, target->crash.tid);
	u32 handlers = 0;

	*trap = (struct trap){};
	if (!target->crash.signal || !thread || !thread->has_regs)
		return false;
	trap->stack = thread_stack(target, thread);
	/* A handler that is still running may have aborted, or written the dump. */
	for (u32 i = 1; i < trap->stack->frames.len && handlers < MAX_HANDLERS; i++) {
		if (!(trap->stack->frames.items[i - 1].flags & FRAME_SIGNAL))
			continue;
		handlers++;
		trap->frame = i;
		if (explain_handled(target, trap))
			return true;
	}
	trap->frame = 0;
	return trap->stack->frames.len && explain(target, &target->crash, trap);
}
