/*
 * The heap's own insides: where objects lie, and the inline steps of which the hot loops are made.
 *
 * The bytes of the regions are gathered into a few extents, and the extents are laid side by side
 * in a space of positions, one for every 8 bytes. Two bits for each position say whether an object
 * starts there and whether it is live. Nothing is kept for each object.
 */
#ifndef HEAP_MAP_H
#define HEAP_MAP_H

#include "inspector/heap/object.h"

#define MAX_TYPES   (1u << 22)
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
/* In the values of heap_map.hidden, beside 1 + the index of the object's first hidden edge. */
#define HIDDEN_CLAIMED BIT(63)

#define STAGE_REGIONS	   0x1u
#define STAGE_MAPPED	   0x40u
#define STAGE_WALKED	   0x2u
#define STAGE_ROOTS_LISTED 0x4u
#define STAGE_ROOTS	   0x8u
#define STAGE_MARKED	   0x10u
#define STAGE_FINALIZERS   0x20u

struct extent {
	u64 start, size;
	const u8 *data;
	u64 pos;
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

/* Copies what the walk needs, which saves it a dependent load for each object. */
struct type_slot {
	u64 key;
	struct type *type; /* NULL in an empty slot; written last */
	u32 base_size, elem_size;
	u32 length_offset;
	u32 plain_id; /* the type's id, or UINT32_MAX if the walk has more to do for it than count */
};

/* Readers take no lock: a table only gains slots, and one that was outgrown stays allocated. */
struct type_table {
	u32 shift;
	struct type_slot slots[];
};

struct record {
	u64 address;
	u64 place; /* offset in the file << RECORD_TYPE_BITS | type id */
};
#define RECORD_TYPE_BITS 22

/* Roots and edges as the runtime gave them, before their addresses are looked up. */
struct given_hold {
	u64 target, slot;
	u32 root, flags;
};

struct given_edge {
	u64 from, to, slot;
	const char *label;
};

struct heap_map {
	VEC(struct extent) extents; /* by address */
	u32 *by_hint, *by_chunk;    /* indexes of extents */
	u32 shift; /* from bytes to positions: GRANULE_SHIFT, or less for records */
	u64 nr_positions;
	struct map_word *words;
	VEC(struct range) large; /* address and position of each object longer than a chunk */

	/* For a heap of records. */
	struct record *given_records;
	u64 nr_given_records, max_given_records;
	u32 *record_rank; /* by word: the objects before it */
	u64 *places;	  /* by rank */

	VEC(struct given_hold) given_holds;
	VEC(struct given_edge) given_edges;
	struct hashmap hidden; /* by position */
	u32 type_guesses;      /* words that were tried as types while looking for a sound object */
	bool met_debris;
	bool has_marks;
	u64 nr_marked, nr_dangling;
};

/* Call @run unless it has run; a failure is remembered too. */
int heap_run_once(struct heap *heap, u32 stage, int (*run)(struct heap *, struct error *),
		  struct error *err);

/* Make the extents from the regions, or from the records; then index them and allocate the bits. */
int map_from_regions(struct heap *heap, struct error *err);
int map_from_records(struct heap *heap, struct error *err);
int map_index(struct heap_map *map, struct error *err);
void map_free(struct heap_map *map);
const struct extent *map_search(const struct heap_map *map, u64 address);

/* Note @object in map->large if it is that long. */
static inline void map_note_large(struct heap_map *map, u64 address, u64 pos, u64 size)
{
	if (unlikely(size >> map->shift >= BIT(CHUNK_SHIFT))) {
#pragma omp critical(large)
		vec_push(&map->large, (struct range){ address, pos });
	}
}

/* Set the counts of the heap, its types and its regions from the start bits. */
void heap_recount(struct heap *heap);
/* Find the live objects that the walk lost among debris. */
int heap_rescue(struct heap *heap, struct error *err);
/* Have the runtime fill map->given_holds and map->given_edges, once. */
int heap_list_roots(struct heap *heap, struct error *err);
/* The size that the header at @data gives an object of @type, or 0 if it is absurd. */
u64 checked_size(const struct heap *heap, const struct type *type, const u8 *data, u64 room);

/* The stages free what they built. */
void types_free(struct heap *heap);
void graph_free(struct graph *graph);
void dominators_free(struct dominators *dominators);
void path_groups_free(struct path_groups *groups);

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

