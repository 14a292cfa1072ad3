/*
 * Each thread that copies objects for Shenandoah has a buffer (PLAB) to copy into, whose unused end
 * holds stale data. Neither the buffers nor the GC threads are exported.
 */
#include "plugins/runtimes/hotspot/gc/internal.h"

/* A Thread begins with the collector's own data, and so has its PLABs among these words. */
#define THREAD_GC_WORDS 48
/* The stack of one of the collector's threads is never deeper. */
#define MAX_WORKER_STACK (64 * KiB)

struct plab {
	u8 padding[32];
	u64 words, bottom, top, end, hard_end;
};

static bool is_plab(const struct jvm *jvm, const struct plab *plab)
{
	return plab->bottom >= jvm->reserved.start && plab->bottom <= plab->top &&
	       plab->top <= plab->end && plab->end <= plab->hard_end &&
	       plab->hard_end <= jvm->reserved.end &&
	       plab->hard_end - plab->bottom == plab->words * WORD;
}

static void skip_buffers_of(struct jvm *jvm, u64 thread)
{
	struct reader r = { .target = jvm->heap->target };
	struct plab plab;

	/* The class of a buffer may have a vtable. */
	for (u64 i = 0; i < THREAD_GC_WORDS; i++)
		for (u64 skip = 0; skip <= WORD; skip += WORD)
			if (target_read(r.target, read_u64(&r, thread + i * WORD) + skip, &plab,
					sizeof(plab)) &&
			    is_plab(jvm, &plab))
				heap_add_gap(jvm->heap, plab.top, plab.hard_end);
}

/* Find the word on a thread's stack that points to a Thread with the bounds of that stack. */
static u64 find_native_thread(struct jvm *jvm, const struct thread *thread)
{
	struct peek p = jvm_peek(jvm);
	u64 base_offset = peek_export(&p, "JavaThread::_stack_base");
	u64 size_offset = peek_export(&p, "JavaThread::_stack_size");
	u64 sp = ALIGN(thread_sp(p.mem.target, thread), WORD);
	struct cursor stack = target_dumped(p.mem.target, sp, MAX_WORKER_STACK);

	while (cursor_left(&stack) >= WORD) {
		u64 word = cursor_u64(&stack), depth = read_u64(&p.mem, word + base_offset) - sp;
		u64 size = read_u64(&p.mem, word + size_offset);

		if (depth <= MAX_WORKER_STACK && word - sp > depth && size > depth && size < GiB)
			return word;
	}
	return 0;
}

void shenandoah_skip_buffers(struct jvm *jvm)
{
	vec_for_each(thread, &jvm->java.threads)
		skip_buffers_of(jvm, thread->native);
	vec_for_each(thread, &jvm->heap->target->threads)
		if (thread->has_regs && !hashmap_find(&jvm->native_threads, thread->tid))
			skip_buffers_of(jvm, find_native_thread(jvm, thread));
}
