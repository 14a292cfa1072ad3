/* Java's types that keep their entries in another collection. A set is the keys of a map. */
#include "inspector/heap/view.h"

struct key_walk {
	struct view_walk inner, *outer;
};

static bool visit_key(struct view_walk *walk, const struct entry *entry)
{
	struct view_walk *outer = container_of(walk, struct key_walk, inner)->outer;
	struct entry key = { .value = entry->key.kind ? entry->key : entry->value };

	return outer->visit(outer, &key);
}

static bool walk_keys(struct view_walk *walk, const struct object *set)
{
	struct key_walk keys = { { walk->heap, visit_key }, walk };

	return walk_wrapped(&keys.inner, set);
}

#define JAVA_WRAPPER(name, class, what, field, how) \
	static const struct view_ops name = {       \
		.type = "java.util." class,         \
		.noun = what,                       \
		.parts = field,                     \
		.count_entries = count_wrapped,     \
		.walk = how,                        \
	};                                          \
	REGISTER_VIEW(name)

JAVA_WRAPPER(hash_set, "HashSet", "set", "map", walk_keys);
JAVA_WRAPPER(tree_set, "TreeSet", "set", "m", walk_keys);
JAVA_WRAPPER(set_from_map, "Collections$SetFromMap", "set", "m", walk_keys);
JAVA_WRAPPER(synchronized, "Collections$SynchronizedCollection", "collection", "c", walk_keys);
JAVA_WRAPPER(unmodifiable, "Collections$UnmodifiableCollection", "collection", "c", walk_keys);
JAVA_WRAPPER(key_set, "concurrent.ConcurrentHashMap$KeySetView", "set", "map", walk_keys);
JAVA_WRAPPER(skip_list_set, "concurrent.ConcurrentSkipListSet", "set", "m", walk_keys);
JAVA_WRAPPER(copied_set, "concurrent.CopyOnWriteArraySet", "set", "al", walk_wrapped);
JAVA_WRAPPER(delay_queue, "concurrent.DelayQueue", "queue", "q", walk_wrapped);
JAVA_WRAPPER(synchronized_map, "Collections$SynchronizedMap", "map", "m", walk_wrapped);
JAVA_WRAPPER(unmodifiable_map, "Collections$UnmodifiableMap", "map", "m", walk_wrapped);
JAVA_WRAPPER(properties, "Properties", "map", "map", walk_wrapped);
