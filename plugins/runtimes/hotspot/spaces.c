/* Where the collector keeps its objects, and where threads are about to put more. */
#include "plugins/runtimes/hotspot/collector.h"

/* How far below the top of eden a thread may be allocating an object outside its TLAB. */
#define FRONTIER_BYTES (64 * KiB)
#define EDEN	       0

/* A TLAB extends past its end by a reserve for a filler or for prefetching. */
static u64 buffer_reserve(struct peek *p)
{
	const struct jvm *jvm = p->jvm;
	u64 alignment = jvm->heap->runtime.encoding.alignment;
	u64 prefetch =
		peek_u32(p, STATIC, "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch");
	u64 filler = jvm->length_offset + sizeof(u32);

	if (!has_plain_fillers(jvm)) {
		filler = ALIGN(jvm->length_offset, WORD);
		filler = filler > alignment ? filler : 0;
	}
	return ALIGN(MAX(filler, prefetch * WORD), alignment);
}

bool thread_is_running(struct peek *p, u64 thread)
{
	u32 state = peek_u32(p, thread, "JavaThread::_thread_state");

	return state == peek_export(p, "_thread_in_Java") ||
	       state == peek_export(p, "_thread_in_vm");
}

/* Past its top, a TLAB holds stale data. */
static void add_buffer(struct peek *p, u64 thread)
{
	u64 buffer = thread + peek_export(p, "Thread::_tlab");
	u64 start = peek_u64(p, buffer, "ThreadLocalAllocBuffer::_start");
	u64 top = peek_u64(p, buffer, "ThreadLocalAllocBuffer::_top");
	u64 end_field = buffer + peek_export(p, "ThreadLocalAllocBuffer::_end");
	/* A profiler that samples allocations lowers _end. The true one is the word after it. */
	u64 end = read_u64(&p->mem, end_field + WORD);

	if (p->mem.failed || !start || start > top || top > end)
		return;
	heap_add_gap(p->jvm->heap, top, end + buffer_reserve(p));
	if (thread_is_running(p, thread))
		vec_push(&p->jvm->filling, (struct range){ start, top });
}

/* The last @bytes of eden, which may have been handed out but not written yet. */
static void add_frontiers(struct jvm *jvm, u64 bytes)
{
	vec_for_each(region, &jvm->heap->objects.regions) {
		u64 depth = MIN(region->end - region->start, bytes);

		if (region->space == EDEN && region->end < region->limit)
			vec_push(&jvm->filling, (struct range){ region->end - depth, region->end });
	}
}

int jvm_list_regions(struct heap *heap, struct error *err)
{
	struct jvm *jvm = heap->runtime.private;
	struct peek p = jvm_peek(jvm);
	bool in_vm = false;

	jvm->collector->list_regions(&p);
	if (p.mem.failed && !heap->objects.regions.len)
		return error_set(err, -ENODATA, "the collector's own data is missing or damaged");
	if (p.mem.failed)
		heap_lacks(heap, LACKS_ANY, "the collector's list of regions is cut short");

	vec_for_each(thread, &jvm->java.threads) {
		p.mem.failed = false;
		add_buffer(&p, thread->native);
		in_vm |= peek_u32(&p, thread->native, "JavaThread::_thread_state") ==
			 peek_export(&p, "_thread_in_vm");
	}
	if (jvm->pause != PAUSE_NONE || !jvm->has_eden)
		return 0;
	/* A GC retires all TLABs, and then allocates for the thread that triggered it. */
	if (!heap->objects.gaps.len && jvm_flag_is_on(jvm, "UseTLAB"))
		add_frontiers(jvm, UINT64_MAX);
	else if (in_vm)
		add_frontiers(jvm, FRONTIER_BYTES);
	return 0;
}
