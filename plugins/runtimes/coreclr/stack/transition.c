/* The runtime's records for a thread: its chain of Frames, and its exceptions in flight. */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define GLOBAL_CODE_MANAGER 1

#define FRAME_NEXT 8
#define MAX_CHAIN  (1u << 16)

#define CALL_BLOCK	16
#define HIJACK_PC	16
#define STOPPED_CONTEXT 16

#define HELPER_FUNCTION	 40
#define MAX_HELPER_DEPTH 8

/* Slots move between patch releases, so they are counted from that of a known object's vtable. */
static void read_vtables(struct clr_stacks *stacks)
{
	const struct stack_layout *layout = stacks->layout;
	struct reader r = stacks_reader(stacks);
	u64 manager = read_u64(&r, clr_global(stacks->clr, GLOBAL_CODE_MANAGER));
	u64 known = read_u64(&r, manager);
	u32 slot = 0;

	*hashmap_slot(&stacks->vtables, 0) = TRANSITION_UNKNOWN;
	while (slot < CLR_MAX_GLOBALS && clr_global(stacks->clr, slot) != known)
		slot++;
	if (r.failed || slot == CLR_MAX_GLOBALS)
		return;
	for (u32 i = 0; i < layout->frame.nr_kinds; i++) {
		u64 vtable = clr_global(stacks->clr, slot + layout->frame.first_vtable + i);

		if ((s64)vtable > 0)
			*hashmap_slot(&stacks->vtables, vtable) = layout->frame.kinds[i];
	}
}

static enum transition_kind kind_of(struct clr_stacks *stacks, u64 first_word)
{
	const struct stack_layout *layout = stacks->layout;
	const u64 *kind;

	if (first_word < layout->frame.nr_kinds && !layout->frame.first_vtable)
		return layout->frame.kinds[first_word];
	if (!layout->frame.first_vtable || (s64)first_word <= 0)
		return TRANSITION_UNKNOWN;
	if (!stacks->vtables.len)
		read_vtables(stacks);
	kind = hashmap_find(&stacks->vtables, first_word);
	return kind ? *kind : TRANSITION_UNKNOWN;
}

static void load_pinvoke(struct clr_stacks *stacks, struct regs *regs, u64 address)
{
	struct target *target = stacks->clr->target;

	regs_load(regs, target, target->arch->sp, address + stacks->layout->frame.pinvoke_sp);
	regs_load(regs, target, target->arch->pc, address + stacks->layout->frame.pinvoke_pc);
	regs_load(regs, target, target->arch->fp, address + stacks->layout->frame.pinvoke_fp);
}

/* A helper saves only its own registers, so unwind from there to its managed caller. */
static void load_helper(struct clr_stacks *stacks, struct transition *transition)
{
	struct target *target = stacks->clr->target;
	struct frame frame = { regs_unknown(target->arch) };

	if (stacks->processor->load_helper(target, &frame.regs, transition->address)) {
		transition->regs = frame.regs;
		return;
	}
	for (int depth = 0; depth < MAX_HELPER_DEPTH; depth++) {
		struct frame caller = {};

		if (unwind_native(target, &frame, &caller) != STACK_COMPLETE)
			return;
		if (code_at(stacks, frame_site(&caller))) {
			transition->regs = caller.regs;
			return;
		}
		frame = caller;
	}
}

static void read_helper(struct clr_stacks *stacks, struct reader *r, struct transition *transition)
{
	u64 variables = transition->address + stacks->processor->helper_variables;
	u32 count = transition->kind - TRANSITION_HELPER;

	transition->helper = read_u64(r, transition->address + HELPER_FUNCTION);
	transition->variable_length = 1;
	if (transition->kind == TRANSITION_HELPER_MANY) {
		transition->variable_length = read_u32(r, variables + sizeof(u64));
		count = 1;
	}
	for (u32 i = 0; i < count; i++)
		transition->variables[i] = read_u64(r, variables + i * sizeof(u64));
	load_helper(stacks, transition);
}

