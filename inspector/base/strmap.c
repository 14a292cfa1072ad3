#include "inspector/base/strmap.h"

#include "inspector/base/hashmap.h"

/* The slot of the key in @wanted, or the empty one where it belongs. */
static u32 *probe(const struct strmap *map, const struct strmap_entry *wanted)
{
	for (size_t i = wanted->hash;; i++) {
		u32 *slot = &map->slots[i & (map->nr_slots - 1)];
		const struct strmap_entry *entry = *slot ? &map->entries.items[*slot - 1] : NULL;

		if (!entry || (entry->hash == wanted->hash && entry->size == wanted->size &&
			       (!entry->size || !memcmp(entry->key, wanted->key, entry->size))))
			return slot;
	}
}

static void grow(struct strmap *map)
{
	free(map->slots);
	map->nr_slots = map->nr_slots ? map->nr_slots * 2 : 64;
	map->slots = xcalloc(map->nr_slots, sizeof(*map->slots));
	for (size_t i = 0; i < map->entries.len; i++)
		*probe(map, &map->entries.items[i]) = i + 1;
}

struct strmap_entry *strmap_find_bytes(const struct strmap *map, const void *key, size_t size)
{
	struct strmap_entry wanted = { key, size, hash_bytes(key, size) };
	u32 found = map->nr_slots ? *probe(map, &wanted) : 0;

	return found ? &map->entries.items[found - 1] : NULL;
}

struct strmap_entry *strmap_add_bytes(struct strmap *map, const void *key, size_t size)
{
	struct strmap_entry wanted = { key, size, hash_bytes(key, size) };
	u32 *slot;

	if (map->entries.len >= map->nr_slots / 2)
		grow(map);
	slot = probe(map, &wanted);
	if (!*slot) {
		char *copy = arena_alloc(&map->keys, size + 1);

		wanted.key = size ? memcpy(copy, key, size) : copy;
		vec_push(&map->entries, wanted);
		*slot = map->entries.len;
	}
	return &map->entries.items[*slot - 1];
}

void strmap_free(struct strmap *map)
{
	vec_free(&map->entries);
	free(map->slots);
	arena_free(&map->keys);
	*map = (struct strmap){};
}
