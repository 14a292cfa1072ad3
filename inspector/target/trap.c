#include "inspector/target/trap.h"

#include <signal.h>

/* In the kernel's signal frame, from the trampoline's stack pointer: a ucontext, then a siginfo. */
#define SIGNAL_FRAME_INFO 304
/* A runtime probes the stack this far ahead of its use. */
#define MAX_PROBE_DISTANCE (256 * KiB)

static bool is_trap(const struct crash *crash)
{
	return crash->code > 0 && (crash->signal == SIGSEGV || crash->signal == SIGBUS ||
				   crash->signal == SIGILL || crash->signal == SIGFPE);
}

/* The innermost trap whose handler is still running. Returns the index of its frame, or 0. */
static u32 find_handled(struct target *target, const struct stack *stack, struct crash *crash)
{
	for (u32 i = 0; i + 1 < stack->frames.len; i++) {
		const struct frame *frame = &stack->frames.items[i];
		siginfo_t info;

		if (!(frame->flags & FRAME_SIGNAL) ||
		    !target_read(target, frame_sp(frame) + SIGNAL_FRAME_INFO, &info, sizeof(info)))
			continue;
		*crash = (struct crash){ info.si_signo, info.si_code, (uintptr_t)info.si_addr };
		if (is_trap(crash) && crash->code <= SI_KERNEL)
			return i + 1;
	}
	return 0;
}

static bool effective_address(const struct trap *trap, const struct regs *regs,
			      const struct operand *operand, u64 *address)
{
	if (operand->kind != OPERAND_MEMORY ||
	    ((BIT(operand->reg) | BIT(operand->index)) & ALL_REGS & ~regs->known))
		return false;
	*address = operand->value + (operand->thread_local ? trap->stack->thread->fs_base : 0);
	if (operand->reg != R_NONE)
		*address += regs->value[operand->reg];
	if (operand->index != R_NONE)
		*address += regs->value[operand->index] * operand->scale;
	return true;
}

static bool is_canonical(u64 address)
{
	return address + BIT(47) < BIT(48);
}

/* The kernel gives no address for one that is not canonical. */
static const struct operand *faulting_operand(struct trap *trap, const struct frame *frame)
{
	for (u32 i = 0; i < ARRAY_SIZE(trap->insn.operands); i++) {
		const struct operand *operand = &trap->insn.operands[i];
		u64 address;

		if (!effective_address(trap, &frame->regs, operand, &address) ||
		    (trap->has_address ? trap->address - address >= operand->size :
					 is_canonical(address)))
			continue;
		trap->address = trap->has_address ? trap->address : address;
		trap->has_address = true;
		if (i || trap->insn.kind == INSN_CALL || starts_with(trap->insn.text, "cmp "))
			trap->access = "read";
		else if (strstr(trap->insn.text, "mov") || trap->insn.kind == INSN_ADD ||
			 trap->insn.kind == INSN_SUB)
			trap->access = "write";
		return operand;
	}
	return NULL;
}

/* The call itself worked, so the caller's registers are all as they were. */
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
	caller.regs.value[R_IP] = call.address;
	caller.regs.value[R_SP] = frame_sp(&frame[1]);
	operand_origin(target, &caller, &call.operands[0], &trap->pointer);
}

static bool overran_stack(const struct trap *trap, const struct frame *frame,
			  const struct operand *operand)
{
	u64 sp = frame_sp(frame);

	if (!trap->has_address || trap->signal != SIGSEGV || trap->address < NULL_RANGE)
		return false;
	if (trap->address >= sp)
		return trap->address < frame->cfa;
	return sp - trap->address <=
	       (operand && operand->reg == R_SP ? MAX_PROBE_DISTANCE : RED_ZONE);
}

static void explain_access(struct target *target, struct trap *trap, const struct frame *frame)
{
	const struct operand *operand = trap->has_insn ? faulting_operand(trap, frame) : NULL;

	trap->stack_overflow = overran_stack(trap, frame, operand);
	trap->null_pointer = trap->has_address && trap->address < NULL_RANGE;
	if (trap->stack_overflow || !operand || operand->reg == R_NONE)
		return;
	/* With an index, either register may be the pointer, and either may be what is wrong. */
	if (operand->index != R_NONE && (operand->scale == 1 || frame->regs.value[operand->reg]))
		return;
	trap->null_pointer |= !frame->regs.value[operand->reg];
	operand_origin(target, frame, &(struct operand){ OPERAND_REG, operand->reg },
		       &trap->pointer);
}

bool trap_find(struct target *target, struct trap *trap)
{
	const struct thread *thread = target_thread(target, target->crash.tid);
	struct crash crash = target->crash;
	const struct frame *frame;

	*trap = (struct trap){};
	if (!crash.signal || !thread || !thread->has_regs)
		return false;
	trap->stack = thread_stack(target, thread);
	/* A handler that wrote the dump has the signal of the trap below it. */
	trap->frame = find_handled(target, trap->stack, &crash);
	if (!trap->frame)
		crash = target->crash;
	if (!is_trap(&crash) || !trap->stack->frames.len)
		return false;
	frame = &trap->stack->frames.items[trap->frame];
	trap->signal = crash.signal;
	trap->has_insn = !insn_decode(target, frame_pc(frame), &trap->insn);
	if (crash.signal != SIGSEGV && crash.signal != SIGBUS)
		return true;
	trap->address = crash.address;
	trap->has_address = crash.code != SI_KERNEL;
	if (trap->has_address && trap->address == frame_pc(frame))
		explain_jump(target, trap, frame);
	else
		explain_access(target, trap, frame);
	return true;
}
