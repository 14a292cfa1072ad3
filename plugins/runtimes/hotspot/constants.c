/*
 * Compiled code refers to objects as constants. They keep those objects alive while a frame is in
 * the code. Otherwise the collector discards the code along with the objects, unless class
 * unloading is off.
 */
#include "plugins/runtimes/hotspot/code.h"

/* No method is this long. */
#define MAX_CODE_BYTES (16 * MiB)

static struct cursor view_range(struct peek *p, struct range range)
{
	u64 size = range.end - range.start;
	struct cursor bytes = target_view(p->mem.target, range.start, MIN(size, MAX_CODE_BYTES));

	p->mem.failed |= bytes.len != size;
	return bytes;
}

static void hold_constant(struct jvm *jvm, u32 root, u64 value, u64 stamp)
{
	u64 address = jvm_follow(jvm, value, stamp);

	if (heap_region_at(jvm->heap, address))
		heap_add_hold(jvm->heap, root, address, 0, 0);
}

static void hold_constants(struct peek *p, u32 root, const struct blob *blob)
{
	struct cursor code = view_range(p, (struct range){ blob->code, blob->end });
	struct cursor table = view_range(p, blob_oops(p, blob));
	u64 stamp = jvm_code_stamp(p->jvm, code), value;

	while (cursor_left(&table) >= WORD)
		hold_constant(p->jvm, root, cursor_u64(&table), stamp);
	/* On some processors a full-width constant is only in its instruction. */
	while (p->jvm->processor->next_immediate &&
	       p->jvm->processor->next_immediate(&code, &value))
		hold_constant(p->jvm, root, value, stamp);
}

void jvm_add_constants(struct jvm *jvm, const struct blob *blob, u32 tid, u32 root_flags)
{
	struct root root = {
		.kind = ROOT_STACK, .flags = root_flags, .tid = tid, .form = FORM_CONSTANT
	};
	struct peek p = jvm_peek(jvm);

	if (!blob->method || (*hashmap_slot(&jvm->held_code, blob->address))++)
		return;
	root.function = method_name(jvm, blob->method) ?: "unknown";
	hold_constants(&p, heap_add_root(jvm->heap, &root), blob);
	if (p.mem.failed)
		heap_lacks(jvm->heap, LACKS_ROOTS,
			   "some of the JVM's compiled code cannot be read");
}

static struct range code_cache(struct jvm *jvm)
{
	struct range all = { UINT64_MAX, 0 };
	struct peek p = jvm_peek(jvm);
	struct code_heap heap;

	for (u32 i = 0; code_heap_read(&p, i, &heap); i++)
		all = (struct range){ MIN(all.start, heap.low), MAX(all.end, heap.high) };
	return all;
}

static void guess_within(struct jvm *jvm, struct range code, struct cursor stack, u32 tid)
{
	while (cursor_left(&stack) >= WORD) {
		u64 pc = cursor_u64(&stack) & jvm->heap->target->return_mask;
		struct blob blob;

		/* The top bit keeps these apart from the addresses of blobs. */
		if (pc >= code.start && pc < code.end &&
		    !(*hashmap_slot(&jvm->held_code, pc | BIT(63)))++ && blob_find(jvm, pc, &blob))
			jvm_add_constants(jvm, &blob, tid, ROOT_CONSERVATIVE);
	}
}

void jvm_guess_constants(struct jvm *jvm, struct cursor stack, u32 tid)
{
	guess_within(jvm, code_cache(jvm), stack, tid);
}

/* Only a heap with virtual threads is searched, and only as far as their last chunk. */
static void add_for_chunks(struct jvm *jvm)
{
	struct range code = code_cache(jvm);
	struct object object;
	u64 left = 0;

	for_each_type(type, jvm->heap)
		left += jvm_is_chunk(type) ? type->count : 0;
	for_each_object(object, jvm->heap, ALL_OBJECTS) {
		if (!left)
			break;
		if (object.type->private && jvm_is_chunk(object.type)) {
			guess_within(jvm, code, jvm_chunk_frames(jvm->heap, &object), 0);
			left--;
		}
	}
}

/* The GC does not update the constants of a discarded method, so these roots are conservative. */
static void add_for_all_code(struct jvm *jvm)
{
	struct peek p = jvm_peek(jvm);
	struct code_heap heap;
	struct blob blob;

	for (u32 i = 0; code_heap_read(&p, i, &heap); i++) {
		struct cursor map = target_view(p.mem.target, heap.map,
						(heap.high - heap.low) >> heap.segment_shift);

		for (u64 segment = 0; segment < map.len; segment++)
			if (!map.data[segment] &&
			    blob_containing(jvm, heap.low + (segment << heap.segment_shift), &blob))
				jvm_add_constants(jvm, &blob, 0, ROOT_CONSERVATIVE);
	}
}

void jvm_add_idle_constants(struct jvm *jvm)
{
	if (jvm_flag_is_on(jvm, "ClassUnloading"))
		add_for_chunks(jvm);
	else
		add_for_all_code(jvm);
}
