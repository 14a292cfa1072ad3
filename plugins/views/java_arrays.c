/* Java's collections that keep their entries side by side in one array. */
#include "inspector/heap/view.h"

static bool get_storage(struct heap *heap, const struct object *object, struct object *array)
{
	return object_get_object(heap, object, view_find(heap, object->type)->storage, array);
}

static bool walk_from(struct view_walk *walk, const struct object *object, u64 first)
{
	struct object array;
	u64 count;

	return get_storage(walk->heap, object, &array) &&
	       view_count(walk->heap, view_find(walk->heap, object->type), object, &count) &&
	       walk_elements(walk, &array, "", first, count);
}

static bool walk_list(struct view_walk *walk, const struct object *list)
{
	return walk_from(walk, list, 0);
}

/* A Timer's binary heap leaves its first element unused. */
static bool walk_tasks(struct view_walk *walk, const struct object *queue)
{
	return walk_from(walk, queue, 1);
}

static bool walk_ring(struct view_walk *walk, const struct object *queue)
{
	s64 first;

	return (object_get_number(walk->heap, queue, "takeIndex", &first) ||
		object_get_number(walk->heap, queue, "head", &first)) &&
	       walk_from(walk, queue, (u32)first);
}

/* Keys and values alternate in the array. */
static bool walk_pairs(struct view_walk *walk, const struct object *map)
{
	struct object table, key;
	struct entry entry = {};

	if (!object_get_object(walk->heap, map, "table", &table))
		return false;
	for (u64 i = 0; i + 1 < table.length; i += 2) {
		if (!slot_of_element(walk->heap, &table, i, "", &entry.key) ||
		    !slot_of_element(walk->heap, &table, i + 1, "", &entry.value))
			return false;
		if (slot_get_object(walk->heap, &entry.key, &key) && !walk->visit(walk, &entry))
			break;
	}
	return true;
}

static bool count_whole(struct heap *heap, const struct object *list, u64 *count)
{
	return view_capacity(heap, view_find(heap, list->type), list, count);
}

static bool count_ring(struct heap *heap, const struct object *deque, u64 *count)
{
	s64 head, tail;

	if (!count_whole(heap, deque, count) || !*count ||
	    !object_get_number(heap, deque, "head", &head) ||
	    !object_get_number(heap, deque, "tail", &tail))
		return false;
	*count = (*count + tail - head) % *count;
	return true;
}

#define JAVA_ARRAY_VIEW(name, class, what, array, how, ...) \
	static const struct view_ops name = {               \
		.type = "java.util." class,                 \
		.noun = what,                               \
		.parts = array,                             \
		.storage = array,                           \
		.walk = how,                                \
		__VA_ARGS__,                                \
	};                                                  \
	REGISTER_VIEW(name)

JAVA_ARRAY_VIEW(array_list, "ArrayList", "list", "elementData", walk_list, .count = "size");
JAVA_ARRAY_VIEW(vector, "Vector", "list", "elementData", walk_list, .count = "elementCount");
JAVA_ARRAY_VIEW(priority_queue, "PriorityQueue", "queue", "queue", walk_list, .count = "size");
JAVA_ARRAY_VIEW(task_queue, "TaskQueue", "queue", "queue", walk_tasks, .count = "size");
JAVA_ARRAY_VIEW(array_deque, "ArrayDeque", "queue", "elements", walk_ring,
		.count_entries = count_ring);
JAVA_ARRAY_VIEW(fixed_list, "Arrays$ArrayList", "list", "a", walk_list,
		.count_entries = count_whole);
JAVA_ARRAY_VIEW(immutable_list, "ImmutableCollections$ListN", "list", "elements", walk_list,
		.count_entries = count_whole);
JAVA_ARRAY_VIEW(copied_list, "concurrent.CopyOnWriteArrayList", "list", "array", walk_list,
		.count_entries = count_whole);
JAVA_ARRAY_VIEW(bounded_queue, "concurrent.ArrayBlockingQueue", "queue", "items", walk_ring,
		.count = "count");
JAVA_ARRAY_VIEW(blocking_heap, "concurrent.PriorityBlockingQueue", "queue", "queue", walk_list,
		.count = "size");
JAVA_ARRAY_VIEW(delayed_work, "concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue", "queue",
		"queue", walk_list, .count = "size");

/* These have no .storage, since the length of their array is not their capacity. */
static const struct view_ops identity_map = {
	.type = "java.util.IdentityHashMap",
	.noun = "map",
	.parts = "table",
	.count = "size",
	.walk = walk_pairs,
};
REGISTER_VIEW(identity_map);

static const struct view_ops immutable_map = {
	.type = "java.util.ImmutableCollections$MapN",
	.noun = "map",
	.parts = "table",
	.count = "size",
	.walk = walk_pairs,
};
REGISTER_VIEW(immutable_map);
