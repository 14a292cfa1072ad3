/* The memory that the collector scans conservatively: globals, thread-locals and stacks. */
#include "inspector/load/stack_roots.h"
#include "inspector/target/module.h"
#include "inspector/target/tls.h"
#include "plugins/runtimes/tenure/tenure.h"

#define MAX_TLS_MODULES 4096

struct roots {
	struct variable_scan scan;
	struct heap *heap;
	struct target *target;
	const struct tnd_descriptor *d;
	struct hashmap globals; /* the starts of the segments that the runtime has listed */
	u64 tls_sizes[MAX_TLS_MODULES];
	u64 unlisted_tls_size; /* the largest of the files that it has not */
};

/* Writable memory that a dump leaves out was never written, so it holds no reference. */
static void scan_written(struct roots *roots, u64 start, u64 end)
{
	const struct target *target = roots->target;
	size_t i = vec_upper_bound(&target->segments, end, start);

	for (; i < target->segments.len && target->segments.items[i].start < end; i++) {
		const struct segment *segment = &target->segments.items[i];

		if (segment->data || segment->flags & SEGMENT_CUT)
			scan_globals(&roots->scan, MAX(start, segment->start),
				     MIN(end, segment->end));
	}
}

static void add_globals(struct roots *roots, u64 start, u64 size)
{
	u64 descriptor = ((const struct tenure *)roots->heap->runtime.private)->address;
	u64 end = start + size;

	if (end <= start || hashmap_find(&roots->globals, start))
		return;
	hashmap_slot(&roots->globals, start);
	if (descriptor >= start && descriptor < end) {
		scan_written(roots, start, descriptor);
		start = MIN(descriptor + roots->d->size, end);
	}
	scan_written(roots, start, end);
}

static void add_listed_segments(struct roots *roots)
{
	struct tnd_segment segment;
	struct cursor list =
		tenure_array(roots->heap, roots->d->segments, roots->d->segment_count,
			     sizeof(segment), LACKS_ROOTS, "libtenure's list of segments");

	while (cursor_read(&list, &segment, sizeof(segment))) {
		if (!segment.tls_module)
			add_globals(roots, segment.start, segment.size);
		else if (segment.tls_module < MAX_TLS_MODULES)
			roots->tls_sizes[segment.tls_module] = segment.size;
		else
			heap_lacks(roots->heap, LACKS_ROOTS,
				   "more than %d libraries have thread-local variables",
				   MAX_TLS_MODULES);
	}
}

/* A library that was opened after the last collection is not in the runtime's list. */
static void add_unlisted_library(struct roots *roots, struct module *module)
{
	struct elf_image image;
	bool unlisted = false;
	u64 tls_size = 0;

	if (!elf_image_at(roots->target, module->start, &image) ||
	    !module_elf_image(roots->target, module, &image))
		return;
	for (u32 i = 0; i < image.nr_headers; i++) {
		const Elf64_Phdr *header = &image.headers[i];
		u64 start = image.bias + header->p_vaddr;
		const struct segment *last =
			target_segment(roots->target, start + header->p_memsz - 1);

		if (header->p_type == PT_TLS)
			tls_size = header->p_memsz;
		/* A file that is only mapped, not loaded, has nothing writable there. */
		if (header->p_type != PT_LOAD || !(header->p_flags & PF_W) || !last ||
		    !(last->flags & SEGMENT_WRITE) || module_at(roots->target, start) != module)
			continue;
		unlisted |= !hashmap_find(&roots->globals, start);
		add_globals(roots, start, header->p_memsz);
	}
	if (unlisted)
		roots->unlisted_tls_size = MAX(roots->unlisted_tls_size, tls_size);
}

/* The thread's buffer points at the edges of free space, and is no root. */
static void add_tls_block(struct roots *roots, const struct thread *thread, u64 start, u64 end)
{
	u64 buffer = thread->thread_pointer + roots->d->buffer_offset;

	if (buffer >= start && buffer < end) {
		scan_thread_locals(&roots->scan, thread, start, buffer);
		start = MIN(buffer + sizeof(struct tnd_buffer), end);
	}
	scan_thread_locals(&roots->scan, thread, start, end);
}

/* Returns where the blocks that lie between the stack and the thread pointer begin. */
static u64 add_thread_locals(struct roots *roots, const struct thread *thread)
{
	struct reader r = { roots->target };
	u64 count = dtv_length(&r, thread);
	u64 known = MIN(roots->d->static_tls_size, thread->thread_pointer),
	    lowest = thread->thread_pointer - known;

	if (known)
		add_tls_block(roots, thread, lowest, thread->thread_pointer);
	for (u64 i = 1; i <= count && i < MAX_TLS_MODULES && !r.failed; i++) {
		u64 start = dtv_block(&r, thread, i);
		u64 size = roots->tls_sizes[i] ?: roots->unlisted_tls_size;

		if (!start || !size || thread->thread_pointer - start <= known)
			continue;
		add_tls_block(roots, thread, start, start + size);
		if (!known && start < lowest && start + size + roots->target->page_size > lowest)
			lowest = start;
	}
	if (r.failed)
		heap_lacks(roots->heap, LACKS_ROOTS,
			   "the dump lacks the thread-locals of thread %u", thread->tid);
	return lowest;
}

