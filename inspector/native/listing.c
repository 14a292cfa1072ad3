/* Giving chunks their places in the position space. */
#include "inspector/base/bigmem.h"
#include "inspector/native/internal.h"

/* An extent takes the positions of this many bytes at least, so a smaller gap is bridged. */
#define MAX_BRIDGED_BYTES (CHUNK_ALIGNMENT << CHUNK_SHIFT)
#define MAX_EXTENTS	  (1u << 17)
#define PREFETCH_CHUNKS	  16

/* The largest of those at one address comes first, since the others are views of it. */
static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->is_slice, b->is_slice) ?: COMPARE(a->is_guess, b->is_guess) ?: COMPARE(b->size, a->size);
}

struct merger {
	struct gathering *g;
	u64 whole; /* the index of the last chunk that is no slice */
	u64 end;   /* of that, before slices were taken from it */
	bool is_guess;
};

static void append(struct merger *m, struct chunk chunk, const struct block *block)
{
	struct gathering *g = m->g;

	if (g->nr_chunks && g->chunks[g->nr_chunks - 1].address == chunk.address)
		return;
	if (block && block->is_slice) {
		if (chunk.address >= m->end ||
		    chunk.size + CHUNK_ALIGNMENT > g->chunks[m->whole].size)
			return;
		g->chunks[m->whole].size -= chunk.size;
	} else if (block && chunk.address < m->end && !m->is_guess) {
		return;
	} else {
		if (m->is_guess && chunk.address < m->end)
			g->chunks[m->whole].size = chunk.address - g->chunks[m->whole].address;
		m->is_guess = block && block->is_guess;
		m->whole = g->nr_chunks;
		m->end = chunk.address + chunk.size;
	}
	if (block)
		*hashmap_pointer_slot(&g->block_at, chunk.address) = (void *)block;
	g->chunks[g->nr_chunks++] = chunk;
}

int merge_blocks(struct gathering *g, struct error *err)
{
	struct chunk *given = g->malloc ? g->malloc->chunks : NULL;
	u64 count = g->malloc ? g->malloc->nr_chunks : 0, next = 0;
	struct merger merger = { g };

	if (count + g->blocks.len + g->heap->objects.count > MAX_OBJECTS)
		return error_set(err, -E2BIG, "the heap has more than the limit of %s objects",
				 format_count(MAX_OBJECTS).text);
	if (!g->blocks.len) {
		g->chunks = given;
		g->nr_chunks = count;
		return 0;
	}
	g->chunks = big_alloc(count + g->blocks.len, sizeof(*g->chunks), err);
	if (!g->chunks)
		return -ENOMEM;
	vec_sort(&g->blocks, compare_blocks);
	vec_for_each(block, &g->blocks) {
		while (next < count && given[next].address <= block->address)
			append(&merger, given[next++], NULL);
		append(&merger, (struct chunk){ block->address, block->size }, block);
	}
	while (next < count)
		append(&merger, given[next++], NULL);
	return 0;
}

/* Where the first extent that ends after @address begins. */
static u64 next_managed(const struct heap_map *map, u64 address)
{
	size_t i = vec_upper_bound(&map->extents, start, address);

	if (i && address - map->extents.items[i - 1].start < map->extents.items[i - 1].size)
		return address;
	return i < map->extents.len ? map->extents.items[i].start : UINT64_MAX;
}

/* A block is not scanned unless it is a slice: it may be a mapped file of many gigabytes. */
static bool is_scanned(const struct gathering *g, const struct chunk *chunk)
{
	const struct block *block =
		g->blocks.len ? hashmap_pointer(&g->block_at, chunk->address) : NULL;

	return !block || block->is_slice;
}

