/*
 * A hash table from u64 to a number or a pointer. A zeroed one is empty; the key UINT64_MAX cannot be
 * stored. For strings and other long keys, use strmap.h: a hash is not an identity.
 */
#ifndef BASE_HASHMAP_H
#define BASE_HASHMAP_H

#include "inspector/base/types.h"

struct hashmap {
	struct hashmap_slot {
		u64 inverse_key; /* 0 in an empty slot */
		union {
			u64 value;
			void *pointer;
		};
	} * slots;
	size_t len, cap;
};

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* A quick hash of @bits bits, for an index into a cache or a sparse table. */
static inline u64 hash_bits(u64 key, u32 bits)
{
	return key * HASH_MULTIPLIER >> (64 - bits);
}

static inline u64 hash_u64(u64 key)
{
	key = (key ^ key >> 29) * HASH_MULTIPLIER;
	return key ^ key >> 32;
}

u64 hash_bytes(const void *data, size_t size);

static inline u64 hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

/* The value of @key, or NULL. */
u64 *hashmap_find(const struct hashmap *map, u64 key);

/* The value of @key, added as 0 if it is new. The pointer lasts until the next addition. */
u64 *hashmap_slot(struct hashmap *map, u64 key);

/*
 * For a map that indexes a vector: the index of @key. A new key gets @next, the vector's length, and
 * the caller then appends its item.
 */
size_t hashmap_index(struct hashmap *map, u64 key, size_t next);

/* For a map whose values are pointers: as hashmap_find(), as hashmap_slot(), and the value or NULL. */
void **hashmap_find_pointer(const struct hashmap *map, u64 key);
void **hashmap_pointer_slot(struct hashmap *map, u64 key);
void *hashmap_pointer(const struct hashmap *map, u64 key);

/* The key for one of our own pointers. */
static inline u64 pointer_key(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* Declares @slot, a pointer to each used slot in turn, in no order. */
#define hashmap_for_each(slot, map)                                     \
	for (struct hashmap_slot *slot = hashmap_next(map, NULL); slot; \
	     slot = hashmap_next(map, slot))

struct hashmap_slot *hashmap_next(const struct hashmap *map, const struct hashmap_slot *after);

static inline u64 hashmap_key(const struct hashmap_slot *slot)
{
	return ~slot->inverse_key;
}

void hashmap_free(struct hashmap *map);

#endif
