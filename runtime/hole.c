/* Free space inside blocks, and the bump buffers that are laid over it. */
#include <emmintrin.h>

#include "runtime/internal.h"

#define MAX_HOLE    (sizeof(struct hole) + UINT32_MAX * WORD)
#define SWEEP_AHEAD KIB

/* One instruction writes both words, so that no dump sees a header with another's length. */
static void write_header(void *object, const struct tn_method_table *table, uint64_t second)
{
	__m128i words = _mm_set_epi64x(second, (uintptr_t)table);

	__asm__ volatile("movups %1, %0" : "=m"(*(struct hole *)object) : "x"(words) : "memory");
}

static always_inline void fill_in_block(const struct heap *heap, char *start, size_t size)
{
	if (size >= sizeof(struct hole))
		write_header(start, heap->hole_table, (size - sizeof(struct hole)) / WORD);
	else if (size)
		PUBLISH(*header_of(start), (uintptr_t)heap->word_table);
}

void tn_fill(const struct heap *heap, char *start, size_t size)
{
	for (; size > MAX_HOLE; start += MAX_HOLE, size -= MAX_HOLE)
		fill_in_block(heap, start, MAX_HOLE);
	fill_in_block(heap, start, size);
}

static void open_hole(struct block *block, char *start, size_t size)
{
	if (size < MIN_OPEN_HOLE)
		return;
	((struct hole *)start)->next = block->holes;
	block->holes = (uintptr_t)start % BLOCK_SIZE + 1;
	block->open_bytes += size;
}

void tn_open_hole(const struct heap *heap, struct block *block, char *start, size_t size)
{
	fill_in_block(heap, start, size);
	open_hole(block, start, size);
}

void tn_carve(const struct heap *heap, char *hole, size_t hole_size,
	      const struct tn_method_table *table, size_t length, const char *clean)
{
	size_t size = size_for(table, length);
	char *body = hole + sizeof(struct hole);

	clean = MIN(clean, hole + size);
	if (clean > body)
		memset(body, 0, clean - body);
	tn_fill(heap, hole + size, hole_size - size);
	if (table->length_offset < sizeof(struct hole)) {
		write_header(hole, table, length << 8 * (table->length_offset - WORD));
		return;
	}
	*length_in(hole, table) = length;
	write_header(hole, table, 0);
}

void tn_begin_sweep(struct block *block)
{
	block->holes = block->indexed = 0;
	block->open_bytes = BLOCK_SIZE - block->live_bytes;
	block->pinned = block->condemned = false;
	PUBLISH(block->stored.unswept, BLOCK_SIZE);
}

/* Makes a hole of the block's next dead objects. Returns its size, or 0 if all is swept. */
static always_inline size_t sweep_next(const struct heap *heap, struct block *block, char **start)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t first = next_bit(marks, BLOCK_WORDS - block->stored.unswept / WORD, false);
	size_t end = next_bit(marks, first, true), size = (end - first) * WORD;

	*start = block_start(heap, block) + first * WORD;
	__builtin_prefetch(*start + SWEEP_AHEAD, 1);
	fill_in_block(heap, *start, size);
	PUBLISH(block->stored.unswept, BLOCK_SIZE - end * WORD);
	return size;
}

void tn_finish_sweep(struct heap *heap, struct block *block)
{
	if (block->stored.unswept)
		block->holes = block->open_bytes = 0;
	while (block->stored.unswept) {
		char *start;
		size_t size = sweep_next(heap, block, &start);

		open_hole(block, start, size);
	}
	memset(block_bits(heap, heap->marks, block), 0, BITMAP_WORDS * WORD);
}

void tn_list_push(struct block_list *list, struct block *block)
{
	if (!block->open_bytes)
		return;
	block->next = list->first;
	list->first = block;
	list->open_bytes += block->open_bytes;
}

struct block *tn_list_pop(struct block_list *list)
{
	struct block *block = list->first;

	if (block) {
		list->first = block->next;
		list->open_bytes -= block->open_bytes;
		block->passed = 0;
	}
	return block;
}

static always_inline size_t pop_hole(const struct heap *heap, struct block *block, char **start)
{
	*start = block_start(heap, block) + block->holes - 1;
	block->holes = ((struct hole *)*start)->next;
	/* Between pins the holes are many, and each would begin with a cache miss. */
	__builtin_prefetch(block_start(heap, block) + block->holes, 1);
	return size_of(*start, heap->hole_table);
}

bool tn_buffer_advance(const struct heap *heap, struct tn_buffer *buffer, struct block *block,
		       size_t size)
{
	while (block->holes || block->stored.unswept) {
		char *start;
		size_t hole_size = block->holes ? pop_hole(heap, block, &start)
						: sweep_next(heap, block, &start);

		block->open_bytes -= hole_size;
		if (hole_size < size) {
			block->passed += hole_size;
			continue;
		}
		if (buffer->end) {
			block->passed += buffer->end - buffer->cursor;
			fill_in_block(heap, buffer->cursor, buffer->end - buffer->cursor);
		}
		PUBLISH(buffer->end, NULL);
		buffer->limit = start;
		PUBLISH(buffer->cursor, start);
		PUBLISH(buffer->end, start + hole_size);
		return true;
	}
	block->open_bytes = 0;
	return false;
}

struct block *tn_buffer_close(const struct heap *heap, struct tn_buffer *buffer)
{
	struct block *block;

	if (!buffer->end)
		return NULL;
	block = block_of(heap, buffer->end - 1);
	tn_open_hole(heap, block, buffer->cursor, buffer->end - buffer->cursor);
	if (buffer->end - buffer->cursor < MIN_OPEN_HOLE)
		block->passed += buffer->end - buffer->cursor;
	PUBLISH(buffer->end, NULL);
	buffer->cursor = buffer->limit = NULL;
	PUBLISH(block->stored.buffer, NULL);
	return block;
}
