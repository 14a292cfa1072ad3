#include "inspector/base/bigmem.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/target/disasm.h"
#include "inspector/unwind/cfi.h"
#include "inspector/unwind/unwinder.h"

/* A step to or from an interrupted frame may switch stacks. This bounds the loops that can result. */
#define MAX_STACK_SWITCHES 64
#define MAX_ENTRY_BYTES	   128

#define BLOCK_FRAMES		 (2 * MiB / sizeof(struct frame))
#define LEAST_THREADS_FOR_BLOCKS 64

struct walker {
	struct target *target;
	const struct unwind_ops *ops;
	struct walk walk;
	struct stack *stack;
	u64 floor;	     /* the stack pointer of the runtime's last frame */
	bool asked;	     /* resume() has been asked in this run of native frames */
	bool has_record;     /* resume() found a record */
	struct frame record; /* the frame that it gave */
	u32 switches;
};

const char *stack_end_text(enum stack_end end)
{
	static const char *const texts[] = {
		[STACK_NO_REGISTERS] = "its registers are not in the dump",
		[STACK_NO_UNWIND_INFO] = "there is no unwind information for the last frame",
		[STACK_BAD_UNWIND_INFO] = "the last frame's unwind information cannot be applied",
		[STACK_MEMORY_MISSING] = "its memory is not in the dump",
		[STACK_DAMAGED] = "it is damaged",
		[STACK_TOO_DEEP] = "it has more than 1,048,576 frames",
	};

	return texts[end];
}

static void drop_stacks(struct target *target)
{
	struct unwinder *unwinder = target->unwinder;

	for (size_t i = 0; unwinder->stacks && i < target->threads.len; i++)
		if (unwinder->stacks[i].frames.cap)
			vec_free(&unwinder->stacks[i].frames);
	vec_for_each(block, &unwinder->blocks)
		big_free(*block);
	vec_free(&unwinder->blocks);
	unwinder->block_room = 0;
	free(unwinder->stacks);
	unwinder->stacks = NULL;
}

static void unwinder_destroy(void *data)
{
	struct target *target = data;

	drop_stacks(target);
	hashmap_free(&target->unwinder->rules);
	hashmap_free(&target->unwinder->places);
}

struct unwinder *unwinder_get(struct target *target)
{
	if (!target->unwinder) {
		target->unwinder = arena_alloc(&target->arena, sizeof(*target->unwinder));
		target_on_destroy(target, unwinder_destroy, target);
	}
	return target->unwinder;
}

void unwind_set_runtime(struct target *target, const struct unwind_ops *ops, void *context)
{
	struct unwinder *unwinder = unwinder_get(target);

	if (unwinder->ops == ops && (!ops || unwinder->context == context))
		return;
	drop_stacks(target);
	unwinder->ops = ops;
	unwinder->context = context;
}

void unwind_forget_runtime(struct target *target, const void *context)
{
	if (target->unwinder && target->unwinder->context == context)
		unwind_set_runtime(target, NULL, NULL);
}

static void start_caller(const struct frame *frame, struct frame *caller)
{
	caller->regs = frame->regs;
	caller->regs.known &= frame->regs.arch->callee_saved;
	memset(&caller->cfa, 0, sizeof(*caller) - offsetof(struct frame, cfa));
}

static void strip_signature(const struct target *target, struct frame *caller)
{
	if (!(caller->flags & FRAME_INTERRUPTED))
		caller->regs.value[target->arch->pc] &= target->return_mask;
}

enum stack_end unwind_native(struct target *target, struct frame *frame, struct frame *caller)
{
	struct hashmap *cache = &unwinder_get(target)->rules;
	u64 key = address_key(frame_site(frame));
	void **rules = hashmap_find_pointer(cache, key);
	enum stack_end end;

	if (!rules) {
		rules = hashmap_pointer_slot(cache, key);
		*rules = cfi_find(target, key);
	}
	start_caller(frame, caller);
	if (!*rules)
		return STACK_NO_UNWIND_INFO;
	end = cfi_step(target, *rules, frame, caller);
	strip_signature(target, caller);
	return end;
}

/* Accept a guessed return address only if it follows a call instruction. */
static bool accept_guess(struct target *target, u64 sp, struct frame *frame, struct frame *caller)
{
	strip_signature(target, caller);
	if (!follows_call(target, frame_pc(caller)))
		return false;
	frame->cfa = sp;
	frame_set_sp(caller, sp);
	caller->flags |= FRAME_GUESSED;
	return true;
}

