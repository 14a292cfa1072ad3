/* Spaces, from the block table and the large object heap's bounds. */
#include "inspector/heap/object.h"
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/tenure/tenure.h"

/*
 * Adjacent blocks of a space form one region, up to this size so that threads can share the walk.
 */
#define MAX_REGION (4 * MiB)
/* Bytes of heap that one byte of the mark bitmap covers. */
#define MARKED_BYTES 64

struct run {
	u64 start, end;
	u8 space;
	bool unswept; /* in part */
};

static u32 motion_flags(const struct heap *heap, enum tnd_space space)
{
	if (!heap->moving)
		return 0;
	return space == TND_OLD && descriptor_of(heap)->condemned == TND_YOUNG ? REGION_DEBRIS
									       : REGION_CONDEMNED;
}

static void add_run(struct heap *heap, const struct run *run)
{
	if (run->space != TND_UNUSED)
		heap_add_region(heap, run->space - TND_EDEN, run->start, run->end, run->end,
				motion_flags(heap, run->space) |
					(run->unswept ? REGION_FILLERS : 0));
}

static void add_buffer(struct heap *heap, u64 address, u64 block_start, u64 block_end)
{
	struct tnd_buffer buffer;

	if (!target_read(heap->target, address, &buffer, sizeof(buffer)))
		heap_lacks(heap, LACKS_OBJECTS, "the dump lacks a thread's allocation buffer");
	else if (buffer.cursor < buffer.end && buffer.cursor >= block_start &&
		 buffer.end <= block_end)
		heap_add_gap(heap, buffer.cursor, buffer.end);
}

/* A block's bits in the collector's bitmap, as far as the dump has them. */
struct cursor tenure_marks(const struct heap *heap, u64 block_start)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	return target_dumped(heap->target, d->marks + (block_start - d->heap_start) / MARKED_BYTES,
			     d->block_size / MARKED_BYTES);
}

/* Returns whether the dump has the mark bits that identify the block's dead objects. */
static bool note_unswept(struct heap *heap, u64 block_start)
{
	bool known = tenure_marks(heap, block_start).len ==
		     descriptor_of(heap)->block_size / MARKED_BYTES;

	if (!known)
		heap_lacks(heap, LACKS_OBJECTS, "the dump lacks libtenure's mark bitmap");
	if (!known || heap->moving)
		heap->runtime.stale_garbage = true;
	return known;
}

/* Objects that the last major GC found dead count as free space, even if not yet swept. */
bool tenure_is_dead(const struct heap *heap, const struct object *object)
{
	const struct tenure *tenure = heap->runtime.private;
	const struct tnd_descriptor *d = &tenure->descriptor;
	u64 offset = object->address - d->heap_start, inside = offset & (d->block_size - 1);
	u64 entry = (offset >> __builtin_ctz(d->block_size)) * d->block_stride;
	struct tnd_block block;
	struct cursor marks;

	if (entry >= tenure->blocks.len)
		return false;
	memcpy(&block, tenure->blocks.data + entry, sizeof(block));
	if (inside + block.unswept < d->block_size)
		return false;
	marks = tenure_marks(heap, object->address - inside);
	return inside / MARKED_BYTES < marks.len &&
	       !(marks.data[inside / MARKED_BYTES] & BIT(inside / sizeof(u64) % 8));
}

static void add_blocks(struct heap *heap, const struct tnd_descriptor *d)
{
	struct cursor table = tenure_array(heap, d->blocks, d->block_count, d->block_stride,
					   LACKS_OBJECTS, "libtenure's block table");
	struct run run = { d->heap_start, d->heap_start, TND_UNUSED };

	((struct tenure *)heap->runtime.private)->blocks = table;
	for (size_t at = 0; at < table.len; at += d->block_stride) {
		struct tnd_block block;

		memcpy(&block, table.data + at, sizeof(block));
		if (block.space > TND_OLD) {
			heap_lacks(heap, LACKS_OBJECTS, "libtenure's block table is damaged");
			block.space = TND_UNUSED;
		}
		if (block.space != run.space || run.end - run.start >= MAX_REGION) {
			add_run(heap, &run);
			run = (struct run){ run.end, run.end, block.space };
		}
		if (block.space == TND_OLD && block.unswept)
			run.unswept = note_unswept(heap, run.end) || run.unswept;
		if (block.space != TND_UNUSED && block.buffer)
			add_buffer(heap, block.buffer, run.end, run.end + d->block_size);
		run.end += d->block_size;
	}
	add_run(heap, &run);
}

int tenure_list_regions(struct heap *heap, struct error *err)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	u32 large;

	/* In the order of enum tnd_space. */
	runtime_add_space(&heap->runtime, "eden", 0, 0);
	runtime_add_space(&heap->runtime, "S0", 1, SPACE_AGED);
	runtime_add_space(&heap->runtime, "S1", 1, SPACE_AGED);
	runtime_add_space(&heap->runtime, "gen2", 2, 0);
	large = runtime_add_space(&heap->runtime, "loh", 2, SPACE_LARGE);
	add_blocks(heap, d);
	if (d->large_end > d->large_start)
		heap_add_region(heap, large, d->large_start, d->large_end, d->large_end,
				heap->moving ? REGION_DEBRIS : 0);
	return 0;
}

void tenure_list_memory(struct heap *heap, struct runtime_memory *memory)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	ranges_add(&memory->heap, d->heap_start, d->heap_start + d->block_count * d->block_size);
	ranges_add(&memory->tables, d->blocks, d->blocks + d->block_count * d->block_stride);
	ranges_add(&memory->tables, d->handles,
		   d->handles + d->handle_count * sizeof(struct tnd_handle));
	ranges_add(&memory->tables, d->samples,
		   d->samples + d->sample_count * sizeof(struct tnd_sample));
	ranges_add(&memory->metadata, d->tables_start, d->tables_end);
	memory->metadata_name = "method tables";
}

int tenure_object_age(const struct heap *heap, const struct object *object)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	u64 entry = d->blocks + (object->address - d->heap_start) / d->block_size * d->block_stride;
	struct cursor age = target_dumped(heap->target, entry + offsetof(struct tnd_block, age), 1);

	return age.len && age.data[0] <= TND_MAX_AGE ? age.data[0] : -1;
}
