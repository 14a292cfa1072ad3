/*
 * Stepping through Java frames. A thread that leaves Java code records its last frame in a
 * JavaFrameAnchor. When native code calls Java again, that anchor is saved in the entry frame.
 */
#include "plugins/runtimes/hotspot/code.h"

/* How far above a frame's stack pointer its continuation entry can lie. */
#define MAX_ENTRY_DISTANCE (4 * KiB)
/* A ContinuationEntry is not exported. It has its Continuation among its first words. */
#define ENTRY_FIRST_WORDS 3
#define MAX_ENTRY_FRAME	  256

/* What walk->data holds. */
enum {
	WALK_STARTED,
	WALK_ANCHOR, /* the address of the one that has not been used yet, or 0 */
};

static u64 next_anchor(struct peek *p, struct walk *walk)
{
	const u64 *thread = hashmap_find(&p->jvm->native_threads, walk->stack->thread->tid);

	if (!walk->data[WALK_STARTED] && thread)
		walk->data[WALK_ANCHOR] = *thread + peek_export(p, "JavaThread::_anchor");
	walk->data[WALK_STARTED] = true;
	return walk->data[WALK_ANCHOR];
}

/* Make @frame the one in the next anchor, if that is set and lies at or above @lowest. */
static bool load_anchor(struct walk *walk, u64 lowest, struct frame *frame)
{
	struct peek p = jvm_peek(((struct heap *)walk->context)->runtime.private);
	u64 anchor = next_anchor(&p, walk);
	u64 sp = peek_u64(&p, anchor, "JavaFrameAnchor::_last_Java_sp");
	u64 pc = peek_u64(&p, anchor, "JavaFrameAnchor::_last_Java_pc");
	u64 fp = peek_u64(&p, anchor, "JavaFrameAnchor::_last_Java_fp");

	if (!pc)
		pc = read_return_address(&p, sp - WORD);
	if (p.mem.failed || !sp || sp < lowest)
		return false;
	frame_set_pc(frame, pc);
	frame_set_sp(frame, sp);
	if (fp)
		regs_set(&frame->regs, frame->regs.arch->fp, fp, 0);
	frame->flags &= ~FRAME_INTERRUPTED;
	return true;
}

static bool jvm_resume(struct walk *walk, u64 above, struct frame *frame)
{
	return load_anchor(walk, above + 1, frame);
}

static bool returns_to_java(struct jvm *jvm, const struct frame *caller)
{
	struct blob blob;

	return blob_find(jvm, frame_pc(caller), &blob);
}

static bool step_interpreted(struct peek *p, const struct frame *frame, struct frame *caller)
{
	u64 fp = frame_fp(frame);

	caller->data[DATA_SP] = read_u64(&p->mem, frame_slot(fp, SLOT_SENDER_SP));
	return method_name(p->jvm, interpreted_scope(p, fp).method) && !p->mem.failed &&
	       jvm_leave_by_fp(p->mem.target, frame, caller);
}

static bool step_entry(struct peek *p, struct walk *walk, const struct frame *frame,
		       struct frame *caller)
{
	const struct jvm_processor *processor = p->jvm->processor;
	u64 slot = entry_wrapper_slot(p, frame);

	walk->data[WALK_ANCHOR] =
		read_u64(&p->mem, slot) + peek_export(p, "JavaCallWrapper::_anchor");
	if (p->mem.failed || !jvm_leave_by_fp(p->mem.target, frame, caller))
		return false;
	for (size_t i = 0; i < processor->nr_entry_saved; i++)
		regs_load(&caller->regs, p->mem.target, processor->entry_saved[i],
			  slot - (i + 1) * WORD);
	return true;
}

struct running {
	struct jvm *jvm;
	const struct blob *blob;
};

static bool is_generated(void *context, u64 pc)
{
	struct blob blob;

	return blob_find(((struct running *)context)->jvm, pc, &blob);
}

static bool has_map(void *context, u64 pc)
{
	const struct running *running = context;
	struct frame_map map;

	return frame_map_find(running->jvm, running->blob, pc, &map);
}

