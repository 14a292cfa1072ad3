/*
 * Stacks, stack chunks and compiled code hold plain addresses, which ZGC updates when they are next
 * used. Each records the good colour at its last update.
 */
#include "plugins/runtimes/hotspot/gc/zgc.h"
#include "plugins/runtimes/hotspot/processors/processor.h"

#define MAX_THREAD_BYTES (64 * KiB)
#define LOCK_NAME	 "StackWatermark_lock"
#define MAX_LOCK_WORDS	 32

/* A StackWatermark is not exported. A lock follows these, and then struct watermark_end. */
struct watermark {
	u64 vtable;
	u32 state; /* the colour << 1, and whether all frames have it */
	u64 barrier, next, thread, iterator;
};

/* In the iterator: the stack pointer of the oldest frame that it has updated. */
#define ITERATOR_REACHED 8

struct watermark_end {
	u64 lock_name, kind, linked[2];
	/* Earlier, unfinished updates: how far each got, or 0 for the whole stack. */
	struct {
		u64 colour, reached;
	} earlier[3];
	u32 newest;
};

static u64 find_watermark(struct peek *p, u64 thread, struct watermark *mark)
{
	const struct zgc *z = p->jvm->gc;
	struct cursor words = target_dumped(z->target, thread,
					    MIN(peek_export(p, "JavaThread"), MAX_THREAD_BYTES));

	while (cursor_left(&words) >= WORD) {
		u64 address = cursor_u64(&words);
		struct cursor bytes = target_dumped(z->target, address, sizeof(*mark));

		if (bytes.len < sizeof(*mark))
			continue;
		memcpy(mark, bytes.data, sizeof(*mark));
		if (mark->thread == thread && z_is_colour(z, mark->state >> 1))
			return address;
	}
	return 0;
}

/* The size of the lock depends on the C library, but it ends with its name. */
static bool read_end(struct target *target, u64 watermark, struct watermark_end *end)
{
	char name[sizeof(LOCK_NAME)];

	for (u64 i = 0; i < MAX_LOCK_WORDS; i++)
		if (target_read(target, watermark + sizeof(struct watermark) + i * WORD, end,
				sizeof(*end)) &&
		    target_read(target, end->lock_name, name, sizeof(name)) &&
		    !memcmp(name, LOCK_NAME, sizeof(name)))
			return end->newest < ARRAY_SIZE(end->earlier);
	return false;
}

static void add_part(struct zgc *z, u64 start, u64 colour)
{
	vec_push(&z->stack_parts, (struct z_stack_part){ start, colour });
}

/* The colours of the frames above @reached, the newest first. */
static void add_earlier_parts(struct peek *p, u64 watermark, u64 reached, u64 base)
{
	struct watermark_end end;

	if (!read_end(p->mem.target, watermark, &end)) {
		add_part(p->jvm->gc, reached + 1, 0);
		return;
	}
	for (u32 i = end.newest + 1; i-- && reached < base - 1;) {
		u64 up_to = end.earlier[i].reached ?: base;

		if (up_to > reached)
			add_part(p->jvm->gc, reached + 1, end.earlier[i].colour);
		reached = MAX(reached, up_to);
	}
}

static void add_stack(struct jvm *jvm, u64 thread)
{
	struct peek p = jvm_peek(jvm);
	struct range stack = peek_thread_stack(&p, thread);
	struct watermark mark;
	u64 address = find_watermark(&p, thread, &mark);

	add_part(jvm->gc, stack.start, address ? mark.state >> 1 : 0);
	if (address && !(mark.state & 1))
		add_earlier_parts(
			&p, address,
			MAX(read_u64(&p.mem, mark.iterator + ITERATOR_REACHED), stack.start),
			stack.end);
}

/* Only a running thread has references in registers, and those are up to date. */
u64 z_stack_colour(struct jvm *jvm, u64 sp)
{
	struct zgc *z = jvm->gc;

	if (!z->stack_parts.len) {
		add_part(z, 0, z->good);
		vec_for_each(thread, &jvm->java.threads)
			add_stack(jvm, thread->native);
		vec_sort(&z->stack_parts, compare_u64);
	}
	return z->stack_parts.items[vec_upper_bound(&z->stack_parts, start, sp) - 1].colour;
}

/*
 * A GC colours the references in a chunk, and leaves dead variables as they are. Until it has
 * coloured them all, the colour of the plain ones is stored after the frames, where the bitmap
 * would be.
 */
u64 z_chunk_ref(const struct jvm *jvm, struct cursor frames, bool seen, u64 word)
{
	if (word >= jvm->reserved.end)
		return jvm_handle_ref(jvm, word);
	return seen ? 0 : z_follow(jvm, word, load64(frames.data + frames.len));
}

u64 z_code_colour(const struct jvm *jvm, struct cursor code)
{
	return jvm->processor->entry_guard(code);
}