static void read_transition(struct clr_stacks *stacks, struct reader *r,
			    struct transition *transition)
{
	const struct clr_processor *processor = stacks->processor;
	const struct arch *arch = r->target->arch;
	struct regs *regs = &transition->regs;
	u64 address = transition->address;

	transition->kind = kind_of(stacks, read_u64(r, address));
	switch (transition->kind) {
	case TRANSITION_UNKNOWN:
	case TRANSITION_MARKER:
		break;
	case TRANSITION_PINVOKE:
		load_pinvoke(stacks, regs, address);
		break;
	case TRANSITION_CALL:
		transition->unsure =
			processor->load_call(r->target, regs, read_u64(r, address + CALL_BLOCK));
		break;
	case TRANSITION_HIJACK:
		transition->unsure = processor->load_hijack(
			r->target, regs, read_u64(r, address + stacks->layout->frame.hijack_block),
			stacks->layout->frame.hijack_size);
		regs_load(regs, r->target, arch->pc, address + HIJACK_PC);
		break;
	case TRANSITION_STOPPED:
		processor->load_context(r->target, regs, read_u64(r, address + STOPPED_CONTEXT));
		break;
	case TRANSITION_FAULT:
		processor->load_context(r->target, regs,
					address + stacks->layout->frame.fault_context);
		break;
	case TRANSITION_THROW:
		processor->load_context(r->target, regs,
					address + stacks->layout->frame.throw_context);
		break;
	default:
		read_helper(stacks, r, transition);
	}
	regs->value[arch->pc] &= r->target->return_mask;
	/* A P/Invoke's Frame stays in the chain between calls, with a null pc. */
	if (!regs->value[arch->pc] || !regs_has(regs, arch->sp))
		regs->known = 0;
}

static void index_transition(struct managed_thread *thread, u64 key)
{
	if ((s64)key > 0 && !hashmap_find(&thread->index, key))
		*hashmap_slot(&thread->index, key) = thread->transitions.len - 1;
}

void thread_read(struct clr_stacks *stacks, struct managed_thread *thread)
{
	const struct stack_layout *layout = stacks->layout;
	struct reader r = stacks_reader(stacks);
	u64 at;

	if (thread->read)
		return;
	thread->read = true;
	thread->stack_base = read_u64(&r, thread->address + layout->thread.stack_base);
	thread->hijacked_slot = read_u64(&r, thread->address + layout->thread.hijacked_slot);
	thread->hijacked_pc =
		read_u64(&r, thread->address + layout->thread.hijacked_pc) & r.target->return_mask;

	at = read_u64(&r, thread->address + layout->thread.top_frame);
	while (at != NO_FRAME && !r.failed && thread->transitions.len < MAX_CHAIN) {
		struct transition transition = { .address = at,
						 .regs = regs_unknown(r.target->arch) };

		read_transition(stacks, &r, &transition);
		vec_push(&thread->transitions, transition);
		if (transition.regs.known)
			index_transition(thread, transition_sp(&transition));
		if (transition.regs.known && transition.kind == TRANSITION_FAULT)
			index_transition(thread, transition_pc(&transition));
		at = read_u64(&r, at + FRAME_NEXT);
	}
	thread->whole = at == NO_FRAME && !r.failed;
}

const struct transition *transition_by(const struct managed_thread *thread, u64 key)
{
	const u64 *index = (s64)key > 0 ? hashmap_find(&thread->index, key) : NULL;

	return index ? &thread->transitions.items[*index] : NULL;
}

bool thread_exceptions(struct clr_stacks *stacks, const struct managed_thread *thread,
		       struct u64_vec *exceptions)
{
	const struct stack_layout *layout = stacks->layout;
	struct reader r = stacks_reader(stacks);
	u64 tracker = read_u64(&r, thread->address + layout->thread.exceptions);

	for (u32 i = 0; tracker && i < MAX_CHAIN; i++) {
		u64 word = read_u64(&r, tracker + layout->tracker.exception);

		if (word)
			vec_push(exceptions, layout->tracker.direct ? word : read_u64(&r, word));
		tracker = read_u64(&r, tracker + layout->tracker.previous);
	}
	return !tracker && !r.failed;
}