/* Step a frame that is not at a safepoint. A return address with an oop map is at a safepoint. */
static bool step_running(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
			 struct frame *caller)
{
	struct peek p = jvm_peek(jvm);
	s16 complete = peek_u16(&p, blob->address, "CodeBlob::_frame_complete_offset");
	struct running running = { jvm, blob };
	struct jit_code code = {
		.target = p.mem.target,
		.jdk = jvm->major,
		.start = blob->code,
		.end = blob->end,
		.frame_size = blob->frame_size,
		.built_at = blob->code + MAX(complete, 0),
		.is_method = blob->method,
		.is_interpreter = in_interpreter(jvm, frame_pc(frame)),
		.context = &running,
		.is_generated = is_generated,
		.has_map = has_map,
	};

	if (!(frame->flags & FRAME_INTERRUPTED) &&
	    has_map(&running, blob_original_pc(&p, blob, frame_pc(frame), frame_own_sp(frame))))
		return false;
	return jvm->processor->leave_running(&code, frame, caller);
}

/* A frame that was reached from a Java frame or from an anchor is at a safepoint. */
static bool may_be_running(const struct walk *walk, const struct frame *frame)
{
	if (frame->flags & FRAME_INTERRUPTED)
		return true;
	return frame != walk->stack->frames.items &&
	       (!(frame[-1].flags & FRAME_RUNTIME) || frame[-1].data[DATA_KIND] == JAVA_STUB);
}

static bool is_call_stub_return(struct peek *p, u64 pc)
{
	return pc == peek_u64(p, STATIC, "StubRoutines::_call_stub_return_address");
}

/*
 * Is the interpreter still building, or has it already removed, the frame of a method called from
 * non-interpreted code? The frame pointer may then be the caller's, and point to an older
 * interpreted frame.
 */
static bool is_between_frames(struct peek *p, const struct frame *frame)
{
	u32 reg = frame->regs.arch->link_reg;
	struct peek saved = *p;
	struct blob blob;
	u64 fp = frame_fp(frame), link;

	if (!(frame->flags & FRAME_INTERRUPTED) || !regs_has(&frame->regs, reg))
		return false;
	link = frame->regs.value[reg] & p->mem.target->return_mask;
	return (link != read_return_address(&saved, fp + WORD) ||
		frame_sp(frame) == frame_slot(fp, p->jvm->processor->last_fixed_slot)) &&
	       (is_call_stub_return(p, link) || (blob_find(p->jvm, link, &blob) && blob.method));
}

static bool is_continuation_entry(struct jvm *jvm, u64 address)
{
	struct peek p = jvm_peek(jvm);

	for (u64 i = 0; i < ENTRY_FIRST_WORDS; i++) {
		u64 object =
			jvm_stack_ref(jvm->heap, address, read_u64(&p.mem, address + i * WORD));

		if (ends_with(klass_name(&p, klass_of_object(&p, object)), "Continuation"))
			return true;
	}
	return false;
}

/*
 * A resumed virtual thread gets only its innermost frames back. The last of those returns to a stub
 * that thaws more. Above that is the frame from which its carrier entered it.
 */
static bool step_barrier(struct peek *p, const struct walk *walk, const struct frame *frame,
			 struct frame *caller)
{
	const u64 *thread = hashmap_find(&p->jvm->native_threads, walk->stack->thread->tid);
	u64 size = MIN(peek_export(p, "JavaThread"), 64 * KiB), entry = 0;

	for (u64 offset = 0; thread && !entry && offset < size; offset += WORD) {
		u64 word = read_u64(&p->mem, *thread + offset);

		if (word - frame_sp(frame) < MAX_ENTRY_DISTANCE &&
		    is_continuation_entry(p->jvm, word))
			entry = word;
	}
	/* Its size is not exported, but the first code address in it is the return address. */
	for (u64 cfa = entry + ENTRY_FIRST_WORDS * WORD; entry && cfa < entry + MAX_ENTRY_FRAME;
	     cfa += WORD)
		if (jvm_leave(p->mem.target, cfa, caller) && returns_to_java(p->jvm, caller))
			return true;
	return false;
}

static bool step_blob(struct peek *p, const struct blob *blob, struct frame *frame,
		      struct frame *caller)
{
	u64 sp = frame_own_sp(frame);

	frame->regs.value[frame->regs.arch->pc] = blob_original_pc(p, blob, frame_pc(frame), sp);
	return blob->frame_size && jvm_leave(p->mem.target, sp + blob->frame_size, caller) &&
	       returns_to_java(p->jvm, caller);
}

