/* .NET's hash tables, whose entries are structs in one array. */
#include "inspector/heap/view.h"

/* An entry on the free list has a link below this. */
#define END_OF_CHAIN (-1)

/* @key may be NULL. */
static bool walk_entries(struct view_walk *walk, const struct object *table, const char *link,
			 const char *key, const char *value)
{
	struct heap *heap = walk->heap;
	struct entry entry = {};
	struct object entries;
	struct slot next;
	s64 used, index;

	if (!object_get_number(heap, table, "_count", &used))
		return false;
	if (!object_get_object(heap, table, "_entries", &entries))
		return used == 0;

	for (s64 i = 0; i < used; i++) {
		if (!slot_of_element(heap, &entries, i, link, &next) ||
		    !slot_get_number(heap, &next, &index))
			return false;
		if (index < END_OF_CHAIN)
			continue;
		if ((key && !slot_of_element(heap, &entries, i, key, &entry.key)) ||
		    !slot_of_element(heap, &entries, i, value, &entry.value))
			return false;
		if (!walk->visit(walk, &entry))
			break;
	}
	return true;
}

static bool walk_dictionary(struct view_walk *walk, const struct object *dictionary)
{
	return walk_entries(walk, dictionary, "next", "key", "value");
}

static const struct view_ops dictionary_view = {
	.type = "System.Collections.Generic.Dictionary",
	.noun = "dictionary",
	.parts = "_entries _buckets",
	.key = "[].key",
	.count = "_count",
	.unused = "_freeCount",
	.storage = "_entries",
	.walk = walk_dictionary,
};
REGISTER_VIEW(dictionary_view);

static bool walk_hash_set(struct view_walk *walk, const struct object *set)
{
	return walk_entries(walk, set, "Next", NULL, "Value");
}

static const struct view_ops hash_set_view = {
	.type = "System.Collections.Generic.HashSet",
	.noun = "set",
	.parts = "_entries _buckets",
	.count = "_count",
	.unused = "_freeCount",
	.storage = "_entries",
	.walk = walk_hash_set,
};
REGISTER_VIEW(hash_set_view);

static bool walk_hashtable(struct view_walk *walk, const struct object *table)
{
	struct heap *heap = walk->heap;
	struct object buckets, key;
	struct entry entry = {};

	if (!object_get_object(heap, table, "_buckets", &buckets))
		return false;
	for (u64 i = 0; i < buckets.length; i++) {
		if (!slot_of_element(heap, &buckets, i, "key", &entry.key) ||
		    !slot_of_element(heap, &buckets, i, "val", &entry.value))
			return false;
		/* The key of a removed entry is the array itself. */
		if (!slot_get_object(heap, &entry.key, &key) || key.pos == buckets.pos)
			continue;
		if (!walk->visit(walk, &entry))
			break;
	}
	return true;
}

static const struct view_ops hashtable_view = {
	.type = "System.Collections.Hashtable",
	.noun = "dictionary",
	.parts = "_buckets",
	.key = "[].key",
	.count = "_count",
	.storage = "_buckets",
	.walk = walk_hashtable,
};
REGISTER_VIEW(hashtable_view);
