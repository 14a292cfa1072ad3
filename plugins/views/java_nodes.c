/* Java's collections that have a node for each entry: linked lists, hash tables and trees. */
#include "inspector/heap/view.h"

#define CONCURRENT "java.util.concurrent."

struct node_walk {
	struct view_walk *walk;
	u64 left;	   /* steps, since the nodes of a damaged heap may run in a circle */
	const char *first; /* the field with the first node, or with the table of them */
	const char *link, *key, *value; /* the fields of a node */
	bool has_blanks; /* a node without a value is a placeholder, or has been removed */
	bool stopped;
};

static bool visit_node(struct node_walk *w, const struct object *node)
{
	struct heap *heap = w->walk->heap;
	struct entry entry = {};
	struct object value;

	if (!w->left || !slot_of_field(heap, node, w->value, &entry.value) ||
	    (w->key && !slot_of_field(heap, node, w->key, &entry.key)))
		return false;
	if (!w->has_blanks || slot_get_object(heap, &entry.value, &value))
		w->stopped = !w->walk->visit(w->walk, &entry);
	return true;
}

/* Replace @node with what its field @name holds. False, with @node as it was, if that is null. */
static bool follow(struct node_walk *w, struct object *node, const char *name)
{
	struct object next;

	if (!name || !w->left || !object_get_object(w->walk->heap, node, name, &next) ||
	    next.pos == node->pos)
		return false;
	w->left--;
	*node = next;
	return true;
}

static bool visit_chain(struct node_walk *w, struct object node)
{
	do {
		if (!visit_node(w, &node))
			return false;
	} while (!w->stopped && follow(w, &node, w->link));
	return true;
}

static bool walk_list(struct node_walk *w, struct object node)
{
	if (!follow(w, &node, w->first))
		return true;
	/* A skip list begins with an index over its nodes. */
	follow(w, &node, "node");
	return visit_chain(w, node);
}

/* While a ConcurrentHashMap grows, a bucket that has moved is two buckets of the next table. */
static bool visit_bucket(struct node_walk *w, const struct object *table, u64 index, bool may_move)
{
	struct object node;
	struct slot slot;

	if (!slot_of_element(w->walk->heap, table, index, "", &slot))
		return false;
	if (w->stopped || !slot_get_object(w->walk->heap, &slot, &node))
		return true;
	if (follow(w, &node, "nextTable"))
		return may_move && visit_bucket(w, &node, index, false) &&
		       visit_bucket(w, &node, index + table->length, false);
	/* A bucket that has become a tree keeps its nodes in a list as well. */
	follow(w, &node, "first");
	return visit_chain(w, node);
}

static bool walk_table(struct node_walk *w, struct object table)
{
	if (!follow(w, &table, w->first))
		return true;
	for (u64 i = 0; i < table.length && !w->stopped; i++)
		if (!visit_bucket(w, &table, i, true))
			return false;
	return true;
}

/* Go to the first node below the field @name of @node. */
static bool descend(struct node_walk *w, struct object *node, const char *name)
{
	if (!follow(w, node, name))
		return false;
	while (follow(w, node, "left"))
		;
	return true;
}

/* Go to the nearest ancestor that has @node in its left subtree. */
static bool ascend(struct node_walk *w, struct object *node)
{
	for (u64 child = node->pos; follow(w, node, "parent"); child = node->pos) {
		struct object left;

		if (object_get_object(w->walk->heap, node, "left", &left) && left.pos == child)
			return true;
	}
	return false;
}

static bool walk_tree(struct node_walk *w, struct object node)
{
	for (bool more = descend(w, &node, w->first); more && !w->stopped;
	     more = descend(w, &node, "right") || ascend(w, &node))
		if (!visit_node(w, &node))
			return false;
	return w->left;
}

/* The last arguments are the names in a struct node_walk. */
#define NODE_VIEW(name, how, class, what, inner, size, table, ...)                           \
	static bool walk_##name(struct view_walk *walk, const struct object *object)         \
	{                                                                                    \
		struct node_walk w = { walk, 2 * heap_nr_objects(walk->heap), __VA_ARGS__ }; \
                                                                                             \
		return how(&w, *object);                                                     \
	}                                                                                    \
	static const struct view_ops name = {                                                \
		.type = class,                                                               \
		.noun = what,                                                                \
		.parts = inner,                                                              \
		.key = "key",                                                                \
		.count = size,                                                               \
		.storage = table,                                                            \
		.walk = walk_##name,                                                         \
	};                                                                                   \
	REGISTER_VIEW(name)

#define LIST_VIEW(name, class, what, size, head)                                              \
	NODE_VIEW(name, walk_list, class, what, "first last head tail next prev", size, NULL, \
		  head, "next", NULL, "item", !(size))

#define TABLE_VIEW(name, class, size, link, key, value)                                       \
	NODE_VIEW(name, walk_table, class, "map", "table [] next prev first root left right", \
		  size, "table", "table", link, key, value, !(size))

LIST_VIEW(linked_list, "java.util.LinkedList", "list", "size", "first");
LIST_VIEW(blocking_deque, CONCURRENT "LinkedBlockingDeque", "queue", "count", "first");
LIST_VIEW(blocking_queue, CONCURRENT "LinkedBlockingQueue", "queue", NULL, "head");
LIST_VIEW(concurrent_queue, CONCURRENT "ConcurrentLinkedQueue", "queue", NULL, "head");
LIST_VIEW(concurrent_deque, CONCURRENT "ConcurrentLinkedDeque", "queue", NULL, "head");

TABLE_VIEW(hash_map, "java.util.HashMap", "size", "next", "key", "value");
TABLE_VIEW(hashtable, "java.util.Hashtable", "count", "next", "key", "value");
TABLE_VIEW(weak_map, "java.util.WeakHashMap", "size", "next", "referent", "value");
TABLE_VIEW(concurrent_map, CONCURRENT "ConcurrentHashMap", NULL, "next", "key", "val");
TABLE_VIEW(thread_locals, "java.lang.ThreadLocal$ThreadLocalMap", "size", NULL, "referent",
	   "value");

NODE_VIEW(linked_map, walk_list, "java.util.LinkedHashMap", "map",
	  "table [] next left right head tail before after", "size", "table", "head", "after",
	  "key", "value");
NODE_VIEW(skip_list, walk_list, CONCURRENT "ConcurrentSkipListMap", "map",
	  "head node down right next", NULL, NULL, "head", "next", "key", "val", true);
NODE_VIEW(tree_map, walk_tree, "java.util.TreeMap", "map", "root left right", "size", NULL, "root",
	  NULL, "key", "value");
