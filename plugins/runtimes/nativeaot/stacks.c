/* Managed frames for the core's unwinder, and their roots. */
#include "inspector/arch/x86_64.h"
#include "inspector/target/disasm.h"
#include "plugins/runtimes/coreclr/processor/unwind_codes.h"
#include "plugins/runtimes/coreclr/stack/scan.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_RECORDS (1u << 16)

/* The record of an exception in flight begins with the one before. */
#define EXCEPTION_OBJECT 16

/* It is followed by the registers that its flags name, in the order of their bits. */
struct raw_transition {
	u64 pc, fp, thread;
	u32 flags, unused;
};

#define SAVED_SP     0x8000u
#define SAVED_RESULT 0x0100u /* of a method whose return was diverted */

static const struct {
	u32 flag;
	enum x86_64_reg reg;
} saved_registers[] = { { 0x01, R_BX }, { 0x02, R_SI }, { 0x04, R_DI }, { 0x10, R_12 },
			{ 0x20, R_13 }, { 0x40, R_14 }, { 0x80, R_15 }, { SAVED_SP, R_SP } };

/* Variables that the runtime or reflection has registered with the GC. */
struct raw_gc_frame {
	u64 thread, next, variables;
	u32 count, interior;
};

/* Call-frame information describes no epilog. */
static bool find_caller(struct aot *aot, struct frame *frame, struct frame *caller)
{
	struct target *target = aot->clr.target;
	const struct code *code = frame_code(frame);
	struct cursor bytes = target_view(target, frame_pc(frame), EPILOG_MAX_SIZE);
	struct gcinfo info;

	if ((frame->flags & FRAME_INTERRUPTED) && aot_code_gcinfo(aot->clr.heap, code, &info) &&
	    is_epilog(bytes, frame_pc(frame),
		      &(struct code_range){ code->method, code->method + info.code_size })) {
		frame_set_sp(caller, frame_sp(frame));
		return unwind_epilog(bytes, target, &caller->regs);
	}
	return !unwind_native(target, frame, caller) && regs_has(&caller->regs, target->arch->pc);
}

/* To throw for a fault, the runtime fakes a call from the faulting instruction. */
static bool has_faulted(const struct walk *walk, const struct aot_thread *thread,
			const struct frame *frame)
{
	return thread && thread->exceptions && frame != walk->stack->frames.items &&
	       !(frame[-1].flags & FRAME_RUNTIME) &&
	       !follows_call(aot_of(walk->context)->clr.target, frame_pc(frame));
}

static enum step_result step(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct aot *aot = aot_of(walk->context);
	const struct aot_thread *thread = aot_thread(aot, walk->stack->thread->tid);
	u32 pc = frame->regs.arch->pc;

	aot_label_threads(aot);
	if (aot_code_at(aot, frame_pc(frame)) && has_faulted(walk, thread, frame))
		frame->flags |= FRAME_INTERRUPTED;
	frame->data[FRAME_DATA_CODE] = (uintptr_t)aot_code_at(aot, frame_site(frame));
	if (!frame_code(frame))
		return STEP_NOT_MINE;
	frame->data[FRAME_DATA_FAILED] = !find_caller(aot, frame, caller);
	if (frame_failed(frame))
		return STEP_FAILED;
	/* To stop a thread for a collection, the runtime may have replaced one return address. */
	if (thread && thread->hijacked_pc && caller->regs.saved_at[pc] == thread->hijacked_slot)
		caller->regs.value[pc] = thread->hijacked_pc;
	return STEP_DONE;
}

static bool read_transition(const struct aot *aot, const struct aot_thread *thread,
			    struct raw_transition *transition)
{
	return thread &&
	       target_read(aot->clr.target, thread->transition, transition, sizeof(*transition));
}

/* Only the last transition is known. It lets the walk continue if native libraries are missing. */
static bool resume(struct walk *walk, u64 above, struct frame *frame)
{
	struct aot *aot = aot_of(walk->context);
	const struct aot_thread *thread = aot_thread(aot, walk->stack->thread->tid);
	struct raw_transition transition;
	u64 at;

	if (above || !read_transition(aot, thread, &transition) ||
	    !aot_code_at(aot, transition.pc - 1))
		return false;
	at = thread->transition + sizeof(transition);
	frame_set_pc(frame, transition.pc);
	regs_set(&frame->regs, R_BP, transition.fp, 0);
	for (size_t i = 0; i < ARRAY_SIZE(saved_registers); i++) {
		if (!(transition.flags & saved_registers[i].flag))
			continue;
		regs_load(&frame->regs, aot->clr.target, saved_registers[i].reg, at);
		at += sizeof(u64);
	}
	return regs_has(&frame->regs, R_SP);
}

static u32 describe(void *context, const struct frame *frame, struct place *places)
{
	places[0] = aot_place_at(clr_of(context), frame_site(frame));
	return 1;
}

static bool find_code(void *context, u64 address, struct code_range *range)
{
	const struct code *code = aot_code_at(aot_of(context), address);
	struct gcinfo info;

	if (!code)
		return false;
	*range = (struct code_range){ code->method, code->end,
				      aot_method(aot_of(context), code)->function };
	if (aot_code_gcinfo(context, code, &info))
		range->end = MAX(range->end, code->method + info.code_size);
	return true;
}

const struct unwind_ops aot_unwind_ops = {
	.step = step,
	.resume = resume,
	.describe = describe,
	.find_code = find_code,
};

static const char *frame_name(struct heap *heap, const struct frame *frame)
{
	return aot_method(aot_of(heap), frame_code(frame))->function;
}

/*
 * While an interface's call is being resolved, a thunk keeps its arguments and calls managed code.
 * The helpers that throw look the same, but keep nothing.
 */
