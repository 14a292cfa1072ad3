/*
 * A hash table from strings, or any other bytes, to a number or a pointer. It copies its keys and compares them whole. A zeroed one is empty.
 */
#ifndef BASE_STRMAP_H
#define BASE_STRMAP_H

#include "inspector/base/vec.h"

struct strmap_entry {
	const char *key; /* ends with a NUL, and lasts as long as the map */
	size_t size;
	u64 hash;
	union {
		u64 value;
		void *pointer;
	};
};

struct strmap {
	VEC(struct strmap_entry) entries; /* in the order in which they were added */
	u32 *slots;			  /* 1 + an entry's index, or 0 */
	size_t nr_slots;
	struct arena keys;
};

/* The entry of a key, or NULL. Like all pointers to entries, it lasts until the next addition. */
struct strmap_entry *strmap_find_bytes(const struct strmap *map, const void *key, size_t size);
/* The entry of a key, added with the value 0 if it is new. */
struct strmap_entry *strmap_add_bytes(struct strmap *map, const void *key, size_t size);

static inline struct strmap_entry *strmap_find(const struct strmap *map, const char *key)
{
	return strmap_find_bytes(map, key, strlen(key));
}

static inline struct strmap_entry *strmap_add(struct strmap *map, const char *key)
{
	return strmap_add_bytes(map, key, strlen(key));
}

/* Add a key if it is new, and return its index in map->entries. Keys are numbered from 0. */
static inline u32 strmap_index_bytes(struct strmap *map, const void *key, size_t size)
{
	const struct strmap_entry *entry = strmap_add_bytes(map, key, size);

	return entry - map->entries.items;
}

static inline u32 strmap_index(struct strmap *map, const char *key)
{
	return strmap_index_bytes(map, key, strlen(key));
}

void strmap_free(struct strmap *map);

#endif
