/* Free space inside blocks, and the bump buffers that are laid over it. */
#include <emmintrin.h>

#include "runtime/internal.h"

#define MAX_HOLE (sizeof(struct hole) + UINT32_MAX * WORD)

/* One instruction writes both words, so that no dump sees a header with another's length. */
static void write_header(void *object, const struct tn_method_table *table, uint64_t second)
{
	__m128i words = _mm_set_epi64x(second, (uintptr_t)table);

	__asm__ volatile("movups %1, %0" : "=m"(*(struct hole *)object) : "x"(words) : "memory");
}

void tn_fill(const struct heap *heap, char *start, size_t size)
{
	while (size >= sizeof(struct hole)) {
		size_t part = MIN(size, MAX_HOLE);

		write_header(start, heap->hole_table, (part - sizeof(struct hole)) / WORD);
		start += part;
		size -= part;
	}
	if (size)
		PUBLISH(*header_of(start), (uintptr_t)heap->word_table);
}

void tn_open_hole(const struct heap *heap, struct block *block, char *start, size_t size)
{
	tn_fill(heap, start, size);
	if (size < MIN_OPEN_HOLE)
		return;
	((struct hole *)start)->next = block->holes;
	block->holes = (uintptr_t)start % BLOCK_SIZE + 1;
	block->open_bytes += size;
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

void tn_sweep_block(struct heap *heap, struct block *block)
{
	uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t word = 0;

	block->holes = block->open_bytes = block->indexed = 0;
	block->pinned = block->condemned = false;
	while ((word = tn_next_bit(marks, word, false)) < BLOCK_WORDS) {
		size_t end = tn_next_bit(marks, word, true);

		tn_open_hole(heap, block, block_start(heap, block) + word * WORD,
			     (end - word) * WORD);
		word = end;
	}
	memset(marks, 0, BITMAP_WORDS * WORD);
}

void tn_list_push(struct block_list *list, struct block *block)
{
	if (!block->holes)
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
	}
	return block;
}

bool tn_buffer_advance(const struct heap *heap, struct tn_buffer *buffer, struct block *block,
		       size_t size)
{
	while (block->holes) {
		char *start = block_start(heap, block) + block->holes - 1;
		size_t hole_size = size_of(start, heap->hole_table);

		block->holes = ((struct hole *)start)->next;
		block->open_bytes -= hole_size;
		if (hole_size < size)
			continue;
		/* Between pins the holes are many, and each would begin with a cache miss. */
		__builtin_prefetch(block_start(heap, block) + block->holes, 1);
		if (buffer->end)
			tn_fill(heap, buffer->cursor, buffer->end - buffer->cursor);
		PUBLISH(buffer->end, NULL);
		buffer->limit = start;
		PUBLISH(buffer->cursor, start);
		PUBLISH(buffer->end, start + hole_size);
		return true;
	}
	return false;
}

struct block *tn_buffer_close(const struct heap *heap, struct tn_buffer *buffer)
{
	struct block *block;

	if (!buffer->end)
		return NULL;
	block = block_of(heap, buffer->end - 1);
	tn_open_hole(heap, block, buffer->cursor, buffer->end - buffer->cursor);
	PUBLISH(buffer->end, NULL);
	buffer->cursor = buffer->limit = NULL;
	PUBLISH(block->stored.buffer, NULL);
	return block;
}