	if (unlikely(!extent || (address & (BIT(map->shift) - 1))))
		return NO_POS;
	return extent->pos + ((address - extent->start) >> map->shift);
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

static __always_inline u64 header_key(const struct encoding *encoding, const u8 *data)
{
	return load64(data + encoding->key_offset) >> encoding->key_shift & encoding->key_mask;
}

static __always_inline u64 type_home(u64 key, u32 shift)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> shift;
}

/* The slot of @key if it is a known type, else NULL. @shift is the table's. */
static __always_inline const struct type_slot *type_probe_from(const struct type_table *table,
							       u32 shift, u64 key)
{
	for (u64 i = type_home(key, shift);; i = (i + 1) & (UINT64_MAX >> shift)) {
		const struct type_slot *slot = &table->slots[i];

		if (unlikely(!__atomic_load_n(&slot->type, __ATOMIC_ACQUIRE)))
			return NULL;
		if (likely(slot->key == key))
			return slot;
	}
}

static __always_inline const struct type_slot *type_lookup(const struct heap *heap, u64 key)
{
	const struct type_table *table = __atomic_load_n(&heap->type_table, __ATOMIC_ACQUIRE);

	return type_probe_from(table, table->shift, key);
}

static __always_inline u64 record_place(const struct heap_map *map, u64 pos)
{
	return map->places[map->record_rank[pos / 32] +
			   bits_before(map->words[pos / 32].starts, pos)];
}

static __always_inline const u8 *map_data(const struct heap *heap, u64 pos)
{
	const struct heap_map *map = heap->map;
	const struct extent *extent = map_extent_of_pos(map, pos);

	if (unlikely(map->places))
		return heap->target->file.data + (record_place(map, pos) >> RECORD_TYPE_BITS);
	return extent->data + ((pos - extent->pos) << GRANULE_SHIFT);
}

/* The walk accepted this header, and now it names no type. */
void __attribute__((noreturn, cold)) dump_has_changed(void);

static __always_inline void map_load(const struct heap *heap, u64 pos, struct object *object)
{
	const struct heap_map *map = heap->map;
	const struct extent *extent = map_extent_of_pos(map, pos);
	u64 offset = (pos - extent->pos) << map->shift;
	struct type *type;
	const u8 *data;
	u32 length;

	if (unlikely(map->places)) {
		u64 place = record_place(map, pos);

		data = heap->target->file.data + (place >> RECORD_TYPE_BITS);
		type = heap->types.items[place % BIT(RECORD_TYPE_BITS)];
		length =
			type->elem_size ? __builtin_bswap32(load32(data + type->length_offset)) : 0;
	} else {
		const struct type_slot *slot;

		data = extent->data + offset;
		slot = type_lookup(heap, header_key(&heap->encoding, data));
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
					 heap->encoding.alignment),
				   length };
	if (unlikely(type->flags & TYPE_CUSTOM_SIZE))
		object->size = checked_size(heap, type, data, extent->size - offset);
}

static __always_inline u32 iter_bits(const struct object_iter *iter, u64 index)
{
	struct map_word word = iter->heap->map->words[index];

	if (iter->filter == ALL_OBJECTS)
		return word.starts;
	return iter->filter == LIVE_OBJECTS ? word.marks : word.starts & ~word.marks;
}

/* object_next(), for loops in which a call would show. */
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
	__builtin_prefetch(object->data + 2 * KiB);
	return true;
}

#endif
