#include "inspector/stats/group_tree.h"

#include <omp.h>

#include "inspector/base/bigmem.h"
#include "inspector/graph/dominators.h"

/* A thread is worth its own copy of the weights if it has this many nodes for each group. */
#define NODES_PER_GROUP 1024

static void link_branches(struct group_tree *tree)
{
	for (u32 group = tree->nr_groups - 1; group > 0; group--) {
		struct group_branch *branch = &tree->branches[group];
		struct group_branch *parent = &tree->branches[tree->groups[group].parent];

		branch->reach += tree->groups[group].bytes;
		branch->next_sibling = parent->first_child;
		parent->first_child = group;
		if (parent->heaviest_child == NO_GROUP ||
		    branch->reach >= tree->branches[parent->heaviest_child].reach)
			parent->heaviest_child = group;
		parent->reach += branch->reach;
	}
}

static void weigh_nodes(const struct group_tree *tree, u32 first, u32 end,
			struct group_weight *weights)
{
	const struct heap *heap = tree->heap;
	const u32 *of_node = heap->analysis.path_groups->of_node, *merged = tree->merged;
	const u32 *idom = heap->analysis.dominators->idom, *parent = heap->analysis.graph->parent;

	for (u32 node = first; node < end; node++) {
		u32 group = merged[of_node[node]], above = merged[of_node[parent[node]]];
		u32 ruler = idom[node] == parent[node] ? above : merged[of_node[idom[node]]];
		struct group_weight *weight = &weights[group];
		u64 retained = node_retained(heap, node);

		weight->retained += ruler < group ? retained : 0;
		weight->native += ruler < group ? node_native(heap, node) : 0;
		weight->inner += above >= group;
		if (retained > weight->largest) {
			weight->largest = retained;
			weight->node = node;
		}
	}
}

/* @later is of higher nodes, so that a tie ends alike with any number of threads. */
static void add_weight(struct group_weight *sum, const struct group_weight *later)
{
	sum->retained += later->retained;
	sum->native += later->native;
	sum->inner += later->inner;
	if (later->largest > sum->largest) {
		sum->largest = later->largest;
		sum->node = later->node;
	}
}

static int weigh_groups(struct group_tree *tree, struct error *err)
{
	u64 nr_nodes = tree->heap->analysis.graph->nr_nodes - 1, nr_groups = tree->nr_groups;
	u64 parts = MIN((u64)omp_get_max_threads(), nr_nodes / nr_groups / NODES_PER_GROUP + 1);

	tree->weights = big_alloc(parts * nr_groups, sizeof(*tree->weights), err);
	if (!tree->weights)
		return -ENOMEM;

#pragma omp parallel for if (parts > 1)
	for (u64 part = 0; part < parts; part++)
		weigh_nodes(tree, 1 + nr_nodes * part / parts, 1 + nr_nodes * (part + 1) / parts,
			    &tree->weights[part * nr_groups]);

	for (u64 i = nr_groups; i < parts * nr_groups; i++)
		add_weight(&tree->weights[i % nr_groups], &tree->weights[i]);
	return 0;
}

int group_tree_init(struct group_tree *tree, struct heap *heap, struct error *err)
{
	int ret;

	*tree = (struct group_tree){ heap };
	ret = heap_dominators(heap, err) ?: heap_path_groups(heap, err);
	if (ret)
		return ret;

	group_tree_merge(tree);
	tree->branches = xcalloc(tree->nr_groups, sizeof(*tree->branches));
	link_branches(tree);

	ret = weigh_groups(tree, err);
	if (ret)
		group_tree_free(tree);
	return ret;
}

void group_tree_free(struct group_tree *tree)
{
	big_free(tree->weights);
	free(tree->branches);
	free(tree->groups);
	free(tree->merged);
	*tree = (struct group_tree){};
}