static void add_control_block(struct roots *roots, const struct thread *thread, u64 end)
{
	struct root root = { .name = "start argument of a thread",
			     .kind = ROOT_STACK,
			     .tid = thread->tid };
	struct cursor words =
		target_dumped(roots->target, thread->thread_pointer, end - thread->thread_pointer);
	u32 index = heap_add_root(roots->heap, &root);
	u64 word;

	while (cursor_read(&words, &word, sizeof(word)))
		heap_add_hold(roots->heap, index, word, 0, HOLD_INTERIOR | HOLD_PINNED);
}

/* Another thread's stack ends with its thread-locals and control block; the first thread's not. */
static void add_stack(struct roots *roots, const struct thread *thread, struct range range,
		      u64 tls_start, bool registers)
{
	if (thread->thread_pointer >= range.start && thread->thread_pointer < range.end) {
		add_control_block(roots, thread, range.end);
		range.end = MAX(tls_start, range.start);
	}
	scan_locals(&roots->scan, thread, range.start, range.end, registers);
}

/* The end of the writable memory that runs on from @start without a break, up to @limit. */
static u64 writable_end(const struct target *target, u64 start, u64 limit)
{
	const struct segment *segment;

	while (start < limit && (segment = target_segment(target, start)) &&
	       segment->flags & SEGMENT_WRITE)
		start = segment->end;
	return MIN(start, limit);
}

static bool runs_up_to(const struct target *target, u64 sp, u64 top)
{
	return sp < top && writable_end(target, sp, top) == top;
}

static void add_running_thread(struct roots *roots, const struct thread *thread, u64 tls_start)
{
	const struct target *target = roots->target;
	u64 sp = thread_sp(target, thread), top = roots->d->first_stack;
	const struct segment *own, *foreign = target_segment(target, sp);
	u64 low = foreign ? MAX(sp - target->arch->red_zone, foreign->start) : sp;

	if (!runs_up_to(target, sp, top) &&
	    (thread->tid != (u32)target->pid || runs_up_to(target, sp, thread->thread_pointer)))
		top = writable_end(target, thread->thread_pointer,
				   thread->thread_pointer + TND_TCB_SIZE);
	if (runs_up_to(target, sp, top)) {
		add_stack(roots, thread, (struct range){ low, top }, tls_start, true);
		return;
	}
	/* On a signal stack or a coroutine's, or past the end of its own after an overflow. */
	scan_locals(&roots->scan, thread, low,
		    foreign && foreign->flags & SEGMENT_WRITE ? foreign->end : low, true);
	own = target_segment(target, top - 1);
	if (own)
		add_stack(roots, thread, (struct range){ own->start, top }, tls_start, false);
	else
		heap_lacks(roots->heap, LACKS_ROOTS, "the dump lacks the stack of thread %u",
			   thread->tid);
}

/* The collector's own frames are no roots, so take the ranges that it has listed. */
static void add_stopped_thread(struct roots *roots, const struct thread *thread, u64 tls_start)
{
	struct tnd_range range;
	struct cursor list =
		tenure_array(roots->heap, roots->d->ranges, roots->d->range_count, sizeof(range),
			     LACKS_ROOTS, "the collector's list of roots");

	while (cursor_read(&list, &range, sizeof(range)))
		if (range.thread_pointer == thread->thread_pointer && range.kind >= TND_STACK &&
		    range.start < range.end)
			add_stack(roots, thread, (struct range){ range.start, range.end },
				  tls_start, false);
}

static void add_thread(struct roots *roots, const struct thread *thread)
{
	u64 tls_start;

	if (!thread->has_regs || !thread->thread_pointer) {
		heap_lacks(roots->heap, LACKS_ROOTS, "the dump lacks the registers of thread %u",
			   thread->tid);
		return;
	}
	tls_start = add_thread_locals(roots, thread);
	if (roots->d->state != TND_RUNNING)
		add_stopped_thread(roots, thread, tls_start);
	else
		add_running_thread(roots, thread, tls_start);
}

int tenure_list_roots(struct heap *heap, struct error *err)
{
	struct roots roots = { { heap }, heap, heap->target, descriptor_of(heap) };

	add_listed_segments(&roots);
	vec_for_each(module, &heap->target->modules)
		add_unlisted_library(&roots, *module);
	if (!heap->target->threads.len)
		heap_lacks(heap, LACKS_ROOTS, "the dump lists no threads");
	vec_for_each(thread, &heap->target->threads)
		add_thread(&roots, thread);
	tenure_add_handle_roots(heap);
	hashmap_free(&roots.globals);
	return 0;
}
