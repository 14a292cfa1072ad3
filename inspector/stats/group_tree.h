/* The path groups as a tree with weights, in which suspects are looked for. */
#ifndef STATS_GROUP_TREE_H
#define STATS_GROUP_TREE_H

#include "inspector/paths/path.h"

/* Group 0 is no one's child or sibling. */
#define NO_GROUP 0u

struct group_weight {
	u64 retained; /* by the members that no other member dominates */
	u64 native;   /* the part of that which is TYPE_NATIVE */
	u64 largest;  /* what one member retains at most */
	u32 node;     /* that member */
	u32 inner;    /* how many members continue a list or a tree */
};

struct group_branch {
	u64 reach; /* the bytes of the group and of all below it */
	u32 first_child, next_sibling;
	u32 heaviest_child;
};

struct group_tree {
	struct heap *heap;
	u32 *merged; /* by path group: the group of this tree that it is part of */
	u32 nr_groups;
	/* By group. The count of a root's group is that of its roots. */
	struct path_group *groups;
	struct group_weight *weights;
	struct group_branch *branches;
};

int group_tree_init(struct group_tree *tree, struct heap *heap, struct error *err);
void group_tree_free(struct group_tree *tree);

/* For group_tree_init(): fill in ->merged and ->groups. */
void group_tree_merge(struct group_tree *tree);

static inline u32 group_of_node(const struct group_tree *tree, u32 node)
{
	return tree->merged[tree->heap->analysis.path_groups->of_node[node]];
}

/* The first node of @group from @node on, or NO_NODE. */
static inline u32 group_next_node(const struct group_tree *tree, u32 group, u32 node)
{
	for (; node <= tree->groups[group].last_node; node++)
		if (group_of_node(tree, node) == group)
			return node;
	return NO_NODE;
}

/* Declares @node. This looks at all nodes between the group's first and its last. */
#define for_each_group_node(node, tree, group)                             \
	for (u32 node = (tree)->groups[group].first_node; node != NO_NODE; \
	     node = group_next_node(tree, group, node + 1))

/* Declares @child. */
#define for_each_child_group(child, tree, group)                                 \
	for (u32 child = (tree)->branches[group].first_child; child != NO_GROUP; \
	     child = (tree)->branches[child].next_sibling)

/* Within a list whose links alternate between types, each link would count all that follow it. */
static inline u64 group_retained(const struct group_tree *tree, u32 group)
{
	return MIN(tree->weights[group].retained, tree->branches[group].reach);
}

static inline u64 group_native(const struct group_tree *tree, u32 group)
{
	return MIN(tree->weights[group].native, group_retained(tree, group));
}

static inline bool group_is_chunks(const struct group_tree *tree, u32 group)
{
	return tree->groups[group].type && (tree->groups[group].type->flags & TYPE_CHUNK);
}

static inline bool group_is_native(const struct group_tree *tree, u32 group)
{
	return tree->groups[group].type && (tree->groups[group].type->flags & TYPE_NATIVE);
}

static inline bool group_is_linked(const struct group_tree *tree, u32 group)
{
	return tree->weights[group].inner > tree->groups[group].count / 2;
}

#endif
