/* What a thread holds: the references in its frames, and its JNI handles. */
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/hotspot/code.h"

/* Not exported: where a JavaCallWrapper keeps its caller's JNI handles. */
#define WRAPPER_HANDLES 8

#define MAX_HANDLE_BLOCKS (1u << 20)
#define MAX_OPERAND_BYTES (2 * MiB)

struct frame_scan {
	struct peek p;
	const struct stack *stack;
	u32 index;
	struct root root;
	u64 sp;		       /* of the frame; at first, the far end of the stack */
	u64 callee_locals_end; /* an interpreted callee's parameters overlap the caller's operands */
};

static u64 present(const struct frame_scan *scan, u64 address)
{
	return jvm_stack_ref(scan->p.jvm->heap, scan->sp, address);
}

static void add_local(struct frame_scan *scan, const struct scope *scope, const char *name,
		      u32 flags, u64 value)
{
	struct jvm *jvm = scan->p.jvm;
	struct root root = scan->root;
	struct place place;

	if (!heap_region_at(jvm->heap, value))
		return;
	place = scope_place(jvm, scope);
	root.flags = flags;
	java_add_local(jvm->heap, root, &place, name, value);
}

/* A class is not unloaded while one of its methods runs. */
static void add_own_class(struct frame_scan *scan, const struct scope *scope)
{
	u64 klass = method_klass(&scan->p, scope->method);

	add_local(scan, scope, "<class>", 0, klass_unloadable_mirror(&scan->p, klass));
}

/* The top of the operand stack. Below it are a callee's locals or unused space. */
static u64 operands_top(struct frame_scan *scan, const struct frame *frame)
{
	u64 fp = frame_fp(frame), top = MAX(frame_own_sp(frame), scan->callee_locals_end), noted;

	if (!scan->p.jvm->processor->reserves_operands)
		return top;
	/* last_sp is set only during a call. From JDK 22 on it is an offset in words. */
	noted = read_u64(&scan->p.mem, frame_slot(fp, SLOT_LAST_SP));
	return MAX(MAX(top, frame_sp(frame)), (s64)noted < 0 ? fp + noted * WORD : noted);
}

/* The interpreter has no oop maps. A slot of unknown type may be a number or a stale value. */
static void scan_interpreted(struct frame_scan *scan, const struct frame *frame)
{
	struct peek *p = &scan->p;
	const struct jvm_processor *processor = p->jvm->processor;
	u64 fp = frame_fp(frame), end = frame_slot(fp, processor->last_fixed_slot);
	u64 start = operands_top(scan, frame);
	struct scope scope = interpreted_frame_scope(p, frame);
	u64 constant = peek_u64(p, scope.method, "Method::_constMethod");
	u16 nr_locals = peek_u16(p, constant, "ConstMethod::_max_locals");
	u16 nr_parameters = peek_u16(p, constant, "ConstMethod::_size_of_parameters");
	u64 locals = read_u64(&p->mem, frame_slot(fp, processor->locals_slot));

	/* From JDK 21 on it is an offset in words, so that the frame can be moved. */
	if (locals < fp)
		locals = fp + locals * WORD;
	for (u32 i = 0; i < MAX(nr_locals, nr_parameters) && !p->mem.failed; i++) {
		u64 value = present(scan, read_u64(&p->mem, locals - (u64)i * WORD));
		struct variable variable;

		if (!heap_region_at(p->jvm->heap, value))
			continue;
		variable = scope_variable(p->jvm, &scope, i);
		if (variable.is_ref != NO)
			add_local(scan, &scope, variable.name,
				  variable.is_ref == YES ? 0 : ROOT_CONSERVATIVE, value);
	}
	p->mem.failed |= start < end && end - start > MAX_OPERAND_BYTES;
	for (u64 slot = start; slot < end && !p->mem.failed; slot += WORD)
		add_local(scan, &scope, NULL, ROOT_CONSERVATIVE,
			  present(scan, read_u64(&p->mem, slot)));
	add_own_class(scan, &scope);
	scan->callee_locals_end = locals + WORD;
}

static u64 stack_slot(struct peek *p, const struct frame *frame, u32 location)
{
	return frame_own_sp(frame) + (u64)(location - first_stack_location(p)) * sizeof(u32);
}