void cover_chunks(const struct gathering *g, struct extent_vec *extents)
{
	struct chunk_set *set = g->heap->chunks;
	u64 limit = 0, end = 0; /* how far the last extent may reach, and does */

	for (u64 i = 0; i < g->nr_chunks; i++) {
		const struct chunk *chunk = &g->chunks[i];
		bool scanned = is_scanned(g, chunk);

		if (chunk->address + CHUNK_ALIGNMENT > limit ||
		    chunk->address > end + MAX_BRIDGED_BYTES ||
		    (scanned && !vec_last(extents).data && chunk->address >= end)) {
			u64 managed = next_managed(g->heap->map, chunk->address);
			struct cursor bytes = target_dumped(g->heap->target, chunk->address,
							    scanned ? managed - chunk->address : 0);

			if (managed - chunk->address < CHUNK_ALIGNMENT || chunk->address < end)
				continue;
			if (extents->len == MAX_EXTENTS) {
				heap_lacks(g->heap, LACKS_CHUNKS,
					   "native memory lies in more than the limit of %s places",
					   format_count(MAX_EXTENTS).text);
				set->lacks_roots = true;
				return;
			}
			if (bytes.len < CHUNK_ALIGNMENT)
				bytes.data = NULL;
			limit = bytes.data ? chunk->address + bytes.len : managed;
			vec_push(extents, (struct extent){ .start = chunk->address,
							   .shift = __builtin_ctz(CHUNK_ALIGNMENT),
							   .space = set->space,
							   .runtime = set->runtime,
							   .data = bytes.data,
							   .listing = &set->listing });
		}
		end = MAX(end, chunk->address + CHUNK_ALIGNMENT);
		if (scanned && vec_last(extents).data)
			end = MAX(end, MIN(chunk->address + chunk->size, limit));
		vec_last(extents).size = end - vec_last(extents).start;
	}
}

static void make_filter(struct heap *heap)
{
	struct range_vec ranges = {};

	vec_for_each(extent, &heap->map->extents)
		if (extent->listing == &heap->chunks->listing)
			vec_push(&ranges,
				 (struct range){ extent->start, extent->start + extent->size });
	filter_init(&heap->chunks->filter, ranges.items, ranges.len);
	vec_free(&ranges);
}

/* Add the chunks from *@next on that lie in @extent. They are listed by rising position. */
static void list_extent(struct gathering *g, struct namer *namer, const struct extent *extent,
			u64 *next)
{
	struct heap *heap = g->heap;
	struct object_list *listing = &heap->chunks->listing;
	struct space *space = &heap->objects.spaces.items[heap->chunks->space];

	for (; *next < g->nr_chunks && g->chunks[*next].address < extent->start + extent->size;
	     ++*next) {
		const struct chunk *chunk = &g->chunks[*next];
		u64 offset = chunk->address - extent->start,
		    pos = extent->pos + offset / CHUNK_ALIGNMENT;
		u64 size = MIN(ALIGN(MAX(chunk->size, 1), sizeof(u64)), MAX_CHUNK_SIZE);
		struct map_word *word = &heap->map->words[pos / 32];
		struct type *type;

		if (chunk->address < extent->start || chunk->address % CHUNK_ALIGNMENT)
			continue;
		if (extent->data && g->nr_chunks - *next > PREFETCH_CHUNKS)
			__builtin_prefetch((const void *)((uintptr_t)extent->data - extent->start +
							  chunk[PREFETCH_CHUNKS].address));
		type = type_of_chunk(namer, chunk, extent->data ? extent->data + offset : NULL);
		if (!type || (word->starts & -pos_bit(pos)))
			continue;
		if (!word->starts)
			listing->ranks[pos / 32] = space->objects;
		word->starts |= pos_bit(pos);
		listing->places[space->objects++] = size << LISTED_TYPE_BITS | type->id;
		space->used += size;
		type->count++;
		type->bytes += size;
		map_note_large(heap->map, chunk->address, pos, size);
	}
}

int list_chunks(struct gathering *g, struct error *err)
{
	struct heap *heap = g->heap;
	struct object_list *listing = &heap->chunks->listing;
	struct namer *namer;
	u64 next = 0;

	listing->ranks = big_alloc(heap->map->nr_positions / 32, sizeof(*listing->ranks), err);
	listing->places = big_alloc(g->nr_chunks + 1, sizeof(*listing->places), err);
	if (!listing->ranks || !listing->places)
		return -ENOMEM;
	make_filter(heap);
	namer = namer_create(g);
	vec_for_each(extent, &heap->map->extents)
		if (extent->listing == listing)
			list_extent(g, namer, extent, &next);
	namer_destroy(namer);
	vec_sort(&heap->map->large, compare_u64);
	return 0;
}