static enum step_result jvm_step(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct peek p = jvm_peek(((struct heap *)walk->context)->runtime.private);
	struct blob blob;
	bool anchored, sp_is_known, done;

	if (!blob_find(p.jvm, frame_pc(frame), &blob))
		return STEP_NOT_MINE;
	/*
	 * Native unwinding can be a few words off, or give a pc without an oop map, so prefer the
	 * anchor.
	 */
	anchored = load_anchor(walk, frame_sp(frame), frame);
	if (anchored && !blob_find(p.jvm, frame_pc(frame), &blob))
		return STEP_NOT_MINE;
	walk->data[WALK_ANCHOR] = 0;
	sp_is_known = anchored || !(frame->flags & FRAME_SP_UNSURE);

	frame->data[DATA_KIND] = blob.method ? JAVA_COMPILED : JAVA_STUB;
	if (is_call_stub_return(&p, frame_pc(frame))) {
		frame->data[DATA_KIND] = JAVA_ENTRY;
		done = step_entry(&p, walk, frame, caller);
	} else if (in_interpreter(p.jvm, frame_pc(frame)) && !is_between_frames(&p, frame)) {
		frame->data[DATA_KIND] = JAVA_INTERPRETED;
		done = step_interpreted(&p, frame, caller);
	} else if (sp_is_known && !anchored && may_be_running(walk, frame) &&
		   step_running(p.jvm, &blob, frame, caller)) {
		done = true;
	} else if (!sp_is_known || (frame->flags & FRAME_INTERRUPTED)) {
		done = false;
	} else if (!blob.frame_size && step_barrier(&p, walk, frame, caller)) {
		frame->data[DATA_KIND] = JAVA_BARRIER;
		done = true;
	} else {
		done = step_blob(&p, &blob, frame, caller);
	}
	frame->data[DATA_FAILED] = !done;
	return done ? STEP_DONE : STEP_FAILED;
}

/*
 * A method's calls may pass through stubs after its code. Such a frame is not a second call of the
 * method.
 */
static bool is_in_call_stub(struct peek *p, const struct blob *blob, const struct frame *frame)
{
	return frame->cfa == frame_sp(frame) &&
	       frame_pc(frame) >=
		       blob->address + peek_u32(p, blob->address, "nmethod::_stub_offset");
}

static u32 jvm_describe(void *context, const struct frame *frame, struct place *places)
{
	struct peek p = jvm_peek(((struct heap *)context)->runtime.private);
	struct scope scopes[MAX_PLACES];
	struct blob blob;
	u32 count = 1;

	if (frame->data[DATA_KIND] == JAVA_ENTRY) {
		places->function = "[call from native code]";
		return 1;
	}
	if (frame->data[DATA_KIND] == JAVA_BARRIER) {
		places->function = "[older frames of the virtual thread, on the heap]";
		return 1;
	}
	if (frame->data[DATA_KIND] == JAVA_INTERPRETED) {
		scopes[0] = interpreted_frame_scope(&p, frame);
	} else if (!blob_find(p.jvm, frame_pc(frame), &blob)) {
		return 0;
	} else if (blob.method && is_in_call_stub(&p, &blob, frame)) {
		places->function = "[call stub]";
		return 1;
	} else if (blob.method) {
		count = blob_scopes(p.jvm, &blob, frame_pc(frame), scopes);
	} else {
		places->function = blob_name(p.jvm, &blob);
		return 1;
	}
	for (u32 i = 0; i < count; i++)
		places[i] = scope_place(p.jvm, &scopes[i]);
	return count;
}

static bool jvm_find_code(void *context, u64 address, struct code_range *code)
{
	struct jvm *jvm = ((struct heap *)context)->runtime.private;
	struct blob blob;

	if (!blob_find(jvm, address, &blob))
		return false;
	code->start = blob.code;
	code->end = blob.end;
	code->name = blob.method ? method_name(jvm, blob.method) : blob_name(jvm, &blob);
	return code->name;
}

const struct unwind_ops jvm_unwind_ops = {
	.step = jvm_step,
	.resume = jvm_resume,
	.describe = jvm_describe,
	.find_code = jvm_find_code,
};