/* If @callee is a stub, the address at which it saved the register @location; otherwise 0. */
static u64 saved_by_stub(struct peek *p, const struct frame *callee, u32 location)
{
	struct map_entry entry;
	struct frame_map map;
	struct blob blob;

	if (callee->data[DATA_KIND] != JAVA_STUB || !blob_find(p->jvm, frame_pc(callee), &blob) ||
	    !frame_map_find(p->jvm, &blob, frame_pc(callee), &map))
		return 0;
	while (frame_map_next(p->jvm, &map, &entry))
		if (entry.kind == MAP_SAVED && entry.other == location)
			return stack_slot(p, callee, entry.location);
	return 0;
}

u64 frame_read_entry(struct peek *p, const struct stack *stack, const struct frame *frame,
		     const struct map_entry *entry)
{
	u64 slot = 0;

	if (entry->location >= first_stack_location(p))
		slot = stack_slot(p, frame, entry->location);
	else if (entry->location == p->jvm->processor->fp_location)
		slot = frame->regs.saved_at[frame->regs.arch->fp];
	else if (frame != stack->frames.items)
		slot = saved_by_stub(p, frame - 1, entry->location);
	if (entry->kind == MAP_NARROW)
		return ref_widen(&p->jvm->heap->runtime.encoding, read_u32(&p->mem, slot));
	return read_u64(&p->mem, slot);
}

/* Name a reference after the outermost variable that is kept there. */
static void add_compiled_local(struct frame_scan *scan, const struct blob *blob,
			       const struct scope *scopes, u32 count, u32 location, u64 value)
{
	struct jvm *jvm = scan->p.jvm;

	for (u32 i = count; i--;) {
		int slot = scope_slot_at(jvm, blob, &scopes[i], location);

		if (slot >= 0) {
			add_local(scan, &scopes[i], scope_variable(jvm, &scopes[i], slot).name, 0,
				  value);
			return;
		}
	}
	add_local(scan, &scopes[count - 1], NULL, 0, value);
}

static void scan_compiled(struct frame_scan *scan, const struct frame *frame,
			  const struct blob *blob)
{
	struct jvm *jvm = scan->p.jvm;
	struct scope scopes[MAX_PLACES];
	u32 count = blob_scopes(jvm, blob, frame_pc(frame), scopes);
	struct map_entry entry;
	struct frame_map map;

	jvm_add_constants(jvm, blob, scan->root.tid, 0);
	if (!frame_map_find(jvm, blob, frame_pc(frame), &map)) {
		scan->p.mem.failed = true;
		return;
	}
	while (frame_map_next(jvm, &map, &entry))
		if (entry.kind == MAP_WIDE || entry.kind == MAP_NARROW)
			add_compiled_local(scan, blob, scopes, count, entry.location,
					   present(scan, frame_read_entry(&scan->p, scan->stack,
									  frame, &entry)));
	for (u32 i = 0; i < count; i++)
		add_own_class(scan, &scopes[i]);
	scan->p.mem.failed |= map.left && map.stream.failed;
}

/* While a call is being resolved, its arguments are in no map. */
static void scan_stub(struct frame_scan *scan, const struct frame *frame, const struct blob *blob)
{
	if (peek_u8(&scan->p, blob->address,
		    "CodeBlob::_caller_must_gc_arguments|RuntimeStub::_caller_must_gc_arguments"))
		scan_stack_range(scan->p.jvm->heap, scan->stack->thread, frame_sp(frame),
				 scan->index + 1 < scan->stack->frames.len ? frame[1].cfa
									   : frame->cfa);
}

static void add_jni_locals(struct frame_scan *scan, u64 block)
{
	struct root root = { .name = "JNI local reference",
			     .kind = ROOT_STACK,
			     .tid = scan->root.tid };
	struct peek p = jvm_peek(scan->p.jvm);
	struct heap *heap = p.jvm->heap;
	u64 capacity = (u8)peek_export(&p, "JNIHandleBlock::block_size_in_oops");
	u32 index = heap_add_root(heap, &root);

	for (u32 left = MAX_HANDLE_BLOCKS; block && left && !p.mem.failed; left--) {
		u64 slots = block + peek_export(&p, "JNIHandleBlock::_handles");
		u32 top = peek_u32(&p, block, "JNIHandleBlock::_top");

		/* A free slot holds a tagged link, which is no object's address. */
		for (u64 i = 0; i < MIN(top, capacity); i++)
			heap_add_hold(heap, index,
				      present(scan, read_u64(&p.mem, slots + i * WORD)), 0, 0);
		block = top < capacity ? 0 : peek_u64(&p, block, "JNIHandleBlock::_next");
	}
	if (p.mem.failed)
		heap_lacks(heap, LACKS_ROOTS, "some JNI local references cannot be read");
}