/* Apply @guess to the register value @base. */
static bool guess_return(struct target *target, const struct step_guess *guess, u64 base,
			 struct frame *frame, struct frame *caller)
{
	caller->flags |= guess->sp_is_unsure ? FRAME_SP_UNSURE : 0;
	return regs_load(&caller->regs, target, target->arch->pc, base + guess->return_address) &&
	       accept_guess(target, base + guess->caller_sp, frame, caller);
}

/* Whether the function has saved @link in its frame record, or got it from a call of its own. */
static bool is_past_prolog(struct target *target, const struct frame *frame, u64 link)
{
	const struct arch *arch = target->arch;
	u64 record = frame->regs.value[arch->fp] + arch->frame_record.return_address;
	const struct symbol *function = symbol_at(target, frame_pc(frame));
	struct reader r = { target };

	return function && (link - function->start < function->size ||
			    (read_u64(&r, record) & target->return_mask) == link);
}

/* Assume that the frame has pushed nothing, as in a stub or after a call through a bad pointer. */
static bool guess_leaf(struct target *target, struct frame *frame, struct frame *caller)
{
	const struct arch *arch = target->arch;

	start_caller(frame, caller);
	if (!(frame->flags & FRAME_INTERRUPTED))
		return false;
	if (arch->link_reg == NO_REG)
		return guess_return(target, &arch->leaf, frame_sp(frame), frame, caller);
	frame_set_pc(caller, frame->regs.value[arch->link_reg] & target->return_mask);
	/* Unlike a stub, a function may have made room for locals. */
	caller->flags |= symbol_at(target, frame_pc(frame)) ? FRAME_SP_UNSURE : 0;
	return regs_has(&frame->regs, arch->link_reg) &&
	       !is_past_prolog(target, frame, frame_pc(caller)) &&
	       accept_guess(target, frame_sp(frame), frame, caller);
}

/* The code at a program's entry point has no caller, and often no unwind information that says so. */
static bool guess_entry(struct target *target, struct frame *frame, struct frame *caller)
{
	*caller = (struct frame){ regs_unknown(target->arch) };
	frame->cfa = frame_sp(frame);
	return !(frame->flags & FRAME_INTERRUPTED) &&
	       frame_site(frame) - target_auxv(target, AT_ENTRY) < MAX_ENTRY_BYTES &&
	       regs_has(&frame->regs, target->arch->fp) && !frame->regs.value[target->arch->fp];
}

static bool guess_frame_pointer(struct target *target, struct frame *frame, struct frame *caller)
{
	const struct arch *arch = target->arch;
	u64 base = frame->regs.value[arch->fp];

	*caller = (struct frame){ regs_unknown(arch) };
	return regs_has(&frame->regs, arch->fp) && base >= frame_sp(frame) &&
	       target_segment(target, base) == target_segment(target, frame_sp(frame)) &&
	       regs_load(&caller->regs, target, arch->fp, base) &&
	       guess_return(target, &arch->frame_record, base, frame, caller);
}

static bool find_record(struct walker *w)
{
	if (!w->asked && w->ops && w->ops->resume) {
		w->record = (struct frame){ regs_unknown(w->target->arch) };
		w->has_record = w->ops->resume(&w->walk, w->floor, &w->record) &&
				frame_sp(&w->record) > w->floor;
	}
	w->asked = true;
	return w->has_record;
}

static enum stack_end take_record(struct walker *w, struct frame *caller)
{
	*caller = w->record;
	caller->flags |= FRAME_RESUMED;
	w->floor = frame_sp(caller);
	w->asked = w->has_record = false;
	return STACK_COMPLETE;
}

static bool is_outermost(const struct frame *caller)
{
	return !regs_has(&caller->regs, caller->regs.arch->pc) ||
	       (!frame_pc(caller) && !(caller->flags & FRAME_INTERRUPTED));
}

static bool leads_outward(struct walker *w, const struct frame *frame, const struct frame *caller)
{
	if (is_outermost(caller) || frame_sp(caller) > frame_sp(frame))
		return true;
	/* The return address is in a register: in a leaf on arm64, and in vfork() and longjmp(). */
	return ((caller->flags | frame->flags) & FRAME_INTERRUPTED) &&
	       w->switches++ < MAX_STACK_SWITCHES;
}

/* Whether the step from @frame to @caller skips the runtime's record on the same stack. */
static bool passes_record(const struct walker *w, const struct frame *frame,
			  const struct frame *caller)
{
	u64 sp = frame_sp(&w->record);

	return frame_sp(frame) <= sp && sp < frame_sp(caller) && !(frame->flags & FRAME_SIGNAL) &&
	       target_segment(w->target, frame_sp(frame)) == target_segment(w->target, sp);
}