static bool is_binding(const struct scan *scan, size_t index)
{
	const struct aot *aot = aot_of(scan->heap);

	return index >= 2 && !frame_code(frame_at(scan, index - 1)) &&
	       frame_code(frame_at(scan, index - 2)) &&
	       !aot_thread(aot, scan->thread->tid)->exceptions &&
	       module_at(aot->clr.target, frame_pc(frame_at(scan, index - 1))) == aot->clr.library;
}

static const struct scan_ops scan_ops = {
	.frame_name = frame_name,
	.read_gcinfo = aot_code_gcinfo,
	.is_handler = aot_funclet_is_handler,
	.is_binding = is_binding,
};

u64 aot_latest_exception(const struct aot *aot, const struct aot_thread *thread)
{
	struct reader r = clr_reader(&aot->clr);

	return thread->exceptions ? read_u64(&r, thread->exceptions + EXCEPTION_OBJECT) : 0;
}

static void add_records(struct scan *scan, const struct aot_thread *thread)
{
	struct reader r = { scan->heap->target };
	u64 at = thread->exceptions;
	struct raw_gc_frame frame = { .next = thread->gc_frames };

	for (u32 i = 0; at && i < MAX_RECORDS; i++, at = read_u64(&r, at))
		scan_exception(scan, read_u64(&r, at + EXCEPTION_OBJECT));
	for (u32 i = 0; frame.next && i < MAX_RECORDS; i++) {
		u64 address = frame.next;

		r.failed |= !target_read(r.target, address, &frame, sizeof(frame));
		/* Each lies further out on the stack than the last. */
		if (frame.next && frame.next <= address)
			break;
		scan_variables(scan, frame.variables, frame.count);
	}
	scan->in_doubt |= r.failed || at || frame.next;
}

/* Without the image's tables, managed frames look like native ones. */
static bool has_unread_frames(const struct aot *aot, const struct stack *stack)
{
	vec_for_each(frame, &stack->frames)
		if (!frame_code(frame) && frame_site(frame) >= aot->code.start &&
		    frame_site(frame) < aot->code.end)
			return true;
	return false;
}

static void add_thread(struct aot *aot, struct scan *scan, const struct aot_thread *thread)
{
	struct raw_transition transition;

	scan->stack = heap_stack(scan->heap, scan->thread);
	scan->cooperative = !thread->transition;
	/* Only the last transition is known, so managed frames may lie beyond any step that fails. */
	scan->in_doubt = scan->stack->end != STACK_COMPLETE || has_unread_frames(aot, scan->stack);
	scan_frames(scan);
	for (size_t i = 0; i < scan->stack->frames.len; i++)
		if (frame_code(frame_at(scan, i)) && is_binding(scan, i))
			scan_frame(scan->heap, scan->stack, i - 1);
	if (read_transition(aot, thread, &transition) && (transition.flags & SAVED_RESULT))
		scan_unsure(scan, thread->transition + sizeof(transition),
			    thread->transition + sizeof(transition) +
				    __builtin_popcount(transition.flags) * sizeof(u64));
	add_records(scan, thread);
	if (scan->in_doubt)
		scan_thread(scan->heap, scan->thread, thread->stack_high);
}

void aot_stack_roots(struct aot *aot)
{
	struct scan scan = { aot->clr.heap, &scan_ops };

	vec_for_each(managed, &aot->clr.threads) {
		if (!managed->tid)
			continue;
		scan.thread = target_thread(aot->clr.target, managed->tid);
		if (scan.thread)
			add_thread(aot, &scan, aot_thread(aot, managed->tid));
		else
			heap_lacks(scan.heap, LACKS_ROOTS,
				   "the registers of thread %u are not in the dump", managed->tid);
	}
	vec_free(&scan.slots);
}

/* The call that the program's innermost method made. */
static const char *waiting_call(struct aot *aot, const struct stack *stack,
				const struct frame *finalizer)
{
	const struct frame *frame = stack->frames.items;

	while (frame < finalizer &&
	       (!frame_code(frame) ||
		starts_with(aot_method(aot, frame_code(frame))->module ?: "System.", "System.")))
		frame++;
	if (frame == stack->frames.items)
		return NULL;
	return frame_code(--frame) ? frame_name(aot->clr.heap, frame)
				   : frame_function(aot->clr.target, frame);
}

void aot_finalizer_state(struct aot *aot, struct finalizers *finalizers)
{
	const struct thread *thread = target_thread(aot->clr.target, finalizers->tid);
	const struct stack *stack = thread ? heap_stack(aot->clr.heap, thread) : NULL;
	const struct frame *finalizer = NULL;
	bool named = stack && !stack->end && !has_unread_frames(aot, stack);
	const char *name;

	/* A finalizer calls that of its base type, so the outermost is the object's own. */
	for (size_t i = 0; stack && i < stack->frames.len; i++) {
		const struct frame *frame = &stack->frames.items[i];
		const struct place *method =
			frame_code(frame) ? aot_method(aot, frame_code(frame)) : NULL;

		if (method && ends_with(method->function, ".Finalize"))
			finalizer = frame;
		named &= !method || method->module;
	}
	if (!finalizer) {
		finalizers->blocked = named ? NO : UNKNOWN;
		return;
	}
	name = frame_name(aot->clr.heap, finalizer);
	finalizers->running = arena_printf(&aot->clr.arena, "%.*s",
					   (int)(strlen(name) - strlen(".Finalize")), name);
	if (strcmp(finalizers->running, "System.Gen2GcCallback") != 0 &&
	    clr_is_blocked(aot->clr.heap, stack)) {
		finalizers->blocked = YES;
		finalizers->waiting_in = waiting_call(aot, stack, finalizer);
	}
}
