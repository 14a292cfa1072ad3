/* A hash table from u64 to u64. A zeroed one is empty; the key UINT64_MAX cannot be stored. */
#ifndef BASE_HASHMAP_H
#define BASE_HASHMAP_H

#include "inspector/base/types.h"

struct hashmap {
	struct hashmap_slot {
		u64 inverse_key; /* 0 in an empty slot */
		u64 value;
	} * slots;
	size_t len, cap;
};

static inline u64 hash_u64(u64 key)
{
	key = (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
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
