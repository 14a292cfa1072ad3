/* Free space inside blocks, and the bump buffers that are laid over it. */
#include "runtime/hole.h"

#define MAX_HOLE (sizeof(struct hole) + UINT32_MAX * WORD)

void tn_fill(const struct heap *heap, char *start, size_t size)
{
	for (; size > MAX_HOLE; start += MAX_HOLE, size -= MAX_HOLE)
		fill(heap, start, MAX_HOLE);
	fill(heap, start, size);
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
	fill(heap, start, size);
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
	}
	return block;
}

bool tn_buffer_advance(const struct heap *heap, struct tn_buffer *buffer, struct block *block,
		       size_t size)
{
	size_t hole_size;
	char *start;

	while ((hole_size = next_hole(heap, block, &start))) {
		if (hole_size < size)
			continue;
		leave_hole(heap, buffer);
		enter_hole(buffer, start, hole_size);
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
