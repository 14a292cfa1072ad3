/* The memory that the collector scans conservatively: globals, thread-locals and stacks. */
#include "inspector/load/stack_scan.h"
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
	u64 unlisted_tls_size; /* the largest TLS size of the libraries not listed */
	bool has_stray_thread; /* some thread is on a stack that is not registered */
};

bool tenure_next_readable(const struct target *target, struct range *rest, struct range *part)
{
	size_t i = vec_upper_bound(&target->segments, end, rest->start);

	*part = (struct range){};
	for (; i < target->segments.len && target->segments.items[i].start < rest->end; i++) {
		const struct segment *segment = &target->segments.items[i];

		if (part->end && segment->start != part->end)
			break;
		if (!(segment->flags & SEGMENT_READ))
			continue;
		part->start = part->end ? part->start : MAX(rest->start, segment->start);
		part->end = MIN(rest->end, segment->end);
	}
	rest->start = part->end;
	return part->start < part->end;
}

void tenure_hold_words(struct heap *heap, const struct root *root, struct range range)
{
	struct hit_vec hits = {};
	struct range part;
	u32 index;

	while (tenure_next_readable(heap->target, &range, &part))
		if (!hits_in_range(&(struct variable_scan){ heap }, part.start, part.end, &hits))
			heap_lacks(heap, LACKS_ROOTS,
				   "the dump lacks some of the memory that is scanned for roots");
	index = hits.len ? heap_add_root(heap, root) : 0;
	vec_for_each(hit, &hits)
		heap_add_hold(heap, index, hit->target, 0, HOLD_INTERIOR | HOLD_PINNED);
	vec_free(&hits);
}

