/* What a class's layout does not say about its instances: their headers, mirrors and stack chunks. */
#include "plugins/runtimes/hotspot/code.h"
#include "plugins/runtimes/hotspot/collector.h"

#define CHUNK_WAS_SEEN	 0x08
#define CHUNK_HAS_BITMAP 0x10
/* The return address and frame pointer of the innermost frame lie below a chunk's sp. */
#define CHUNK_WORDS_BELOW_SP 2

static enum object_shape shape_of(const struct type *type)
{
	return type->private ? *(const enum object_shape *)type->private : SHAPE_PLAIN;
}

static u64 size_by_type(const struct heap *heap, const struct type *type, const u8 *data)
{
	const struct jvm *jvm = heap->runtime.private;
	u64 size = type->base_size, stack;

	switch (shape_of(type)) {
	case SHAPE_MIRROR:
		size = (u64)load32(data + jvm->mirror_size_offset) * WORD;
		break;
	case SHAPE_STACK_CHUNK:
		stack = (u64)load32(data + jvm->chunk_size_offset) * WORD;
		size += stack + java_chunk_bitmap_bytes(stack, jvm->ref_size);
		break;
	case SHAPE_PLAIN:
		if (type->elem_size)
			size += (u64)load32(data + type->length_offset) * type->elem_size;
	}
	return size < type->base_size ? 0 : ALIGN(size, heap->runtime.encoding.alignment);
}

/* The address of the copy of the object at @data, or 0. G1 may publish it before it copies. */
static u64 copy_of(const struct heap *heap, const u8 *data)
{
	const struct jvm *jvm = heap->runtime.private;
	u64 mark = load64(data), copy = ALIGN_DOWN(mark, WORD);
	struct cursor there;

	if (!jvm->copying || (mark & LOCK_MASK) != LOCK_FORWARDED)
		return 0;
	there = target_dumped(heap->target, copy, 2 * WORD);
	if (there.len < 2 * WORD || (load64(there.data) & LOCK_MASK) == LOCK_FORWARDED)
		return 0;
	return jvm->compact_headers || load32(there.data + WORD) == load32(data + WORD) ? copy : 0;
}

u64 jvm_object_size(const struct heap *heap, const struct type *type, const u8 *data, u64 room)
{
	return copy_of(heap, data) ? 0 : size_by_type(heap, type, data);
}

static u64 size_of(struct heap *heap, u64 header, const u8 *data, u64 room)
{
	const struct encoding *encoding = &heap->runtime.encoding;
	struct reader r = { .target = heap->target };
	u64 word = read_u64(&r, header + encoding->key_offset);
	const struct type *type = heap_type(heap, word >> encoding->key_shift & encoding->key_mask);

	return !r.failed && type && type->base_size <= room ? size_by_type(heap, type, data) : 0;
}

u64 jvm_size_at(struct heap *heap, u64 address)
{
	struct cursor object = target_dumped(heap->target, address, UINT32_MAX);

	return size_of(heap, address, object.data, object.len);
}

u64 jvm_skip_unknown(struct heap *heap, u64 address, const u8 *data, u64 room)
{
	const struct jvm *jvm = heap->runtime.private;
	u64 copy = room >= 2 * WORD ? copy_of(heap, data) : 0;
	u64 size = copy ? size_of(heap, copy, data, room) : 0;

	if (size)
		return size <= room ? size : 0;
	vec_for_each(range, &jvm->filling)
		if (address >= range->start && address < range->end)
			return MIN(range->end - address, room);
	return 0;
}

u64 jvm_copy_at(const struct heap *heap, u64 address)
{
	const struct jvm *jvm = heap->runtime.private;
	struct cursor header = {};

	if (jvm->copying)
		header = target_dumped(heap->target, address, 2 * WORD);
	return header.len == 2 * WORD ? copy_of(heap, header.data) : 0;
}

static bool list_moves(struct heap *heap)
{
	struct jvm *jvm = heap->runtime.private;

	if (jvm->pause != PAUSE_FULL || !jvm->reserved.start)
		return jvm->pause == PAUSE_YOUNG;
	return jvm->collector->list_moves && jvm->collector->list_moves(jvm);
}

const struct motion_ops jvm_motion_ops = { jvm_copy_at, list_moves, .roots_first = true };

static void visit_slot(const struct heap *heap, const struct object *object, u64 offset,
		       ref_visitor *visit, void *context)
{
	u64 target;

	if (object_read(heap, object, offset, FIELD_REF, &target) && target)
		visit(context, target, offset);
}

/* A class's statics follow the fields of its java.lang.Class, the references first. */
static void mirror_refs(const struct heap *heap, const struct object *mirror, ref_visitor *visit,
			void *context)
{
	const struct jvm *jvm = heap->runtime.private;
	u64 start = mirror->type->base_size;
	u64 end = start + (u64)load32(mirror->data + jvm->mirror_refs_offset) * jvm->ref_size;

	for (u64 offset = start; offset < MIN(end, mirror->size); offset += jvm->ref_size)
		visit_slot(heap, mirror, offset, visit, context);
}

/* Below an interpreted frame's operands lie the variables of a callee that may have left the chunk. */
static u64 skip_callee(const struct heap *heap, const struct object *chunk, u64 start)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 sp = chunk->address + start + CHUNK_WORDS_BELOW_SP * WORD, fp = chunk_fp(&p, sp);
	u64 operands = follow_distance(&p, fp, frame_slot(fp, SLOT_LAST_SP));

	if (!in_interpreter(p.jvm, read_return_address(&p, sp - WORD)) || p.mem.failed ||
	    operands < sp || operands > fp)
		return start;
	return operands - chunk->address;
}

