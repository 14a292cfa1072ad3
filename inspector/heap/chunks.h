/*
 * Chunks are the blocks of native memory that are objects of a heap: what malloc returned, and the
 * buffers and mappings that managed objects point to. They have no header and no fields, so any word
 * in one that points into another is a reference. inspector/native/ adds them.
 */
#ifndef HEAP_CHUNKS_H
#define HEAP_CHUNKS_H

#include "inspector/base/bitmap.h"
#include "inspector/heap/map.h"

#define CHUNK_ALIGNMENT 16
/* A larger chunk is most often an array. */
#define LARGEST_STRUCT (4 * KiB)

/* Tells quickly that a word cannot point into some ranges. A zeroed one passes nothing. */
struct address_filter {
	u64 low, span;
	u64 *cells; /* a bit for each 1 << FILTER_SHIFT bytes from @low on */
};

#define FILTER_SHIFT 20

/* @ranges are sorted by their starts. */
void filter_init(struct address_filter *filter, const struct range *ranges, size_t count);

static __always_inline bool filter_passes(const struct address_filter *filter, u64 word)
{
	return word - filter->low < filter->span &&
	       test_bit(filter->cells, (word - filter->low) >> FILTER_SHIFT);
}

/* The state of the runtime whose objects are chunks. */
struct chunk_set {
	struct runtime *runtime;
	struct object_list listing;
	struct address_filter filter;
	struct dead_chunks *dead; /* for heap_dead_chunks() */
	u32 space;
	bool has_claims;
	bool lacks_roots; /* so some chunks that seem lost may be in use */
	/* Then: the most variables that the dump lacks of any one library, and its name. */
	u64 missing_words;
	const char *missing_from;
};

/* Whether the heap has managed objects, and chunks beside them. */
static inline bool heap_has_native(const struct heap *heap)
{
	return heap->chunks && heap->chunks->runtime != &heap->runtime;
}

/* Whether the heap is malloc's alone, as in a plain C program. */
static inline bool heap_is_chunks(const struct heap *heap)
{
	return heap->chunks && heap->chunks->runtime == &heap->runtime;
}

static __always_inline u64 *chunk_place(const struct heap *heap, u64 pos)
{
	return listed_place(heap->map, &heap->chunks->listing, pos);
}

/* Where in a chunk a word points. */
enum aim {
	AIM_START,
	AIM_INSIDE,
	/* Far from both ends of an array, and not just rounded up. Stale words often do that. */
	AIM_DEEP,
};

u64 chunk_around(const struct heap *heap, u64 word, enum aim *aim);

/* The position of the chunk that @word points to, or NO_POS. */
static __always_inline u64 chunk_of_word(const struct heap *heap, u64 word, enum aim *aim)
{
	const struct extent *extent;

	if (likely(!filter_passes(&heap->chunks->filter, word)))
		return NO_POS;
	extent = map_extent(heap->map, word);
	if (extent && extent->listing == &heap->chunks->listing && word % CHUNK_ALIGNMENT == 0) {
		u64 pos = extent->pos + (word - extent->start) / CHUNK_ALIGNMENT;

		*aim = AIM_START;
		if (map_starts(heap->map, pos))
			return pos;
	}
	return chunk_around(heap, word, aim);
}

/* The bytes of @chunk that the dump has. */
static __always_inline struct cursor chunk_bytes(const struct heap *heap,
						 const struct object *chunk)
{
	const struct extent *extent = map_extent_of_pos(heap->map, chunk->pos);

	return cursor_make(
		chunk->data,
		chunk->data ? MIN(chunk->size, extent->start + extent->size - chunk->address) : 0);
}

/* A reference to a chunk that a managed object claims is given as AIM_INSIDE at best. */
typedef void chunk_visitor(void *context, u64 pos, u64 offset, enum aim aim);

static __always_inline void scan_chunk(const struct heap *heap, const struct object *chunk,
				       chunk_visitor *visit, void *context)
{
	const struct address_filter filter = heap->chunks->filter;
	struct cursor bytes = chunk_bytes(heap, chunk);

	for (u64 offset = 0; offset + sizeof(u64) <= bytes.len; offset += sizeof(u64)) {
		u64 word = load64(bytes.data + offset), pos, place;
		enum aim aim;

		if (likely(word - filter.low >= filter.span) || word - chunk->address < chunk->size)
			continue;
		pos = chunk_of_word(heap, word, &aim);
		if (pos == NO_POS)
			continue;
		place = heap->chunks->has_claims ? *chunk_place(heap, pos) : 0;
		if (!(place & CHUNK_OWNED))
			visit(context, pos, offset,
			      place & CHUNK_CLAIMED ? MAX(aim, AIM_INSIDE) : aim);
	}
}

#endif
