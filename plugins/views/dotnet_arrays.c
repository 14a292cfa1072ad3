/* .NET's collections that keep their entries side by side in one array. */
#include "inspector/heap/view.h"

static bool walk_storage(struct view_walk *walk, const struct object *object)
{
	const struct view_ops *view = view_find(walk->heap, object->type);
	struct object array;
	s64 head = 0;
	u64 count;

	/* Only a queue has a head; the others start at 0. */
	object_get_number(walk->heap, object, "_head", &head);
	return view_count(walk->heap, view, object, &count) &&
	       object_get_object(walk->heap, object, view->storage, &array) &&
	       walk_elements(walk, &array, "", (u32)head, count);
}

#define ARRAY_VIEW(name, type_name, noun_text, array) \
	static const struct view_ops name = {         \
		.type = type_name,                    \
		.noun = noun_text,                    \
		.parts = array,                       \
		.count = "_size",                     \
		.storage = array,                     \
		.walk = walk_storage,                 \
	};                                            \
	REGISTER_VIEW(name)

ARRAY_VIEW(list_view, "System.Collections.Generic.List", "list", "_items");
ARRAY_VIEW(array_list_view, "System.Collections.ArrayList", "list", "_items");
ARRAY_VIEW(stack_view, "System.Collections.Generic.Stack", "stack", "_array");
ARRAY_VIEW(queue_view, "System.Collections.Generic.Queue", "queue", "_array");
ARRAY_VIEW(old_queue_view, "System.Collections.Queue", "queue", "_array");
ARRAY_VIEW(deque_view, "System.Collections.Generic.Deque", "queue", "_array");
ARRAY_VIEW(priority_queue_view, "System.Collections.Generic.PriorityQueue", "queue", "_nodes");

static bool walk_sorted_list(struct view_walk *walk, const struct object *list)
{
	struct heap *heap = walk->heap;
	struct object keys, values;
	struct entry entry = {};
	s64 count;

	if (!object_get_number(heap, list, "_size", &count) ||
	    !object_get_object(heap, list, "keys", &keys) ||
	    !object_get_object(heap, list, "values", &values))
		return false;
	for (s64 i = 0; i < count; i++) {
		if (!slot_of_element(heap, &keys, i, "", &entry.key) ||
		    !slot_of_element(heap, &values, i, "", &entry.value))
			return false;
		if (!walk->visit(walk, &entry))
			break;
	}
	return true;
}

static const struct view_ops sorted_list_view = {
	.type = "System.Collections.Generic.SortedList",
	.noun = "dictionary",
	.parts = "keys values",
	.count = "_size",
	.storage = "values",
	.walk = walk_sorted_list,
};
REGISTER_VIEW(sorted_list_view);
