/*
 * Where objects lie, and the inline steps of which the hot loops are made.
 *
 * The memory that objects lie in is gathered into a few extents, each of one runtime, and the extents
 * are laid side by side in a space of positions, one for every 8 bytes. Two bits for each position
 * say whether an object starts there and whether it is live.
 */
#ifndef HEAP_MAP_H
#define HEAP_MAP_H

#include "inspector/heap/heap.h"
#include "inspector/heap/type_table.h"

#define MAX_OBJECTS UINT64_C(4000000000)
#define MAX_FAULTS  1000

#define NO_POS	      UINT64_MAX
#define GRANULE_SHIFT 3
/* An extent begins at a multiple of this many positions. */
#define CHUNK_SHIFT 14
#define SLICE_SHIFT 17
/* An address finds its extent through a table indexed by these bits. */
#define HINT_SHIFT 20
#define NR_HINTS   (1u << 16)

/* Some instance has hidden edges or claimed slots. */
#define TYPE_HAS_HIDDEN 0x100u
/* Some of those edges claim chunks. */
#define TYPE_CLAIMS 0x200u

/*
 * The objects of a runtime that has no headers to read: the rank of an object's start bit finds its
 * type, and its bytes within @file. Chunks have no file: their places hold their sizes instead.
 */
struct object_list {
	const u8 *file; /* NULL for chunks */
	u32 *ranks;	/* by word of the map: how many objects come before it */
	u64 *places;	/* by rank: the offset in @file << LISTED_TYPE_BITS | the type's id */
};

#define LISTED_TYPE_BITS 22

/* In a chunk's place: a field of a managed object points to it; that object's finalizer frees it. */
#define CHUNK_CLAIMED  BIT(63)
#define CHUNK_OWNED    BIT(62)
#define MAX_CHUNK_SIZE (BIT(62 - LISTED_TYPE_BITS) - 8)

struct extent {
	u64 start, size;
	u64 pos;
	u32 shift; /* from bytes to positions: GRANULE_SHIFT, or less if objects lie closer */
	u32 space; /* of all its objects; only for an extent that has no regions */
	struct runtime *runtime;
	/* Records have only a listing. Chunks have both, unless the dump lacks their bytes. */
	const u8 *data;
	const struct object_list *listing;
};

/*
 * A way to find a runtime's objects.
 *
 * To add one: write these operations in a file under inspector/load/, and name the table in
 * runtime_ops.producer.
 */
struct producer_ops {
	/* Add the runtime's extents to map->extents, without their positions. */
	int (*cover)(struct runtime *runtime, struct error *err);
	/* Set the start bits of its objects, and their counts in types, regions and spaces. */
	int (*find_objects)(struct runtime *runtime, struct error *err);
	/* Optional. Free runtime->produced. */
	void (*release)(struct runtime *runtime);
	/* Objects lie at their addresses as they did in the process, and have their headers. */
	bool in_place;
};

/* An object that is longer than a chunk, so that its start is too far back to search for. */
struct large_object {
	u64 address, pos;
};

/* 32 positions. The two maps share a word, so that one cache miss checks and marks a reference. */
struct map_word {
	u32 starts, marks;
};

/* A set of positions that can number its members. */
struct ranked_word {
	u32 bits;
	u32 before; /* the number of its first member */
};

struct heap_map {
	VEC(struct extent) extents; /* by address */
	u32 *by_hint, *by_chunk;    /* indexes of extents */
	u64 nr_positions;
	struct map_word *words;
	VEC(struct large_object) large; /* by address */

	/*
	 * The dump does not fit in memory beside the analysis. To read objects out of order would then
	 * cost a read from disk for each.
	 */
	bool on_disk;
	u32 type_guesses; /* words that were tried as types while looking for a sound object */
	u64 nr_debris;	  /* places where the walk met dead objects that it could not read */
	enum {
		MARKS_CLEAR,
		MARKS_PARTIAL,
		MARKS_WHOLE
	} marks;
	u64 nr_marked, nr_dangling;
};

/* Sort the extents, give them their positions, and allocate the bits. */
int map_index(struct heap *heap, struct error *err);
/* Add extents to an indexed map. Objects keep their bits, but their positions change. */
int map_extend(struct heap *heap, const struct extent *extents, size_t count, struct error *err);
void map_free(struct heap_map *map);
void map_clear_marks(struct heap_map *map);
/* Say whether the next reads lie far apart, so that the disk need not deliver the pages around them. */
void map_expect_scattered_reads(const struct heap *heap, bool scattered);
const struct extent *map_search(const struct heap_map *map, u64 address);

/* Note an object in map->large if it is that long. */
static inline void map_note_large(struct heap_map *map, u64 address, u64 pos, u64 size)
{
	if (unlikely(size >= BIT(CHUNK_SHIFT)) &&
	    size >> map->extents.items[map->by_chunk[pos >> CHUNK_SHIFT]].shift >=
		    BIT(CHUNK_SHIFT)) {
#pragma omp critical(large)
		vec_push(&map->large, (struct large_object){ address, pos });
	}
}

/* The size that the header at @data gives an object of @type, or 0 if it is absurd. */
u64 checked_size(const struct type *type, const u8 *data, u64 room);

static __always_inline const struct extent *map_extent(const struct heap_map *map, u64 address)
{
	const struct extent *extent =
		&map->extents.items[map->by_hint[(address >> HINT_SHIFT) % NR_HINTS]];

	return likely(address - extent->start < extent->size) ? extent : map_search(map, address);
}