static enum stack_end step_native(struct walker *w, struct frame *frame, struct frame *caller)
{
	enum stack_end end = unwind_native(w->target, frame, caller);

	if (end == STACK_NO_UNWIND_INFO &&
	    (guess_entry(w->target, frame, caller) || guess_leaf(w->target, frame, caller) ||
	     (!find_record(w) && guess_frame_pointer(w->target, frame, caller))))
		end = STACK_COMPLETE;
	if (!end && !leads_outward(w, frame, caller))
		end = STACK_DAMAGED;
	if (find_record(w) && (end || is_outermost(caller) || passes_record(w, frame, caller))) {
		frame->cfa = MAX(frame_sp(&w->record), frame_sp(frame));
		return take_record(w, caller);
	}
	return end;
}

static enum stack_end step(struct walker *w, struct frame *frame, struct frame *caller)
{
	enum step_result result = STEP_NOT_MINE;

	if (w->ops) {
		start_caller(frame, caller);
		result = w->ops->step(&w->walk, frame, caller);
	}
	if (result == STEP_NOT_MINE)
		return step_native(w, frame, caller);
	frame->flags |= FRAME_RUNTIME;
	w->floor = MAX(w->floor, frame_sp(frame));
	w->asked = w->has_record = false;
	if (result == STEP_OUTERMOST) {
		caller->regs.known = 0;
		frame->cfa = frame->cfa ?: frame_sp(frame);
		return STACK_COMPLETE;
	}
	if (result == STEP_DONE && leads_outward(w, frame, caller)) {
		frame->cfa = frame_sp(caller);
		return STACK_COMPLETE;
	}
	if (find_record(w)) {
		frame->cfa = frame_sp(&w->record);
		return take_record(w, caller);
	}
	if (target_dumped(w->target, frame_sp(frame), 1).failed)
		return STACK_MEMORY_MISSING;
	return result == STEP_DONE ? STACK_DAMAGED : STACK_BAD_UNWIND_INFO;
}

static enum stack_end walk_frames(struct walker *w)
{
	const struct thread *thread = w->stack->thread;
	struct frame next = { regs_unknown(w->target->arch), .flags = FRAME_INTERRUPTED };

	next.regs.known = arch_all_regs(w->target->arch);
	memcpy(next.regs.value, thread->regs, sizeof(thread->regs));
	if (!thread->has_regs) {
		if (!find_record(w))
			return STACK_NO_REGISTERS;
		take_record(w, &next);
	}
	while (!is_outermost(&next)) {
		enum stack_end end;

		if (w->stack->frames.len == MAX_FRAMES) {
			vec_last(&w->stack->frames).cfa = 0;
			return STACK_TOO_DEEP;
		}
		vec_push(&w->stack->frames, next);
		end = step(w, &vec_last(&w->stack->frames), &next);
		if (end) {
			vec_last(&w->stack->frames).cfa = 0;
			return end;
		}
		strip_signature(w->target, &next);
	}
	return STACK_COMPLETE;
}

/* Move the frames to a huge page. With many threads, page faults would cost more than the walks. */
static void pack_frames(struct unwinder *unwinder, struct stack *stack)
{
	size_t count = stack->frames.len;
	struct frame *place;
	struct error err;

	if (!count || count > BLOCK_FRAMES / 8)
		return;
	if (count > unwinder->block_room) {
		place = big_alloc(BLOCK_FRAMES, sizeof(*place), &err);
		if (!place)
			return;
		vec_push(&unwinder->blocks, place);
		unwinder->block_room = BLOCK_FRAMES;
	}
	unwinder->block_room -= count;
	place = vec_last(&unwinder->blocks) + unwinder->block_room;
	memcpy(place, stack->frames.items, count * sizeof(*place));
	vec_free(&stack->frames);
	stack->frames.items = place;
	stack->frames.len = count;
}

const struct stack *thread_stack(struct target *target, const struct thread *thread)
{
	struct unwinder *unwinder = unwinder_get(target);
	struct walker w = { target, unwinder->ops, .walk.context = unwinder->context };

	if (!unwinder->stacks)
		unwinder->stacks = xcalloc(target->threads.len, sizeof(*unwinder->stacks));
	w.walk.stack = w.stack = &unwinder->stacks[thread - target->threads.items];
	if (!w.stack->thread) {
		w.stack->thread = thread;
		w.stack->end = walk_frames(&w);
		if (target->threads.len >= LEAST_THREADS_FOR_BLOCKS)
			pack_frames(unwinder, w.stack);
	}
	return w.stack;
}
