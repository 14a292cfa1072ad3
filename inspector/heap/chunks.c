#include "inspector/heap/chunks.h"

/* No address space is wider. It bounds the filter's size. */
#define MAX_SPAN BIT(48)

#define NEAR_END 256

void filter_init(struct address_filter *filter, const struct range *ranges, size_t count)
{
	u64 done = 0;

	*filter = (struct address_filter){ count ? ranges[0].start : 0 };
	for (size_t i = 0; i < count; i++)
		filter->span = MAX(filter->span, MIN(ranges[i].end - filter->low, MAX_SPAN));
	filter->cells = xcalloc(bitmap_bytes(filter->span >> FILTER_SHIFT), 1);
	for (size_t i = 0; i < count; i++) {
		u64 cell = (ranges[i].start - filter->low) >> FILTER_SHIFT;
		u64 last = MIN(ranges[i].end - 1 - filter->low, filter->span) >> FILTER_SHIFT;

		for (cell = MAX(cell, done); cell <= last; done = ++cell)
			set_bit(filter->cells, cell);
	}
}

u64 chunk_around(const struct heap *heap, u64 word, enum aim *aim)
{
	struct object chunk;
	u64 offset, rest;

	if (!object_containing(heap, word, &chunk) || !(chunk.type->flags & TYPE_CHUNK))
		return NO_POS;
	offset = word - chunk.address;
	rest = chunk.size - offset;
	/* glibc keeps the header of the next chunk in a chunk's last word, and its lists point there. */
	if (rest == sizeof(u64) && word % CHUNK_ALIGNMENT == 0)
		return NO_POS;
	*aim = chunk.size <= LARGEST_STRUCT || MIN(offset, rest) <= NEAR_END ||
			       offset <= (word & -word)
		       ? AIM_INSIDE
		       : AIM_DEEP;
	return chunk.pos;
}