/* The position of @address, whether or not an object starts there; or NO_POS. */
static __always_inline u64 map_pos(const struct heap_map *map, u64 address)
{
	const struct extent *extent = map_extent(map, address);

	if (unlikely(!extent || (address & (BIT(extent->shift) - 1))))
		return NO_POS;
	return extent->pos + ((address - extent->start) >> extent->shift);
}

static __always_inline const struct extent *map_extent_of_pos(const struct heap_map *map, u64 pos)
{
	return &map->extents.items[map->by_chunk[pos >> CHUNK_SHIFT]];
}

static __always_inline u32 pos_bit(u64 pos)
{
	return 1u << pos % 32;
}

static __always_inline bool map_starts(const struct heap_map *map, u64 pos)
{
	return pos != NO_POS && (map->words[pos / 32].starts & pos_bit(pos));
}

static __always_inline bool map_marked(const struct heap_map *map, u64 pos)
{
	return map->words[pos / 32].marks & pos_bit(pos);
}

static __always_inline u32 bits_before(u32 bits, u64 pos)
{
	return __builtin_popcount(bits & (pos_bit(pos) - 1));
}

static __always_inline bool ranked_has(const struct ranked_word *set, u64 pos)
{
	return set[pos / 32].bits & pos_bit(pos);
}

static __always_inline u32 ranked_index(const struct ranked_word *set, u64 pos)
{
	return set[pos / 32].before + bits_before(set[pos / 32].bits, pos);
}

/* Fill in the numbers once the bits are set. Returns how many members there are. */
u32 ranked_number(struct ranked_word *set, u64 nr_words);

static __always_inline u64 map_address(const struct heap_map *map, u64 pos)
{
	const struct extent *extent = map_extent_of_pos(map, pos);

	return extent->start + ((pos - extent->pos) << extent->shift);
}

static __always_inline u64 *listed_place(const struct heap_map *map,
					 const struct object_list *listing, u64 pos)
{
	return &listing->places[listing->ranks[pos / 32] +
				bits_before(map->words[pos / 32].starts, pos)];
}

static __always_inline const u8 *map_data(const struct heap *heap, u64 pos)
{
	const struct extent *extent = map_extent_of_pos(heap->map, pos);
	const struct object_list *listing = extent->listing;

	if (unlikely(listing) && listing->file)
		return listing->file + (*listed_place(heap->map, listing, pos) >> LISTED_TYPE_BITS);
	return unlikely(!extent->data) ? NULL
				       : extent->data + ((pos - extent->pos) << extent->shift);
}

/* Start loading the object at @pos, or as much of it as most objects have. */
static __always_inline void map_prefetch(const struct heap *heap, u64 pos)
{
	const u8 *data = map_data(heap, pos);

	__builtin_prefetch(data);
	__builtin_prefetch((const void *)((uintptr_t)data + 40));
}

/* For a header that the walk accepted and that no longer names a type: the dump has changed. */
void __attribute__((noreturn, cold)) dump_has_changed(void);

static __always_inline void map_load(const struct heap *heap, u64 pos, struct object *object)
{
	const struct heap_map *map = heap->map;
	const struct extent *extent = map_extent_of_pos(map, pos);
	const struct runtime *runtime = extent->runtime;
	u64 offset = (pos - extent->pos) << extent->shift;
	struct type *type;
	const u8 *data;
	u32 length;

	if (unlikely(extent->listing)) {
		u64 place = *listed_place(map, extent->listing, pos);

		type = heap->types.list.items[place % BIT(LISTED_TYPE_BITS)];
		if (!extent->listing->file) {
			*object =
				(struct object){ extent->start + offset, pos,
						 extent->data ? extent->data + offset : NULL, type,
						 place >> LISTED_TYPE_BITS & MAX_CHUNK_SIZE };
			return;
		}
		data = extent->listing->file + (place >> LISTED_TYPE_BITS);
		length =
			type->elem_size ? __builtin_bswap32(load32(data + type->length_offset)) : 0;
	} else {
		const struct type_slot *slot;

		data = extent->data + offset;
		slot = type_lookup(runtime, header_key(&runtime->encoding, data));
		if (unlikely(!slot))
			dump_has_changed();
		type = slot->type;
		length = load32(data + slot->length_offset) & -(u32)(slot->elem_size != 0);
	}
	*object = (struct object){ extent->start + offset,
				   pos,
				   data,
				   type,
				   ALIGN(type->base_size + (u64)length * type->elem_size,
					 runtime->encoding.alignment),
				   length };
	if (unlikely(type->flags & TYPE_CUSTOM_SIZE))
		object->size = checked_size(type, data, extent->size - offset);
}

static __always_inline u32 iter_bits(const struct object_iter *iter, u64 index)
{
	struct map_word word = iter->heap->map->words[index];

	if (iter->filter == ALL_OBJECTS)
		return word.starts;
	return iter->filter == LIVE_OBJECTS ? word.marks : word.starts & ~word.marks;
}

/* object_next() inlined, for the hot loops. */
static __always_inline bool map_next(struct object_iter *iter, struct object *object)
{
	u64 pos;

	while (!iter->bits) {
		if ((iter->word + 1) * 32 >= iter->end)
			return false;
		iter->bits = iter_bits(iter, ++iter->word);
	}
	pos = iter->word * 32 + __builtin_ctz(iter->bits);
	if (unlikely(pos >= iter->end))
		return false;
	iter->bits &= iter->bits - 1;
	map_load(iter->heap, pos, object);
	/* The processor's own prefetching stops at the end of each page. */
	__builtin_prefetch((const void *)((uintptr_t)object->data + 2 * KiB));
	return true;
}

#endif
