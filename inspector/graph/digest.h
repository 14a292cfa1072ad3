/*
 * What the traversal needs of each object, in about 9 bytes, for a dump that does not fit in memory.
 * It is made in one pass over the dump, which the traversal would otherwise read over and over.
 *
 * An object's record is a row of LEB128 numbers: its length in bytes, or 0 if the object must be read
 * from the dump; the type's id; the size in units of 8 bytes; and for each reference its slot and the
 * distance to its target.
 */
#ifndef GRAPH_DIGEST_H
#define GRAPH_DIGEST_H

#include "inspector/heap/map.h"

struct digest {
	const struct heap_map *map;
	u8 *records;
	u64 size, room;
	u64 *slice_starts; /* by slice of the heap: where its records begin */
	u32 *word_starts;  /* by word of the map: the same, within the slice */
};

struct digest_record {
	u64 pos, size;
	u32 type_id;
	const u8 *next, *end; /* the references that have not been read */
};

/* On failure it must still be freed. */
int digest_init(struct digest *digest, const struct heap *heap, struct error *err);
void digest_free(struct digest *digest);

/* Whether the traversal follows all references of such objects alike, as it does those in a digest. */
static __always_inline bool has_plain_refs(const struct type *type)
{
	return !(type->loose_offset | (type->flags & (TYPE_CHUNK | TYPE_CLAIMS)));
}

static __always_inline u64 digest_number(const u8 **at)
{
	u64 value = 0;

	for (u32 shift = 0;; shift += 7) {
		u8 byte = *(*at)++;

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

/* The records of the objects that share a word of the map with @pos. */
static __always_inline const u8 *digest_word(const struct digest *digest, u64 pos)
{
	return digest->records + digest->slice_starts[pos >> SLICE_SHIFT] +
	       digest->word_starts[pos / 32];
}

/* False if the object at @pos has no record. */
static __always_inline bool digest_find(const struct digest *digest, u64 pos,
					struct digest_record *record)
{
	const u8 *at = digest_word(digest, pos);
	u64 length = digest_number(&at);

	for (u32 skip = bits_before(digest->map->words[pos / 32].starts, pos); skip; skip--) {
		at += length;
		length = digest_number(&at);
	}
	if (!length)
		return false;
	record->pos = pos;
	record->end = at + length;
	record->type_id = digest_number(&at);
	record->size = digest_number(&at) * 8;
	record->next = at;
	return true;
}

/* A distance is stored with its sign in the lowest bit, plus 1. So 0 can stand for NO_POS. */
static __always_inline bool digest_next_ref(struct digest_record *record, u64 *target, u32 *slot)
{
	u64 code;

	if (record->next == record->end)
		return false;
	*slot = digest_number(&record->next);
	code = digest_number(&record->next);
	*target = code ? record->pos + ((code - 1) / 2 ^ -((code - 1) % 2)) : NO_POS;
	return true;
}

#endif