static void scan_java_frame(struct frame_scan *scan, const struct frame *frame)
{
	struct peek *p = &scan->p;
	struct blob blob;
	u64 wrapper;

	if (frame->data[DATA_KIND] == JAVA_INTERPRETED) {
		scan_interpreted(scan, frame);
	} else if (frame->data[DATA_KIND] == JAVA_ENTRY) {
		wrapper = read_u64(&p->mem, entry_wrapper_slot(p, frame));
		add_jni_locals(scan, read_u64(&p->mem, wrapper + WRAPPER_HANDLES));
	} else if (!blob_find(p->jvm, frame_pc(frame), &blob)) {
		p->mem.failed = true;
	} else if (blob.method) {
		scan_compiled(scan, frame, &blob);
	} else {
		scan_stub(scan, frame, &blob);
	}
}

/*
 * Is the JVM moving a virtual thread's frames to or from the heap? The innermost Java frame is then the
 * one from which the carrier entered the virtual thread, or the stub that thaws frames.
 */
static bool is_switching(struct jvm *jvm, const struct stack *stack)
{
	struct blob blob;

	vec_for_each(frame, &stack->frames)
		if (frame->flags & FRAME_RUNTIME)
			return frame->data[DATA_KIND] == JAVA_BARRIER ||
			       (blob_find(jvm, frame_pc(frame), &blob) && blob.method &&
				ends_with(method_name(jvm, blob.method) ?: "",
					  ".Continuation.enterSpecial"));
	return false;
}

/*
 * A stack chunk gives up frames before they are copied to the stack. So scan all of each chunk that the
 * @words of that stack point to.
 */
static void scan_thawing_chunks(struct heap *heap, const struct thread *thread, struct cursor words)
{
	struct hashmap seen = {};
	struct object chunk;

	while (cursor_left(&words) >= WORD)
		if (object_at(heap, cursor_u64(&words), &chunk) && jvm_is_chunk(chunk.type) &&
		    !(*hashmap_slot(&seen, chunk.pos))++)
			scan_stack_range(heap, thread, chunk.address + chunk.type->base_size,
					 chunk.address + chunk.size);
	hashmap_free(&seen);
}

/* True if every Java frame was found. */
static bool scan_frames(struct frame_scan *scan)
{
	bool whole = true, in_java = false;

	vec_for_each(frame, &scan->stack->frames) {
		if (!(frame->flags & FRAME_RUNTIME))
			continue;
		scan->index = frame - scan->stack->frames.items;
		scan->sp = frame_sp(frame);
		scan->root.frame = scan->index + 1;
		scan->p.mem.failed = frame->data[DATA_FAILED];
		if (!scan->p.mem.failed)
			scan_java_frame(scan, frame);
		if (scan->p.mem.failed)
			scan_frame(scan->p.jvm->heap, scan->stack, scan->index);
		whole &= !frame->data[DATA_FAILED];
		in_java = frame->data[DATA_KIND] != JAVA_ENTRY;
	}
	return whole && !in_java;
}

void jvm_add_stack_roots(struct jvm *jvm, const struct java_thread *thread)
{
	struct frame_scan scan = { .p = jvm_peek(jvm) };
	struct peek p = jvm_peek(jvm);
	u64 native = thread->native, anchor = native + peek_export(&p, "JavaThread::_anchor");
	u64 last_sp = peek_u64(&p, anchor, "JavaFrameAnchor::_last_Java_sp");
	struct range stack = peek_thread_stack(&p, native);
	/* Such a thread may have references anywhere. */
	bool running = thread_is_running(&p, native), switching;

	scan.sp = stack.start;
	scan.root.tid = thread->thread ? thread->thread->tid : 0;
	add_jni_locals(&scan,
		       peek_u64(&p, native, "JavaThread::_active_handles|Thread::_active_handles"));
	if (!thread->thread) {
		if (last_sp || running || p.mem.failed)
			heap_lacks(jvm->heap, LACKS_ROOTS,
				   "the dump lacks some of the JVM's threads");
		return;
	}
	scan.stack = heap_stack(jvm->heap, thread->thread);
	switching = is_switching(jvm, scan.stack);
	if (!scan_frames(&scan) || switching || (last_sp && !scan.root.frame) ||
	    (running && !last_sp)) {
		u64 sp = thread_sp(jvm->heap->target, thread->thread);
		struct cursor words =
			target_dumped(jvm->heap->target, sp, stack.end - MIN(stack.end, sp));

		scan_thread(jvm->heap, thread->thread, stack.end);
		if (switching)
			scan_thawing_chunks(jvm->heap, thread->thread, words);
		jvm_guess_constants(jvm, words, scan.root.tid);
	}
}
