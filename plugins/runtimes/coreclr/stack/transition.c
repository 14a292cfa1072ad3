/* What the runtime notes about a thread: its chain of Frames, and its exceptions in flight. */
#include "plugins/runtimes/coreclr/stack/internal.h"
#include "plugins/runtimes/coreclr/stack/unwind_codes.h"

#define GLOBAL_CODE_MANAGER 1

#define FRAME_NEXT 8
#define MAX_CHAIN  (1u << 16)

#define CALL_BLOCK	     16
#define BLOCK_ARGUMENTS_SIZE 48 /* the callee-saved registers and the return address follow */
#define HIJACK_PC	     16
#define HIJACK_BLOCK	     32
#define STOPPED_CONTEXT	     16

#define HELPER_FUNCTION	    40
#define HELPER_REGS	    64
#define HELPER_PC	    216
#define HELPER_SP	    224
#define HELPER_VARIABLES    232
#define HELPER_NR_VARIABLES 240
#define MAX_HELPER_DEPTH    8

/* In a CONTEXT: sixteen registers in the processor's order, and then the pc. */
#define CONTEXT_REGS 120

static const u8 saved_order[] = { R_12, R_13, R_14, R_15, R_BX, R_BP };
#define SAVED_SIZE (ARRAY_SIZE(saved_order) * sizeof(u64))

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

static void load_saved(struct target *target, struct regs *regs, u64 address)
{
	for (size_t i = 0; i < ARRAY_SIZE(saved_order); i++)
		regs_load(regs, target, saved_order[i], address + i * sizeof(u64));
}

static void load_context(struct target *target, struct regs *regs, u64 context)
{
	for (u32 i = 0; i < R_IP; i++)
		regs_load(regs, target, reg_from_processor(i),
			  context + CONTEXT_REGS + i * sizeof(u64));
	regs_load(regs, target, R_IP, context + CONTEXT_REGS + R_IP * sizeof(u64));
}

/* A block has @size bytes of arguments or results, the callee-saved registers, and a pc. */
static void load_block(struct target *target, struct transition *transition, u64 block, u64 size)
{
	u64 pc = block + size + SAVED_SIZE;

	transition->unsure = (struct range){ block, block + size };
	load_saved(target, &transition->regs, block + size);
	regs_load(&transition->regs, target, R_IP, pc);
	regs_set(&transition->regs, R_SP, pc + sizeof(u64), 0);
}

static void load_pinvoke(struct clr_stacks *stacks, struct regs *regs, u64 address)
{
	struct target *target = stacks->clr->target;

	regs_load(regs, target, R_SP, address + stacks->layout->frame.pinvoke_sp);
	regs_load(regs, target, R_IP, address + stacks->layout->frame.pinvoke_pc);
	regs_load(regs, target, R_BP, address + stacks->layout->frame.pinvoke_fp);
}

/* A helper notes its own registers, and leaves it to whoever asks to find its managed caller. */
static void load_helper(struct clr_stacks *stacks, struct transition *transition)
{
	struct target *target = stacks->clr->target;
	struct frame frame = { regs_unknown(target->arch) };

	load_saved(target, &frame.regs, transition->address + HELPER_REGS);
	regs_load(&frame.regs, target, R_IP, transition->address + HELPER_PC);
	regs_load(&frame.regs, target, R_SP, transition->address + HELPER_SP);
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
	u64 address = transition->address;
	u32 count = transition->kind - TRANSITION_HELPER;

	transition->helper = read_u64(r, address + HELPER_FUNCTION);
	transition->variable_length = 1;
	if (transition->kind == TRANSITION_HELPER_MANY) {
		transition->variable_length = read_u32(r, address + HELPER_NR_VARIABLES);
		count = 1;
	}
	for (u32 i = 0; i < count; i++)
		transition->variables[i] =
			read_u64(r, address + HELPER_VARIABLES + i * sizeof(u64));
	load_helper(stacks, transition);
}

static void read_transition(struct clr_stacks *stacks, struct reader *r,
			    struct transition *transition)
{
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
		load_block(r->target, transition, read_u64(r, address + CALL_BLOCK),
			   BLOCK_ARGUMENTS_SIZE);
		break;
	case TRANSITION_HIJACK:
		load_block(r->target, transition, read_u64(r, address + HIJACK_BLOCK),
			   stacks->layout->frame.hijack_regs);
		regs_load(regs, r->target, R_IP, address + HIJACK_PC);
		break;
	case TRANSITION_STOPPED:
		load_context(r->target, regs, read_u64(r, address + STOPPED_CONTEXT));
		break;
	case TRANSITION_FAULT:
		load_context(r->target, regs, address + stacks->layout->frame.fault_context);
		break;
	case TRANSITION_THROW:
		load_context(r->target, regs, address + stacks->layout->frame.throw_context);
		break;
	default:
		read_helper(stacks, r, transition);
	}
	/* A P/Invoke's Frame stays in the chain between calls, with a null pc. */
	if (!regs->value[R_IP] || !regs_has(regs, R_SP))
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
	u64 at, hijack = thread->address + layout->thread.hijacked_pc;

	if (thread->read)
		return;
	thread->read = true;
	thread->stack_base = read_u64(&r, thread->address + layout->thread.stack_base);
	thread->hijacked_slot = read_u64(&r, hijack + sizeof(u64));
	thread->hijacked_pc = read_u64(&r, hijack);

	at = read_u64(&r, thread->address + layout->thread.top_frame);
	while (at != NO_FRAME && !r.failed && thread->transitions.len < MAX_CHAIN) {
		struct transition transition = { .address = at,
						 .regs = regs_unknown(r.target->arch) };

		read_transition(stacks, &r, &transition);
		vec_push(&thread->transitions, transition);
		if (transition.regs.known)
			index_transition(thread, transition.regs.value[R_SP]);
		if (transition.regs.known && transition.kind == TRANSITION_FAULT)
			index_transition(thread, transition.regs.value[R_IP]);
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