u64 jvm_chunk_ref(const struct heap *heap, const struct object *chunk, u64 word)
{
	const struct jvm *jvm = heap->runtime.private;
	struct cursor frames;

	if (!jvm->collector->chunk_ref)
		return jvm_handle_ref(jvm, word);
	frames = jvm_chunk_frames(heap, chunk);
	return frames.len ? jvm->collector->chunk_ref(
				    jvm, frames,
				    chunk->data[jvm->chunk_flags_offset] & CHUNK_WAS_SEEN, word)
			  : 0;
}

static void note_guessing(const struct jvm *jvm, bool seen)
{
	if (seen && jvm->collector->chunk_ref)
		return;
	__atomic_store_n(&jvm->heap->runtime.guessed_refs, true, __ATOMIC_RELAXED);
	target_warn(jvm->heap->target,
		    "the frames of virtual threads that %s were scanned conservatively",
		    seen ? "are not running" : "parked since the last collection");
}

/* A chunk has no bitmap until a collection has seen it, and a concurrent collector gives it none. */
static void guess_refs(const struct heap *heap, const struct object *chunk, u64 start, u64 end,
		       ref_visitor *visit, void *context)
{
	const struct jvm *jvm = heap->runtime.private;
	struct object object;

	note_guessing(jvm, chunk->data[jvm->chunk_flags_offset] & CHUNK_WAS_SEEN);
	for (u64 offset = start; offset < end; offset += jvm->ref_size) {
		u64 wide = offset % WORD ? 0 : load64(chunk->data + offset);
		u64 narrow = ref_widen(&heap->runtime.encoding, load32(chunk->data + offset));

		if (object_at(heap, jvm_chunk_ref(heap, chunk, wide), &object) ||
		    (jvm->ref_size < WORD &&
		     object_at(heap, jvm_chunk_ref(heap, chunk, narrow), &object)))
			visit(context, object.address, offset);
	}
}

bool jvm_is_mirror(const struct type *type)
{
	return shape_of(type) == SHAPE_MIRROR;
}

bool jvm_is_chunk(const struct type *type)
{
	return shape_of(type) == SHAPE_STACK_CHUNK;
}

struct cursor jvm_chunk_frames(const struct heap *heap, const struct object *chunk)
{
	const struct jvm *jvm = heap->runtime.private;
	u64 stack = chunk->type->base_size;
	u64 size = (u64)load32(chunk->data + jvm->chunk_size_offset) * WORD;
	u64 sp = load32(chunk->data + jvm->chunk_sp_offset);
	u64 first = (sp - MIN(sp, CHUNK_WORDS_BELOW_SP)) * WORD;

	if (sp * WORD >= size ||
	    stack + size + java_chunk_bitmap_bytes(size, jvm->ref_size) > chunk->size)
		return cursor_make(NULL, 0);
	return cursor_make(chunk->data + stack + first, size - first);
}

/* The frames of a virtual thread that is not running. */
static void chunk_refs(const struct heap *heap, const struct object *chunk, ref_visitor *visit,
		       void *context)
{
	const struct jvm *jvm = heap->runtime.private;
	struct cursor frames = jvm_chunk_frames(heap, chunk);
	u64 stack = chunk->type->base_size, first, size;
	const u8 *bitmap;

	if (!frames.len)
		return;
	first = frames.data - chunk->data - stack;
	size = first + frames.len;
	bitmap = frames.data + frames.len;
	if (!(chunk->data[jvm->chunk_flags_offset] & CHUNK_HAS_BITMAP)) {
		guess_refs(heap, chunk, skip_callee(heap, chunk, stack + first), stack + size,
			   visit, context);
		return;
	}
	for (u64 i = first / jvm->ref_size; i < size / jvm->ref_size; i++)
		if (bitmap[i / 8] & BIT(i % 8))
			visit_slot(heap, chunk, stack + i * jvm->ref_size, visit, context);
}

void jvm_object_refs(const struct heap *heap, const struct object *object, ref_visitor *visit,
		     void *context)
{
	if (shape_of(object->type) == SHAPE_MIRROR)
		mirror_refs(heap, object, visit, context);
	else if (shape_of(object->type) == SHAPE_STACK_CHUNK)
		chunk_refs(heap, object, visit, context);
}

/*
 * An object that was copied to a survivor space has an age in its mark word, and a filler has none.
 * But changing or revoking a lock's bias also clears the age. Arrays are never biased.
 */
bool jvm_is_filler(const struct heap *heap, const struct object *object)
{
	const struct jvm *jvm = heap->runtime.private;
	const char *name;

	if ((load64(object->data) & ~LOCK_BIASED) != LOCK_NONE)
		return false;
	name = type_name(jvm->heap, object->type);
	return !strcmp(name, "int[]") ||
	       (!strcmp(name, "java.lang.Object") && !jvm_flag_is_on(jvm, "UseBiasedLocking"));
}

int jvm_object_age(const struct heap *heap, const struct object *object)
{
	const struct jvm *jvm = heap->runtime.private;
	struct reader r = { .target = heap->target };
	u64 mark = load64(object->data), lock = mark & LOCK_MASK;

	/* A locked object's mark word points to the displaced original. */
	if ((lock == LOCK_MONITOR && !jvm->compact_headers) ||
	    (lock == LOCK_ON_STACK && jvm->displacing_locks))
		mark = read_u64(&r, mark - lock);
	return r.failed || lock == LOCK_FORWARDED ? -1 : (int)(mark >> AGE_SHIFT & AGE_MASK);
}
