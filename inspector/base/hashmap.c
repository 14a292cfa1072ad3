#include "inspector/base/hashmap.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "inspector/base/alloc.h"

u64 hash_bytes(const void *data, size_t size)
{
	return size ? XXH3_64bits(data, size) : 0;
}

static struct hashmap_slot *probe(const struct hashmap *map, u64 inverse_key)
{
	for (size_t i = hash_u64(inverse_key);; i++) {
		struct hashmap_slot *slot = &map->slots[i & (map->cap - 1)];

		if (slot->inverse_key == inverse_key || !slot->inverse_key)
			return slot;
	}
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->cap = old.cap ? old.cap * 2 : 64;
	map->slots = xrealloc(NULL, map->cap, sizeof(*map->slots));
	/* A fresh page that is read before it is written faults twice, and interrupts every thread. */
	explicit_bzero(map->slots, map->cap * sizeof(*map->slots));
	for (size_t i = 0; i < old.cap; i++)
		if (old.slots[i].inverse_key)
			*probe(map, old.slots[i].inverse_key) = old.slots[i];
	free(old.slots);
}

u64 *hashmap_find(const struct hashmap *map, u64 key)
{
	struct hashmap_slot *slot = map->cap ? probe(map, ~key) : NULL;

	return slot && slot->inverse_key ? &slot->value : NULL;
}

void **hashmap_find_pointer(const struct hashmap *map, u64 key)
{
	struct hashmap_slot *slot = map->cap ? probe(map, ~key) : NULL;

	return slot && slot->inverse_key ? &slot->pointer : NULL;
}

void *hashmap_pointer(const struct hashmap *map, u64 key)
{
	return map->cap ? probe(map, ~key)->pointer : NULL;
}

static struct hashmap_slot *add(struct hashmap *map, u64 key, u64 value)
{
	struct hashmap_slot *slot;

	if (map->len >= map->cap / 2)
		grow(map);
	slot = probe(map, ~key);
	if (!slot->inverse_key) {
		*slot = (struct hashmap_slot){ ~key, .value = value };
		map->len++;
	}
	return slot;
}

u64 *hashmap_slot(struct hashmap *map, u64 key)
{
	return &add(map, key, 0)->value;
}

size_t hashmap_index(struct hashmap *map, u64 key, size_t next)
{
	return add(map, key, next)->value;
}

void **hashmap_pointer_slot(struct hashmap *map, u64 key)
{
	return &add(map, key, 0)->pointer;
}

struct hashmap_slot *hashmap_next(const struct hashmap *map, const struct hashmap_slot *after)
{
	for (size_t i = after ? after - map->slots + 1 : 0; i < map->cap; i++)
		if (map->slots[i].inverse_key)
			return &map->slots[i];
	return NULL;
}

void hashmap_free(struct hashmap *map)
{
	free(map->slots);
	*map = (struct hashmap){};
}
