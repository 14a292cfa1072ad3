/* .NET's collections that have a node for each entry: linked lists and trees. */
#include "inspector/heap/view.h"

/* A red-black tree of 2^31 nodes is no deeper. */
#define MAX_TREE_DEPTH 64

/* The list ends with a null @link, or when it comes round to its head. */
static bool walk_chain(struct view_walk *walk, const struct object *list, const char *head,
		       const char *link, const char *item)
{
	struct object first, node, next;
	struct entry entry = {};
	struct slot slot;

	if (!slot_of_field(walk->heap, list, head, &slot))
		return false;
	if (!slot_get_object(walk->heap, &slot, &first))
		return true;

	node = first;
	for (u64 left = first.type->count; left; left--, node = next) {
		if (!slot_of_field(walk->heap, &node, item, &entry.value))
			return false;
		if (!walk->visit(walk, &entry) ||
		    !object_get_object(walk->heap, &node, link, &next) || next.pos == first.pos)
			return true;
	}
	return false;
}

static bool walk_linked_list(struct view_walk *walk, const struct object *list)
{
	return walk_chain(walk, list, "head", "next", "item");
}

static const struct view_ops linked_list_view = {
	.type = "System.Collections.Generic.LinkedList",
	.noun = "list",
	.parts = "head next prev",
	.count = "count",
	.walk = walk_linked_list,
};
REGISTER_VIEW(linked_list_view);

static bool walk_concurrent_stack(struct view_walk *walk, const struct object *stack)
{
	return walk_chain(walk, stack, "_head", "_next", "_value");
}

static const struct view_ops concurrent_stack_view = {
	.type = "System.Collections.Concurrent.ConcurrentStack",
	.noun = "stack",
	.parts = "_head _next",
	.walk = walk_concurrent_stack,
};
REGISTER_VIEW(concurrent_stack_view);

/* The items of a SortedDictionary's set are pairs. */
static bool tree_entry(struct heap *heap, const struct object *node, struct entry *entry)
{
	if (slot_of_field(heap, node, "Item.key", &entry->key) &&
	    slot_of_field(heap, node, "Item.value", &entry->value))
		return true;
	entry->key = (struct slot){};
	return slot_of_field(heap, node, "Item", &entry->value);
}

static bool walk_sorted_set(struct view_walk *walk, const struct object *set)
{
	struct heap *heap = walk->heap;
	struct object above[MAX_TREE_DEPTH], node;
	bool more = object_get_object(heap, set, "root", &node);
	u64 left = more ? node.type->count : 0;
	struct entry entry = {};
	size_t depth = 0;

	while (more || depth) {
		if (more) {
			if (depth == MAX_TREE_DEPTH || !left--)
				return false;
			above[depth++] = node;
			more = object_get_object(heap, &above[depth - 1], "Left", &node);
			continue;
		}
		if (!tree_entry(heap, &above[--depth], &entry))
			return false;
		if (!walk->visit(walk, &entry))
			break;
		more = object_get_object(heap, &above[depth], "Right", &node);
	}
	return true;
}

static const struct view_ops sorted_set_view = {
	.type = "System.Collections.Generic.SortedSet",
	.noun = "set",
	.parts = "root Left Right",
	.key = "Item.key",
	.count = "count",
	.walk = walk_sorted_set,
};
REGISTER_VIEW(sorted_set_view);

/* These views list no entries. They only keep the collections' parts out of a path. */
#define IMMUTABLE_VIEW(name, type_name, noun_text)                 \
	static const struct view_ops name = {                      \
		.type = "System.Collections.Immutable." type_name, \
		.noun = noun_text,                                 \
		.key = "_value._firstValue.key",                   \
		.parts = "_root _left _right",                     \
	};                                                         \
	REGISTER_VIEW(name)

IMMUTABLE_VIEW(immutable_list_view, "ImmutableList", "list");
IMMUTABLE_VIEW(immutable_dictionary_view, "ImmutableDictionary", "dictionary");
IMMUTABLE_VIEW(immutable_set_view, "ImmutableHashSet", "set");
