/* Moving from one hole to the next. This is inlined because holes may be as small as objects. */
#ifndef TENURE_HOLE_H
#define TENURE_HOLE_H

#include <emmintrin.h>

#include "runtime/internal.h"

#define SWEEP_AHEAD KIB

/* One instruction writes both words, so a dump never sees a header with a stale length. */
static always_inline void write_header(void *object, const struct tn_method_table *table,
				       uint64_t second)
{
	__m128i words = _mm_set_epi64x(second, (uintptr_t)table);

	__asm__ volatile("movups %1, %0" : "=m"(*(struct hole *)object) : "x"(words) : "memory");
}

/* As tn_fill(), for a size that one hole can have. */
static always_inline void fill(const struct heap *heap, char *start, size_t size)
{
	if (size >= sizeof(struct hole))
		write_header(start, heap->hole_table, (size - sizeof(struct hole)) / WORD);
	else if (size)
		PUBLISH(*header_of(start), (uintptr_t)heap->word_table);
}

/* Makes a hole of the block's next dead objects. Returns its size, or 0 if all is swept. */
static always_inline size_t sweep_next(const struct heap *heap, struct block *block, char **start)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t first = next_bit(marks, BLOCK_WORDS - block->stored.unswept / WORD, false);
	size_t end = next_bit(marks, first, true), size = (end - first) * WORD;

	*start = block_start(heap, block) + first * WORD;
	__builtin_prefetch(*start + SWEEP_AHEAD, 1);
	fill(heap, *start, size);
	PUBLISH(block->stored.unswept, BLOCK_SIZE - end * WORD);
	return size;
}

/* Takes an open hole from the block, or else sweeps further. Returns its size, or 0 if none. */
static always_inline size_t next_hole(const struct heap *heap, struct block *block, char **start)
{
	size_t size;

	if (block->holes) {
		*start = block_start(heap, block) + block->holes - 1;
		block->holes = ((struct hole *)*start)->next;
		/* Between pins the holes are many, and each would begin with a cache miss. */
		__builtin_prefetch(block_start(heap, block) + block->holes, 1);
		size = size_of(*start, heap->hole_table);
	} else {
		size = sweep_next(heap, block, start);
	}
	block->open_bytes = size ? block->open_bytes - size : 0;
	return size;
}

static always_inline void leave_hole(const struct heap *heap, struct tn_buffer *buffer)
{
	if (buffer->end)
		fill(heap, buffer->cursor, buffer->end - buffer->cursor);
	PUBLISH(buffer->end, NULL);
}

static always_inline void enter_hole(struct tn_buffer *buffer, char *start, size_t size)
{
	buffer->limit = start;
	PUBLISH(buffer->cursor, start);
	PUBLISH(buffer->end, start + size);
}

#endif
