/* Paths from roots to objects, one at a time or grouped by shape. */
#ifndef PATHS_PATH_H
#define PATHS_PATH_H

#include "inspector/graph/graph.h"

/* An object on a path, or a run of them: a list a million long is one step. */
struct path_step {
	u32 node;	  /* the first that it stands for */
	char *field;	  /* through which it holds the next; NULL at the end */
	u32 repeat;	  /* how many objects it stands for */
	bool mixed;	  /* they are of various types, and @field is "..." */
	struct edge edge; /* from @node to the next; none at the end, or if the step is mixed */
};

struct path {
	const struct root *root;
	VEC(struct path_step) steps;
};

/* The shortest path to @node. Without @with_index, array elements are named "[]". */
void path_init(struct path *path, struct heap *heap, u32 node, bool with_index);
void path_free(struct path *path);

/* How much of a path is shown. The objects before those become one mixed step. */
enum path_detail {
	PATH_WHOLE,
	PATH_TARGET,
	PATH_HOLDER_AND_TARGET,
};

/* What a path looks like, apart from its root, its addresses and the lengths of its lists. */
struct path_shape {
	u64 hash;
	u32 nr_steps;
	bool mixed; /* some step is */
};

/*
 * For many paths. A folder reuses the part that a path shares with the one before it, so visiting
 * the targets in depth-first order takes linear time, however long the paths are.
 */
struct path_folder *path_folder_create(struct heap *heap);
void path_folder_destroy(struct path_folder *folder);
void path_folder_visit(struct path_folder *folder, u32 node);
/* These two are about the node that was visited last. */
struct path_shape path_folder_shape(struct path_folder *folder, enum path_detail detail);
void path_folder_path(struct path_folder *folder, enum path_detail detail, bool with_index,
		      struct path *path);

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
	bool any_path; /* there were too many groups: the members share only their root and type */
};

struct path_groups {
	VEC(struct path_group) groups; /* group 0 is the super-root's */
	u32 *of_node;
};

/* Builds heap->analysis.path_groups, and heap->analysis.graph before it. */
int heap_path_groups(struct heap *heap, struct error *err);

#endif
