/*
 * An hprof file leaves out the fields of each java.lang.Class, so nothing in it refers to a class's
 * reflection data, annotations or ClassValue values. As roots, these would keep dead classes and
 * their loaders alive. So a cache hangs under the class that it describes, and the rest have a
 * conservative root that counts only if no class's fate depends on it.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define CACHE_LABEL "<reflection cache>"

/* How far the search for the classes that a cache names goes. */
#define MAX_CACHE_DEPTH	  10
#define MAX_CACHE_OBJECTS 1024
#define MAX_LOADER_DEPTH  64
/* Up to so much without a known owner is too little to change a verdict. */
#define MAX_OWNERLESS_BYTES (8 * MiB)

/* These list the members that the class itself declares. */
static const char *const own_members[] = {
	"declaredFields",     "declaredMethods",      "declaredConstructors",
	"publicConstructors", "declaredPublicFields", "declaredPublicMethods",
};

static const struct dump_class *declaring_class(struct dump *dump, const struct object *cache)
{
	struct object members, member, mirror;

	for (size_t i = 0; i < ARRAY_SIZE(own_members); i++)
		if (object_get_object(dump->heap, cache, own_members[i], &members) &&
		    object_get_element(dump->heap, &members, 0, &member) &&
		    object_get_object(dump->heap, &member, "clazz", &mirror))
			return dump_class(dump, mirror.address);
	return NULL;
}

struct class_search {
	struct dump *dump;
	u32 depth, objects_left;
	const struct dump_class *found;
	u32 found_ancestors;
};

static u32 count_ancestors(struct heap *heap, u64 address)
{
	struct object loader;
	u32 count = 0;

	for (; count < MAX_LOADER_DEPTH && object_at(heap, address, &loader); count++)
		address = java_ref(
			heap, &loader,
			java_field_of(heap, loader.type, "java.lang.ClassLoader", "parent"));
	return count;
}

/* A loader outlives its children, so the owner is nearest to the class of the youngest loader. */
static void search_classes(void *context, u64 address, u64 offset)
{
	struct class_search *search = context;
	const struct dump_class *class = dump_class(search->dump, address);
	struct heap *heap = search->dump->heap;
	struct object object;

	if (!search->objects_left)
		return;
	search->objects_left--;
	if (class) {
		u32 ancestors = dump_has_own_loader(search->dump, class)
					? count_ancestors(heap, class->item.loader)
					: 0;

		if (ancestors > search->found_ancestors) {
			search->found = class;
			search->found_ancestors = ancestors;
		}
	} else if (search->depth < MAX_CACHE_DEPTH && object_at(heap, address, &object) &&
		   object.length <= MAX_CACHE_OBJECTS) {
		search->depth++;
		object_for_each_ref(heap, &object, search_classes, search);
		search->depth--;
	}
}

static const struct dump_class *owner_of(struct dump *dump, u64 address)
{
	struct class_search search = { dump, .objects_left = MAX_CACHE_OBJECTS };
	struct object cache;

	if (object_at(dump->heap, address, &cache))
		search.found = declaring_class(dump, &cache);
	if (!search.found)
		search_classes(&search, address, NO_SLOT);
	return search.found;
}

void dump_add_class_fields(struct dump *dump)
{
	struct root root = { "fields of java.lang.Class, which hprof leaves out", ROOT_RUNTIME,
			     ROOT_CONSERVATIVE };
	u32 index = heap_add_root(dump->heap, &root);

	vec_for_each(cache, &dump->class_caches) {
		const struct dump_class *owner = owner_of(dump, *cache);

		if (owner && !dump_is_permanent(dump, owner))
			heap_add_edge(dump->heap, owner->id, *cache, 0,
				      (struct edge){ EDGE_INTERNAL, .name = CACHE_LABEL });
		else
			vec_push(&dump->ownerless, *cache);
	}
	vec_for_each(address, &dump->ownerless)
		heap_add_hold(dump->heap, index, *address, 0, 0);
}

static bool may_be_dead(const struct dump *dump, const struct dump_class *class)
{
	struct object mirror;

	return class && dump_has_own_loader(dump, class) &&
	       object_at(dump->heap, class->id, &mirror) && !object_is_live(dump->heap, &mirror);
}

/* Goes through what only the conservative root holds. */
struct doubt_search {
	const struct dump *dump;
	struct hashmap seen;
	struct u64_vec pending; /* positions */
	u64 bytes;
	bool doubtful;
};

static void reach(void *context, u64 address, u64 offset)
{
	struct doubt_search *search = context;
	const struct dump *dump = search->dump;
	struct object object;

	if (search->doubtful || !object_at(dump->heap, address, &object) ||
	    object_is_live(dump->heap, &object) || (*hashmap_slot(&search->seen, object.pos))++)
		return;
	search->bytes += object.size;
	search->doubtful =
		search->bytes > MAX_OWNERLESS_BYTES || may_be_dead(dump, dump_class(dump, address));
	vec_push(&search->pending, object.pos);
}

static bool is_doubtful(const struct dump *dump)
{
	struct doubt_search search = { dump };
	struct object object;

	vec_for_each(address, &dump->ownerless)
		reach(&search, *address, NO_SLOT);
	while (search.pending.len && !search.doubtful) {
		object_load(dump->heap, search.pending.items[--search.pending.len], &object);
		object_for_each_ref(dump->heap, &object, reach, &search);
	}
	hashmap_free(&search.seen);
	vec_free(&search.pending);
	return search.doubtful;
}

bool dump_trust_guesses(struct heap *heap)
{
	const struct dump *dump = heap->runtime.private;
	bool any_may_be_dead = false;
	struct death death = {};

	vec_for_each(class, &dump->classes)
		any_may_be_dead = any_may_be_dead || may_be_dead(dump, class);
	/* The JVM unloads all dead classes before it gives up for lack of memory. */
	if (!any_may_be_dead || dump_explain_death(heap, &death) || !is_doubtful(dump))
		return true;
	heap_lacks(
		heap, LACKS_ROOTS,
		"the hprof file does not say which class each ClassValue value belongs to, so classes and objects that only such values hold may be leaked or may be garbage; a core or -p tells which");
	return false;
}
