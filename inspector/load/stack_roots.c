#include "inspector/heap/object.h"
#include "inspector/load/stack_scan.h"

/* How far a frame may have moved the stack pointer into the guard of a stack that overflowed. */
#define MAX_OVERRUN MiB

const struct stack *heap_stack(struct heap *heap, const struct thread *thread)
{
	unwind_set_runtime(heap->target, heap->runtime.ops->unwind, heap);
	return thread_stack(heap->target, thread);
}

static u64 present_address(const struct heap *heap, u64 slot, u64 word)
{
	return heap->runtime.ops->stack_ref ? heap->runtime.ops->stack_ref(heap, slot, word) : word;
}

static void try_narrow(const struct heap *heap, u64 slot, u32 half, struct hit_vec *hits)
{
	u64 target = present_address(heap, slot, ref_widen(&heap->runtime.encoding, half));
	struct object object;

	if (half && object_at(heap, target, &object))
		vec_push(hits, (struct hit){ slot, half, target });
}

static void try_word(const struct variable_scan *scan, u64 slot, u64 word, struct hit_vec *hits)
{
	enum ref_encoding refs = scan->heap->runtime.encoding.refs;
	struct object object;
	u64 target;

	if (refs == REF_NARROW || refs == REF_BARRIER32) {
		try_narrow(scan->heap, slot, word, hits);
		try_narrow(scan->heap, slot, word >> 32, hits);
	}
	if (word < LOWEST_ADDRESS)
		return;
	target = scan->resolve ? scan->resolve(scan->heap, word)
			       : present_address(scan->heap, slot, word);
	if (target && object_containing(scan->heap, target, &object))
		vec_push(hits, (struct hit){ slot, word, target });
}

/* Where the next segment after @address begins, or UINT64_MAX. */
static u64 next_segment(const struct target *target, u64 address)
{
	size_t i = vec_upper_bound(&target->segments, start, address);

	return i < target->segments.len ? target->segments.items[i].start : UINT64_MAX;
}

bool hits_in_range(const struct variable_scan *scan, u64 start, u64 end, struct hit_vec *hits)
{
	const struct target *target = scan->heap->target;
	bool whole = true;

	end = ALIGN_DOWN(end, sizeof(u64));
	while (start < end && (start = ALIGN(start, sizeof(u64))) < end) {
		struct cursor words = target_dumped(target, start, end - start);

		if (words.len < sizeof(u64)) {
			whole = false;
			start = next_segment(target, start);
		}
		for (; cursor_left(&words) >= sizeof(u64); start += sizeof(u64))
			try_word(scan, start, cursor_u64(&words), hits);
	}
	return whole;
}

static bool is_writable(const struct segment *segment)
{
	return segment && (segment->flags & SEGMENT_WRITE);
}

/* @address, or the start of the stack just above it if it lies in a guard, where nothing is stored. */
static u64 skip_guard(const struct target *target, u64 address)
{
	for (u64 at = address; at != UINT64_MAX && at - address < MAX_OVERRUN;
	     at = next_segment(target, at))
		if (is_writable(target_segment(target, at)))
			return at;
	return address;
}

/* A damaged frame may claim all the memory up to @end, but no stack has a wide hole in it. */
static u64 before_wide_hole(const struct target *target, u64 start, u64 end)
{
	while (start < end) {
		u64 dumped = target_dumped(target, start, end - start).len;
		u64 next = dumped ? start + dumped : MIN(next_segment(target, start), end);

		if (!dumped && next - start > MAX_OVERRUN)
			return start;
		start = next;
	}
	return end;
}

