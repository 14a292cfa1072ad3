/*
 * Containers whose entries can be found by following fields, such as a library's caches. They get a
 * view for showing their entries. Unlike those of view.h, it has no bearing on paths or findings.
 *
 * To add one: list it in a file under plugins/views/, in a table for REGISTER_CONTAINERS().
 */
#ifndef HEAP_CONTAINERS_H
#define HEAP_CONTAINERS_H

#include "inspector/heap/view.h"

#define MAX_ENTRY_SOURCES 3

/*
 * A path is steps between dots, and leads through references and inline structs alike:
 *
 *	name, a|b	a field, or the first of several that the object has
 *	[], [size]	each element of an array, or as many as the field "size" beside it says
 *	*next		each node of a list
 *	*left,right	each node of a tree, in which a node without a left child stands for none
 *	{}		the value of each entry of another container, whose key is kept
 */
struct entry_source {
	const char *path; /* from the container to each entry */
	/* From an entry; NULL for no key, or for the entry itself. "@keys" is an array of all keys. */
	const char *key, *value;
	bool sparse; /* an entry whose value is null is none */
};

struct container {
	struct view_ops view;
	/* A source whose first field is missing belongs to another version of the library. */
	struct entry_source sources[MAX_ENTRY_SOURCES];
};

bool walk_container(struct view_walk *walk, const struct object *object);

#define CONTAINER(name, what, ...)                                          \
	{                                                                   \
		{ .type = (name), .noun = (what), .walk = walk_container }, \
		{                                                           \
			__VA_ARGS__                                         \
		}                                                           \
	}

struct containers {
	const struct container *list;
	size_t count;
};

DECLARE_REGISTRY(containers);
#define REGISTER_CONTAINERS(list)                                                 \
	static const struct containers list##_table = { list, ARRAY_SIZE(list) }; \
	REGISTER(containers, list##_table)

/* The view that can walk the entries of an instance of @type, from here or from view.h; or NULL. */
const struct view_ops *entries_view(struct heap *heap, struct type *type);

#endif
