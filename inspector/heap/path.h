/* Paths from roots to objects, one at a time or grouped by shape. */
#ifndef HEAP_PATH_H
#define HEAP_PATH_H

#include "inspector/heap/graph.h"

/* An object on a path, or a run of them: a list a million long is one step. */
struct path_step {
	u32 node;	   /* the first that it stands for */
	const char *field; /* through which it holds the next; NULL at the end */
	u32 repeat;	   /* how many objects it stands for */
	bool mixed; /* the middle of a path too long and irregular to show: objects of any type */
};

struct path {
	const struct root *root;
	VEC(struct path_step) steps;
	struct arena arena;
};

/* The shortest path to @node. Without @with_index, array elements are named "[]". */
void path_init(struct path *path, struct heap *heap, u32 node, bool with_index);
void path_free(struct path *path);

/*
 * The objects of one type that are reached alike: from roots of one name, through the same types
 * and fields. Going round a list or a tree once more leads back to the same group.
 */
struct path_group {
	u32 parent; /* the group before it on the path, of a lower index; 0 for a root's group */
	u32 root;   /* the group of its roots; a root's group is its own, and has no type */
	struct type *type;
	u32 first_node, last_node; /* the nearest member, and the farthest */
	u64 count, bytes;	   /* of the members themselves */
};

struct path_groups {
	VEC(struct path_group) groups; /* group 0 is the super-root's */
	u32 *of_node;
};

/* Builds heap->path_groups, and heap->graph before it. */
int heap_path_groups(struct heap *heap, struct error *err);

#endif
