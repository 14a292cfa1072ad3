#include "inspector/paths/root_tally.h"

#include "inspector/base/bigmem.h"

struct counter {
	const struct graph *graph;
	struct root_tally *tallies;
	struct hashmap roots, threads; /* that have been counted, by set */
};

static void count_root(struct counter *c, u32 set, u32 node)
{
	const struct root *root = node_root(c->graph, node);
	struct root_tally *tally = &c->tallies[set];

	if ((*hashmap_slot(&c->roots, (u64)set << 32 | node))++)
		return;
	if (!tally->nr_roots++)
		tally->first = root;
	tally->names_differ |= root->name != tally->first->name;
	tally->nr_threads += !(*hashmap_slot(&c->threads, (u64)set << 32 | root->tid))++;
}

/* One pass down the tree, in which each node inherits its parent's root. */
static int count_by_nodes(struct counter *c, const u32 *set_of, u32 last, struct error *err)
{
	const u32 *of_node = c->graph->heap->analysis.path_groups->of_node,
		  *parent = c->graph->parent;
	u32 *root_of = big_alloc(last + UINT64_C(1), sizeof(*root_of), err);
	u32 previous_set = 0, previous_root = 0;

	if (!root_of)
		return -ENOMEM;
	for (u32 node = 1; node < c->graph->first_object; node++)
		root_of[node] = node;
	for (u32 node = c->graph->first_object; node <= last; node++) {
		u32 root = root_of[node] = root_of[parent[node]], set = set_of[of_node[node]];

		if (set && (set != previous_set || root != previous_root)) {
			count_root(c, set - 1, root);
			previous_set = set;
			previous_root = root;
		}
	}
	big_free(root_of);
	return 0;
}

int heap_tally_roots(struct heap *heap, const u32 *set_of, struct root_tally *tallies, u32 nr_sets,
		     struct error *err)
{
	const struct path_group *groups = heap->analysis.path_groups->groups.items;
	struct counter c = { heap->analysis.graph, tallies };
	u32 last = 0;
	int ret;

	for (u32 i = 1; i < heap->analysis.path_groups->groups.len; i++) {
		const struct path_group *roots = &groups[groups[i].root];

		if (!set_of[i] || !groups[i].type)
			continue;
		if (roots->first_node == roots->last_node)
			count_root(&c, set_of[i] - 1, roots->first_node);
		else
			last = MAX(last, groups[i].last_node);
	}
	ret = last ? count_by_nodes(&c, set_of, last, err) : 0;
	for (u32 set = 0; set < nr_sets; set++)
		if (hashmap_find(&c.threads, (u64)set << 32))
			tallies[set].nr_threads = 0;
	hashmap_free(&c.roots);
	hashmap_free(&c.threads);
	return ret;
}
