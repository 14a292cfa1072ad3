/*
 * Sliding compaction of the sparse blocks that nothing pins. An object's new address follows from
 * the count of marked words before it, so compaction needs no free block and no header space.
 */
#include "runtime/collector.h"

static bool is_sparse(const struct block *block, bool thorough)
{
	return block->stored.space != TND_UNUSED && block->live_bytes && !block->pinned &&
	       block->live_bytes < (thorough ? BLOCK_SIZE - BLOCK_SIZE / 64 : BLOCK_SIZE * 3 / 4);
}

/* Links the sparse blocks by address. Returns NULL if a pass over the heap would gain too little. */
static struct block *choose(struct heap *heap, bool thorough)
{
	struct block *first = NULL, **link = &first;
	size_t free_bytes = 0;

	for_each_block(heap, block) {
		if (!is_sparse(block, thorough))
			continue;
		free_bytes += BLOCK_SIZE - block->live_bytes;
		*link = block;
		link = &block->next;
	}
	*link = NULL;
	if (thorough || free_bytes > MAX(heap->stats.old_bytes / 4, 4 * BLOCK_SIZE))
		return first;
	return NULL;
}

/* How many of a block's live bytes fit in @room, in whole objects. */
static size_t bytes_that_fit(struct heap *heap, const struct block *block, size_t room)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t taken = 0, word = 0;

	if (block->live_bytes <= room)
		return block->live_bytes;
	for (;;) {
		const char *object;
		size_t size;

		word = next_bit(marks, word, true);
		object = block_start(heap, block) + word * WORD;
		size = size_of(object, table_of(object));
		if (taken + size > room)
			return taken;
		taken += size;
		word += size / WORD;
	}
}

/* Reuses the bitmap of starts: each word now holds the number of live bytes before it. */
static void count_ranks(struct heap *heap, const struct block *block)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	uint64_t *ranks = block_bits(heap, heap->starts, block);

	for (size_t i = 0, rank = 0; i < BITMAP_WORDS; i++) {
		ranks[i] = rank;
		rank += __builtin_popcountl(marks[i]) * WORD;
	}
}

static void plan(struct heap *heap, struct block *first)
{
	struct tnd_move *move = (struct tnd_move *)heap->moves.base;
	struct block *to = first;
	size_t used = 0;

	for (struct block *block = first; block; block = block->next, move++) {
		count_ranks(heap, block);
		block->move = move;
		*move = (struct tnd_move){ block_start(heap, block),
					   { block_start(heap, to) + used } };
		move->split = bytes_that_fit(heap, block, BLOCK_SIZE - used);
		used += move->split;
		if (move->split < block->live_bytes) {
			to = to->next;
			move->to[1] = block_start(heap, to);
			used = block->live_bytes - move->split;
		}
	}
	tn_descriptor.moves_begun = 0;
	PUBLISH(tn_descriptor.move_count, move - (struct tnd_move *)heap->moves.base);
}

static char *destination(const struct tnd_move *move, size_t rank)
{
	return rank < move->split ? move->to[0] + rank : move->to[1] + (rank - move->split);
}

static always_inline void update_slot(void *arg, void **slot)
{
	const struct heap *heap = arg;
	const struct tnd_move *move = is_object(*slot) ? block_of(heap, *slot)->move : NULL;
	size_t index = word_index(heap, *slot);
	uint64_t before;

	if (!move)
		return;
	before = heap->marks[index / 64] & ((1UL << index % 64) - 1);
	*slot = destination(move, heap->starts[index / 64] + __builtin_popcountl(before) * WORD);
}

static void update_object(const void *object, void *heap)
{
	for_each_slot((void *)object, table_of(object), update_slot, heap);
}

static void update_block(struct heap *heap, struct block *block)
{
	tn_for_each_marked(heap, block, update_object, heap);
}

static void update_references(struct heap *heap)
{
	tn_visit_blocks(heap, update_block);
	arena_for_each(&heap->large.objects, struct large_object, large)
		if (is_marked(heap, large->start))
			update_object(large->start, heap);
	arena_for_each(&heap->handles.entries, struct tn_handle, handle) {
		update_slot(heap, &handle->stored.object);
		if (handle->stored.kind == TND_WEAK_REFERENCE)
			update_slot(heap, &handle->stored.link);
	}
}

static void note_arrival(struct heap *heap, char *start, size_t size)
{
	if (!size)
		return;
	set_bits(heap->marks, word_index(heap, start), size / WORD, false);
	block_of(heap, start)->live_bytes += size;
}

static void slide(struct heap *heap, struct block *block)
{
	uint64_t *marks = block_bits(heap, heap->marks, block);
	const struct tnd_move *move = block->move;
	size_t word = 0, rank = 0;

	while ((word = next_bit(marks, word, true)) < BLOCK_WORDS) {
		size_t size = (next_bit(marks, word, false) - word) * WORD;

		if (rank < move->split)
			size = MIN(size, move->split - rank);
		memmove(destination(move, rank), block_start(heap, block) + word * WORD, size);
		word += size / WORD;
		rank += size;
	}
	memset(marks, 0, BITMAP_WORDS * WORD);
	block->live_bytes = 0;
	block->move = NULL;
	note_arrival(heap, move->to[0], move->split);
	if (rank > move->split)
		note_arrival(heap, move->to[1], rank - move->split);
}

bool tn_compact(struct heap *heap, bool thorough)
{
	struct block *first = choose(heap, thorough);

	if (!first)
		return false;
	plan(heap, first);
	update_references(heap);
	for (struct block *block = first; block; block = block->next) {
		PUBLISH(tn_descriptor.moves_begun, tn_descriptor.moves_begun + 1);
		slide(heap, block);
	}
	PUBLISH(tn_descriptor.move_count, 0);
	heap->stats.compactions++;
	return true;
}