void hits_in_stack(const struct variable_scan *scan, const struct thread *thread, u64 start,
		   u64 end, struct hit_vec *hits)
{
	const struct target *target = scan->heap->target;
	u64 sp = thread_sp(target, thread), first = skip_guard(target, start), last;

	/* createdump begins with the page of the stack pointer, and so may leave out the red zone. */
	if (sp - start <= target->arch->red_zone && target_dumped(target, start, 1).failed)
		start = MAX(start, ALIGN_DOWN(sp, target->page_size));
	/* Below a stack that did not overflow, a hole is a part that the dump lacks. */
	if (first < end && thread_has_crashed(target, thread))
		start = MAX(start, first);
	last = before_wide_hole(target, start, end);
	if (!hits_in_range(scan, start, last, hits) || last != end)
		heap_lacks(scan->heap, LACKS_ROOTS, "the stack of thread %u is not all in the dump",
			   thread->tid);
}

void hits_in_registers(const struct variable_scan *scan, const struct thread *thread,
		       struct hit_vec *hits)
{
	const struct arch *arch = scan->heap->target->arch;
	struct cursor vectors = thread_vector_regs(thread, arch);

	if (!thread->has_regs) {
		heap_lacks(scan->heap, LACKS_ROOTS,
			   "the registers of thread %u are not in the dump", thread->tid);
		return;
	}
	for (u32 reg = 0; reg < arch->pc; reg++)
		try_word(scan, reg, thread->regs[reg], hits);
	for (u32 half = 0; cursor_left(&vectors); half++)
		try_word(scan, arch->first_vector_reg + half / 2, cursor_u64(&vectors), hits);
}

static u32 add_frame_root(struct heap *heap, const struct stack *stack, u32 number,
			  frame_form *form_of)
{
	struct root root = { NULL,   ROOT_STACK, ROOT_CONSERVATIVE, stack->thread->tid,
			     number, FORM_FRAME };
	const struct frame *frame = number ? &stack->frames.items[number - 1] : NULL;

	if (frame)
		root.function = frame_function(heap->target, frame);
	if (frame && form_of)
		root.form = form_of(heap, frame);
	return heap_add_root(heap, &root);
}

/* A signal frame's cfa is on the interrupted stack, which may lie anywhere. */
static struct range frame_extent(const struct frame *frame)
{
	const struct arch *arch = frame->regs.arch;
	struct range extent = { frame_sp(frame), frame->cfa ?: UINT64_MAX };

	if (frame->flags & FRAME_SIGNAL)
		extent.end = extent.start + MIN(extent.end - arch->red_zone - extent.start,
						arch->signal_frame.max_size);
	if (frame->flags & FRAME_INTERRUPTED)
		extent.start -= MIN(extent.start, arch->red_zone);
	return extent;
}

/*
 * 1 + the index of the frame that has @slot, or 0. The search begins at the last answer, @from.
 * The new one holds for the slots from @slot up to *@until.
 */
static u32 frame_number(const struct stack *stack, u64 slot, u32 from, u64 *until)
{
	size_t len = stack->frames.len;

	*until = slot < LOWEST_ADDRESS ? LOWEST_ADDRESS : UINT64_MAX;
	if (slot < LOWEST_ADDRESS)
		return !!len;
	for (size_t i = from - !!from, tried = 0; tried < len; tried++, i = (i + 1) % len) {
		struct range extent = frame_extent(&stack->frames.items[i]);

		if (extent.start > slot) {
			*until = MIN(*until, extent.start);
		} else if (slot < extent.end) {
			*until = extent.end;
			return i + 1;
		}
	}
	return 0;
}

void hold_by_frame(struct heap *heap, const struct stack *stack, const struct hit_vec *hits,
		   u32 hold_flags, frame_form *form_of)
{
	struct hashmap roots = {}; /* by a frame's number */
	struct range same = {};
	u32 number = 0;

	vec_for_each(hit, hits) {
		u32 owner;
		size_t root;

		if (hit->named)
			continue;
		if (hit->slot < same.start || hit->slot >= same.end) {
			same.start = hit->slot;
			number = frame_number(stack, hit->slot, number, &same.end);
		}
		owner = hit->owner ?: number;
		root = hashmap_index(&roots, owner, heap->roots.list.len);
		if (root == heap->roots.list.len)
			add_frame_root(heap, stack, owner, form_of);
		heap_add_hold(heap, root, hit->target, 0, HOLD_INTERIOR | hold_flags);
	}
	hashmap_free(&roots);
}

