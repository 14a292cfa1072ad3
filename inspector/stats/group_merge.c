/*
 * Path groups tell apart more than a programmer would. These become one:
 *
 *  - the roots that are the elements of one global array;
 *  - types of one name, such as a class that was loaded many times;
 *  - the two halves of a list that is reached both by its head and by its tail.
 */
#include "inspector/stats/group_tree.h"

/* Halves are looked for only in a group that leads to one part in this many of the live heap. */
#define HALVES_SHARE 200
/* And only until as many nodes have been looked at as this many passes have. */
#define HALVES_PASSES 2
#define MAX_LINKS     8

struct merger {
	struct group_tree *tree;
	const struct path_group *from;
	u64 *reach;		/* by path group */
	struct hashmap by_path; /* merged groups, by parent, type name and slot */
	struct hashmap by_type; /* the first heavy path group, by merged parent and type name */
	struct hashmap names;	/* hashes, by type id */
	u64 budget;
};

static u64 type_key(struct merger *m, const struct path_group *group)
{
	u64 *hash = hashmap_slot(&m->names, group->type->id);

	if (!*hash) {
		const char *name = type_name(m->tree->heap, group->type);

		*hash = hash_text(name);
	}
	return hash_u64(*hash + m->tree->merged[group->parent]) & INT64_MAX;
}

struct links {
	const struct heap *heap;
	const struct type *type;
	u64 pos[MAX_LINKS];
	u32 count;
};

static void note_link(void *context, u64 target, u64 offset)
{
	struct links *links = context;
	struct object object;

	if (links->count < MAX_LINKS && object_at(links->heap, target, &object) &&
	    object.type == links->type)
		links->pos[links->count++] = object.pos;
}

/* Does the farthest member of path group @a refer to a member of @b? */
static bool runs_into(struct merger *m, u32 a, u32 b)
{
	const struct heap *heap = m->tree->heap;
	struct links links = { heap, m->from[b].type };
	struct object last;

	node_object(heap->analysis.graph, m->from[a].last_node, &last);
	if (last.type->elem_size)
		return false;
	object_for_each_ref(heap, &last, note_link, &links);

	for (u32 node = m->from[b].last_node;
	     links.count && m->budget && node >= m->from[b].first_node; node--, m->budget--) {
		for (u32 i = 0; heap->analysis.path_groups->of_node[node] == b && i < links.count;
		     i++) {
			if (wide_get(&heap->analysis.graph->pos, node) == links.pos[i])
				return true;
		}
	}
	return false;
}

/* The merged group of the other half of the list of which @group is one, or NO_GROUP. */
static u32 find_other_half(struct merger *m, u32 group, u64 key)
{
	u64 *first;

	if (m->reach[group] < m->tree->heap->analysis.graph->live_bytes / HALVES_SHARE)
		return NO_GROUP;
	first = hashmap_slot(&m->by_type, key);
	if (*first && (runs_into(m, *first, group) || runs_into(m, group, *first)))
		return m->tree->merged[*first];
	*first = group;
	return NO_GROUP;
}

static u32 add_group(struct group_tree *tree, const struct path_group *from)
{
	struct path_group group = *from;
	u32 index = tree->nr_groups++;

	group.parent = tree->merged[from->parent];
	group.root = from->type ? tree->groups[group.parent].root : index;
	group.count = group.bytes = 0;
	tree->groups[index] = group;
	return index;
}

static u32 place_group(struct merger *m, u32 group)
{
	const struct graph *graph = m->tree->heap->analysis.graph;
	const struct path_group *from = &m->from[group];
	u64 key = from->type ? type_key(m, from) : root_key(node_root(graph, from->first_node));
	u64 *merged = hashmap_slot(&m->by_path,
				   from->type ? key ^ node_slot(graph, from->first_node) : key);

	if (!*merged && from->type)
		*merged = find_other_half(m, group, key);
	if (!*merged)
		*merged = add_group(m->tree, from);
	return *merged;
}

void group_tree_merge(struct group_tree *tree)
{
	const struct graph *graph = tree->heap->analysis.graph;
	const struct path_groups *all = tree->heap->analysis.path_groups;
	struct merger m = { tree, all->groups.items, xcalloc(all->groups.len, sizeof(*m.reach)),
			    .budget = HALVES_PASSES * (u64)graph->nr_nodes };

	for (u32 group = all->groups.len - 1; group > 0; group--) {
		m.reach[group] += m.from[group].bytes;
		m.reach[m.from[group].parent] += m.reach[group];
	}

	tree->merged = xcalloc(all->groups.len, sizeof(*tree->merged));
	tree->groups = xcalloc(all->groups.len, sizeof(*tree->groups));
	tree->nr_groups = 1;
	for (u32 group = 1; group < all->groups.len; group++) {
		struct path_group *into =
			&tree->groups[tree->merged[group] = place_group(&m, group)];

		into->count += m.from[group].count;
		into->bytes += m.from[group].bytes;
		into->last_node = MAX(into->last_node, m.from[group].last_node);
	}
	for (u32 node = 1; node < graph->first_object; node++)
		tree->groups[group_of_node(tree, node)].count++;

	free(m.reach);
	hashmap_free(&m.by_path);
	hashmap_free(&m.by_type);
	hashmap_free(&m.names);
}