/* Writable memory that a dump leaves out was never written, so it holds no reference. */
static void scan_written(struct roots *roots, u64 start, u64 end)
{
	const struct target *target = roots->target;
	size_t i = vec_upper_bound(&target->segments, end, start);

	for (; i < target->segments.len && target->segments.items[i].start < end; i++) {
		const struct segment *segment = &target->segments.items[i];

		if (segment->flags & SEGMENT_READ &&
		    (segment->data || segment->flags & SEGMENT_CUT))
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
	struct cursor list = tenure_array(roots->heap, roots->d->segments, roots->d->segment_count,
					  sizeof(segment), LACKS_ROOTS,
					  "libtenure's list of data and TLS segments");

	while (cursor_read(&list, &segment, sizeof(segment))) {
		if (!segment.tls_module)
			add_globals(roots, segment.start, segment.size);
		else if (segment.tls_module < MAX_TLS_MODULES)
			roots->tls_sizes[segment.tls_module] = segment.size;
		else
			heap_lacks(
				roots->heap, LACKS_ROOTS,
				"more than %d libraries have thread-local variables, so some are not scanned for roots",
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

/* A TLS block that is missing from the dump is still scanned, so that it is reported as missing. */
static void scan_unguarded_tls(struct roots *roots, const struct thread *thread, struct range rest)
{
	struct range part;

	if (!target_segment(roots->target, rest.start))
		scan_thread_locals(&roots->scan, thread, rest.start, rest.end);
	else
		while (tenure_next_readable(roots->target, &rest, &part))
			scan_thread_locals(&roots->scan, thread, part.start, part.end);
}

/* Skip the thread's allocation buffer: it points to the ends of free space and is not a root. */
static void add_tls_block(struct roots *roots, const struct thread *thread, u64 start, u64 end)
{
	u64 buffer = thread->thread_pointer + roots->d->buffer_offset;

	if (buffer >= start && buffer < end) {
		scan_unguarded_tls(roots, thread, (struct range){ start, buffer });
		start = MIN(buffer + sizeof(struct tnd_buffer), end);
	}
	scan_unguarded_tls(roots, thread, (struct range){ start, end });
}

/*
 * Returns the start of the static TLS blocks, which lie between the stack and the thread pointer.
 */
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
			   "the dump lacks the thread-local variables of thread %u", thread->tid);
	return lowest;
}

/* Except for the main thread, a thread's stack mapping ends with its TLS and its control block. */
static void add_stack(struct roots *roots, const struct thread *thread, struct range range,
		      u64 tls_start, bool registers)
{
	tenure_add_temporaries(roots->heap, thread, range, registers);
	if (thread->thread_pointer >= range.start && thread->thread_pointer < range.end) {
		if (roots->d->version == 1)
			tenure_add_control_block(roots->heap, thread->thread_pointer, range.end);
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

/*
 * The thread is on a signal stack, on a coroutine stack, beyond a guard page in its own stack, or
 * past the end of its stack after an overflow. It is unknown how much of its own stack is in use,
 * so all of it is scanned.
 */
static void add_displaced_thread(struct roots *roots, const struct thread *thread,
				 struct range here, u64 top, u64 tls_start)
{
	const struct segment *own = target_segment(roots->target, top - 1);
	struct range rest = { here.end, own ? own->start : 0 }, part;
	u64 coroutine_end = tenure_coroutine_end(roots->heap, thread_sp(roots->target, thread));
	bool within_reach = roots->d->version > 1 && rest.end - here.start <= TND_STACK_REACH;

	here.end = coroutine_end ?: here.end;
	roots->has_stray_thread |= !coroutine_end;
	add_stack(roots, thread, here, tls_start, true);
	while (within_reach && !coroutine_end && tenure_next_readable(roots->target, &rest, &part))
		if (target_dumped(roots->target, part.start, 1).len)
			add_stack(roots, thread, part, tls_start, false);
	if (own)
		add_stack(roots, thread, (struct range){ own->start, top }, tls_start, false);
	else
		heap_lacks(roots->heap, LACKS_ROOTS, "the dump lacks the stack of thread %u",
			   thread->tid);
}

static void add_running_thread(struct roots *roots, const struct thread *thread, u64 tls_start)
{
	const struct target *target = roots->target;
	u64 sp = thread_sp(target, thread), top = roots->d->first_stack;
	const struct segment *segment = target_segment(target, sp);
	u64 low = segment ? MAX(sp - target->arch->red_zone, segment->start) : sp;
	u64 end = segment && segment->flags & SEGMENT_WRITE ? segment->end : low;

	if (!runs_up_to(target, sp, top) &&
	    (thread->tid != (u32)target->pid || runs_up_to(target, sp, thread->thread_pointer)))
		top = writable_end(target, thread->thread_pointer,
				   thread->thread_pointer + TND_TCB_SIZE);
	if (runs_up_to(target, sp, top) && !tenure_coroutine_end(roots->heap, sp))
		add_stack(roots, thread, (struct range){ low, top }, tls_start, true);
	else
		add_displaced_thread(roots, thread, (struct range){ low, end }, top, tls_start);
}

static struct cursor listed_ranges(struct roots *roots)
{
	return tenure_array(roots->heap, roots->d->ranges, roots->d->range_count,
			    sizeof(struct tnd_range), LACKS_ROOTS, "the GC's list of root ranges");
}

/* The collector's own frames are not roots, so scan only the ranges that it has listed. */
static void add_stopped_thread(struct roots *roots, const struct thread *thread, u64 tls_start)
{
	struct cursor list = listed_ranges(roots);
	struct tnd_range listed;

	while (cursor_read(&list, &listed, sizeof(listed))) {
		struct range range = { listed.start, listed.end };

		if (listed.thread_pointer != thread->thread_pointer || range.start >= range.end)
			continue;
		if (listed.kind >= TND_STACK && listed.kind <= TND_VECTORS)
			add_stack(roots, thread, range, tls_start, false);
		else if (listed.kind == TND_FAKE_FRAME)
			tenure_add_fake_frame(roots->heap, thread, range);
	}
}

static void add_coroutines(struct roots *roots)
{
	struct tnd_range listed;
	struct cursor list;

	if (roots->d->state == TND_RUNNING) {
		tenure_add_coroutines(roots->heap, roots->has_stray_thread);
		return;
	}
	list = listed_ranges(roots);
	while (cursor_read(&list, &listed, sizeof(listed)))
		if (listed.kind == TND_COROUTINE)
			tenure_add_coroutine_range(roots->heap, listed.tid,
						   (struct range){ listed.start, listed.end });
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
	if (roots.d->version > 1) {
		add_coroutines(&roots);
		tenure_add_control_blocks(heap);
	}
	tenure_add_handle_roots(heap);
	hashmap_free(&roots.globals);
	return 0;
}
