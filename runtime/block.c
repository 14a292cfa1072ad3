/* The pool of blocks, and finding objects in them. */
#include "runtime/internal.h"

#define COMMIT_STEP 32 /* blocks */
#define WALK_AHEAD  (2 * KIB)
#define POISON	    0xdb

static int commit_more(struct heap *heap)
{
	size_t have = heap->committed_blocks;
	size_t step = ALIGN_UP(have / 8 + 1, COMMIT_STEP);

	step = MIN(step, heap->size / 2 / BLOCK_SIZE - have);
	if (!step || tn_commit_heap(heap, heap->base + have * BLOCK_SIZE, step * BLOCK_SIZE))
		return -ENOMEM;
	heap->committed_blocks += step;
	return 0;
}

void tn_label_block(struct heap *heap, struct block *block, enum tnd_space space, unsigned int age)
{
	heap->old_blocks += (space == TND_OLD) - (block->stored.space == TND_OLD);
	block->young = space != TND_OLD && space != TND_UNUSED;
	block->stored.age = age;
	PUBLISH(block->stored.space, space);
}

/* Takes the lowest unused block, so that the heap stays dense and its top can be released. */
struct block *tn_take_block(struct heap *heap, enum tnd_space space, unsigned int age)
{
	size_t index = heap->first_unused;
	struct block *block;

	if (tn_room(heap) < BLOCK_SIZE)
		return NULL;
	while (index < tn_descriptor.block_count && heap->blocks[index].stored.space != TND_UNUSED)
		index++;
	if (index >= heap->committed_blocks && commit_more(heap))
		return NULL;
	heap->first_unused = index + 1;
	heap->used_blocks++;
	block = &heap->blocks[index];
	heap->resident_blocks += !block->resident;
	*block = (struct block){ .resident = true };
	tn_open_hole(heap, block, block_start(heap, block), BLOCK_SIZE);
	tn_label_block(heap, block, space, age);
	if (index >= tn_descriptor.block_count)
		PUBLISH(tn_descriptor.block_count, index + 1);
	return block;
}

void tn_free_block(struct heap *heap, struct block *block)
{
	heap->old_blocks -= block->stored.space == TND_OLD;
	*block = (struct block){ .resident = true };
	heap->used_blocks--;
	heap->first_unused = MIN(heap->first_unused, (size_t)(block - heap->blocks));
	/* A stale pointer then fails at once. */
	if (heap->config.stress || heap->config.verify)
		memset(block_start(heap, block), POISON, BLOCK_SIZE);
}

static bool can_trim(const struct heap *heap, const struct block *block, size_t keep)
{
	return block->resident && block->stored.space == TND_UNUSED &&
	       (heap->resident_blocks - heap->used_blocks) * BLOCK_SIZE > keep;
}

void tn_trim_blocks(struct heap *heap, size_t keep)
{
	if ((heap->resident_blocks - heap->used_blocks) * BLOCK_SIZE <= keep)
		return;
	for (struct block *block = heap->blocks + tn_descriptor.block_count - 1;
	     block > heap->blocks; block--) {
		size_t run = 0;

		for (; can_trim(heap, block, keep); block--, run++) {
			block->resident = false;
			heap->resident_blocks--;
		}
		tn_discard(block_start(heap, block + 1), run * BLOCK_SIZE);
	}
}

/* Extends the block's bitmap of object starts past @offset. */
static void index_block(struct heap *heap, struct block *block, size_t offset)
{
	uint64_t *starts = block_bits(heap, heap->starts, block);
	const char *start = block_start(heap, block);
	size_t at = block->indexed;

	if (!at)
		memset(starts, 0, BITMAP_WORDS * WORD);
	while (at <= offset) {
		const struct tn_method_table *table = table_of(start + at);
		size_t size = size_of(start + at, table);

		/* In a run of objects of one class, the next address does not depend on a load. */
		do {
			__builtin_prefetch(start + at + WALK_AHEAD);
			set_bit(starts, at / WORD);
			at += size;
		} while (at <= offset && table->ref_map && table_of(start + at) == table);
	}
	block->indexed = at;
}

void *tn_find_object(struct heap *heap, const void *address)
{
	size_t index = word_index(heap, address), offset = index % BLOCK_WORDS * WORD;
	struct block *block = block_of(heap, address);
	uint64_t bits;
	char *object;

	if (is_large(heap, address))
		return tn_large_find(heap, address);
	if (index / BLOCK_WORDS >= tn_descriptor.block_count || block->stored.space == TND_UNUSED)
		return NULL;
	if (offset >= block->indexed)
		index_block(heap, block, offset);
	bits = heap->starts[index / 64] & ~0UL >> (63 - index % 64);
	for (index /= 64; !bits;)
		bits = heap->starts[--index];
	object = heap->base + (index * 64 + 63 - __builtin_clzl(bits)) * WORD;
	return table_of(object)->stored.kind == TND_HOLE ? NULL : object;
}

void tn_for_each_marked(struct heap *heap, const struct block *block,
			void (*visit)(const void *object, void *arg), void *arg)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t word = 0, end;

	while ((word = next_bit(marks, word, true)) < BLOCK_WORDS) {
		for (end = next_bit(marks, word, false); word < end;) {
			const char *object = block_start(heap, block) + word * WORD;

			__builtin_prefetch(object + WALK_AHEAD);
			word += size_of(object, table_of(object)) / WORD;
			visit(object, arg);
		}
	}
}