static void warn_conservative(struct heap *heap)
{
	target_warn(
		heap->target,
		"some stacks were scanned conservatively, so a root marked \"conservative\" may be a dead variable");
}

/* Add roots for @hits, and free them. */
static void hold_conservatively(struct heap *heap, const struct thread *thread,
				struct hit_vec *hits)
{
	if (hits->len) {
		warn_conservative(heap);
		hold_by_frame(heap, heap_stack(heap, thread), hits, 0, NULL);
	}
	vec_free(hits);
}

/* Where the memory around @sp stops being a stack. A cut in the dump does not end it. */
static u64 stack_top(const struct target *target, u64 sp)
{
	const struct segment *segment = target_segment(target, skip_guard(target, sp));

	if (!segment)
		return sp + sizeof(u64);
	if (segment != &vec_last(&target->segments) && segment[1].start == segment->end &&
	    (segment[1].flags & SEGMENT_CUT) && is_writable(&segment[1]))
		segment++;
	return segment->end;
}

/* From the first frame on; a signal handler may run on a stack of its own. */
static void hits_from_frame(const struct variable_scan *scan, const struct stack *stack, u32 first,
			    u64 base, struct hit_vec *hits)
{
	u64 start = 0, end = 0;

	for (size_t i = first; i < stack->frames.len; i++) {
		const struct frame *frame = &stack->frames.items[i];
		u64 sp = frame_sp(frame);

		if (start <= sp && sp < end)
			continue;
		start = sp - (frame->flags & FRAME_INTERRUPTED ? MIN(sp, frame->regs.arch->red_zone)
							       : 0);
		end = stack_top(scan->heap->target, sp);
		/* A dump with holes ends a segment before the stack does. */
		if (sp < base && (base <= end || frame_sp(&vec_last(&stack->frames)) < end))
			end = base;
		hits_in_stack(scan, stack->thread, start, end, hits);
	}
}

void scan_thread(struct heap *heap, const struct thread *thread, u64 base)
{
	struct variable_scan scan = { heap };
	struct hit_vec hits = {};

	hits_in_registers(&scan, thread, &hits);
	hits_from_frame(&scan, heap_stack(heap, thread), 0, base, &hits);
	hold_conservatively(heap, thread, &hits);
}

void scan_frame(struct heap *heap, const struct stack *stack, u32 index)
{
	const struct frame *frame = &stack->frames.items[index];
	struct range extent = frame_extent(frame);
	struct variable_scan scan = { heap };
	struct hit_vec hits = {};

	if (!index)
		hits_in_registers(&scan, stack->thread, &hits);
	for (u32 reg = 0; reg < frame->regs.arch->pc; reg++)
		if (regs_has(&frame->regs, reg))
			try_word(&scan, reg, frame->regs.value[reg], &hits);
	if (!frame->cfa || (frame->flags & FRAME_SIGNAL))
		extent.end = MIN(extent.end, stack_top(heap->target, frame_sp(frame)));
	hits_in_stack(&scan, stack->thread, extent.start, extent.end, &hits);
	if (hits.len) {
		u32 root = add_frame_root(heap, stack, index + 1, NULL);

		warn_conservative(heap);
		vec_for_each(hit, &hits)
			heap_add_hold(heap, root, hit->target, 0, HOLD_INTERIOR);
	}
	vec_free(&hits);
}

void scan_stack_range(struct heap *heap, const struct thread *thread, u64 start, u64 end)
{
	struct variable_scan scan = { heap };
	struct hit_vec hits = {};

	hits_in_stack(&scan, thread, start, end, &hits);
	hold_conservatively(heap, thread, &hits);
}
