/*
 * Stack roots that the compiler introduces: pointers just past the end of an array, and
 * AddressSanitizer's fake frames.
 */
#include "inspector/load/stack_scan.h"
#include "plugins/runtimes/tenure/tenure.h"

/*
 * A fake frame in use begins with a magic number, a description and the function's address. It
 * ends with the address of its flag, which lies below it.
 */
#define FRAME_MAGIC	  0x41b58ab3
#define FRAME_FUNCTION_AT 16
#define FRAME_HEADER	  32
#define MIN_FRAME	  64
#define MAX_FRAME	  (64 * KiB)
#define MAX_FAKE_STACK	  (16 * MiB)

/* The last byte of the array whose elements end at @word, or 0. */
static u64 array_before(struct heap *heap, u64 word)
{
	struct object array;

	if (word % sizeof(u64) || !object_containing(heap, word - 1, &array) || !array.length ||
	    array.type->flags & TYPE_STRING)
		return 0;
	return array.address + element_offset(array.type, array.length) == word ? word - 1 : 0;
}

static void add_ends(struct heap *heap, const struct thread *thread, struct range range,
		     bool registers)
{
	struct root root = { "pointer just past the end of an array", ROOT_STACK, ROOT_CONSERVATIVE,
			     thread ? thread->tid : 0 };
	u64 buffer = thread ? thread->thread_pointer + descriptor_of(heap)->buffer_offset : 0;
	struct variable_scan scan = { heap, array_before };
	struct hit_vec hits = {};
	u32 index;

	if (registers)
		hits_in_registers(&scan, thread, &hits);
	hits_in_range(&scan, range.start, range.end, &hits);
	index = hits.len ? heap_add_root(heap, &root) : 0;
	vec_for_each(hit, &hits)
		if (!thread || hit->slot - buffer >= sizeof(struct tnd_buffer))
			heap_add_hold(heap, index, hit->target, 0, HOLD_INTERIOR | HOLD_PINNED);
	vec_free(&hits);
}

void tenure_add_fake_frame(struct heap *heap, const struct thread *thread, struct range locals)
{
	struct root root = { .kind = ROOT_STACK,
			     .tid = thread ? thread->tid : 0,
			     .form = FORM_LOCAL };
	struct reader r = { heap->target };
	struct code_range code;

	if (code_find(heap->target, read_u64(&r, locals.start - FRAME_HEADER + FRAME_FUNCTION_AT),
		      &code))
		root.function = code.name;
	tenure_hold_words(heap, &root, locals);
	add_ends(heap, thread, locals, false);
}

/* The start of the nearest fake frame at or below @address, or 0. */
static u64 frame_below(struct target *target, u64 address)
{
	struct reader r = { target };

	for (u64 at = ALIGN_DOWN(address, MIN_FRAME); address - at < MAX_FRAME && !r.failed;
	     at -= MIN_FRAME)
		if (read_u64(&r, at) == FRAME_MAGIC)
			return at;
	return 0;
}

static u64 frame_end(struct target *target, u64 frame)
{
	for (u64 size = MIN_FRAME; size <= MAX_FRAME; size *= 2) {
		struct reader r = { target };
		u64 flag = read_u64(&r, frame + size - sizeof(u64));
		u8 in_use = 0;

		if (flag < frame && frame - flag < MAX_FAKE_STACK &&
		    target_read(target, flag, &in_use, 1) && in_use == 1)
			return frame + size;
	}
	return 0;
}

static void try_fake_frame(struct heap *heap, const struct thread *thread, u64 word,
			   struct hashmap *seen)
{
	u64 frame = word < LOWEST_ADDRESS ? 0 : frame_below(heap->target, word);
	u64 end = frame ? frame_end(heap->target, frame) : 0;

	if (word >= end || hashmap_find(seen, frame))
		return;
	hashmap_slot(seen, frame);
	tenure_add_fake_frame(heap, thread, (struct range){ frame + FRAME_HEADER, end });
}

static void find_fake_frames(struct heap *heap, const struct thread *thread, struct range range,
			     bool registers)
{
	struct cursor words = target_dumped(heap->target, ALIGN(range.start, sizeof(u64)),
					    range.end - MIN(range.start, range.end));
	struct hashmap seen = {};
	u64 word;

	for (u32 reg = 0; thread && registers && reg < heap->target->arch->pc; reg++)
		try_fake_frame(heap, thread, thread->regs[reg], &seen);
	while (cursor_read(&words, &word, sizeof(word)))
		try_fake_frame(heap, thread, word, &seen);
	hashmap_free(&seen);
}

void tenure_add_temporaries(struct heap *heap, const struct thread *thread, struct range range,
			    bool registers)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	if (d->version == 1)
		return;
	if (thread && thread->thread_pointer - range.start < range.end - range.start)
		range.end = thread->thread_pointer - d->static_tls_size;
	add_ends(heap, thread, range, registers);
	/* During a collection, the collector's list of ranges has the fake frames. */
	if (d->has_asan && d->state == TND_RUNNING)
		find_fake_frames(heap, thread, range, registers);
}
