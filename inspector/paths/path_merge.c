/*
 * A chain or a tree of mixed types has about as many path groups as objects. Groups whose paths look
 * the same once they are folded become one path here.
 */
#include "inspector/paths/path_merge.h"

#include "inspector/base/bigmem.h"

/* The steps of all the paths that are shown whole. */
#define MAX_WHOLE_STEPS 100000

/* A path group of a selected type. */
struct member {
	const struct path_group *group;
	u32 order; /* of its farthest node, in a depth-first walk */
	enum path_detail detail;
	u32 nr_steps;
	u64 key;       /* equal for members that are one path */
	u64 short_key; /* the same, once the path shows only its end */
};

/* The members of one key. */
struct bundle {
	const struct member *farthest;
	u32 first_node;
	u64 count, bytes;
};

struct merger {
	struct heap *heap;
	struct path_folder *folder;
	VEC(struct member) members;
	VEC(struct bundle) bundles; /* the largest first */
	struct hashmap rank;	    /* from a key to its index in @bundles */
};

/* Is it cheaper to walk each path from its root than to sort the paths first? */
static bool paths_are_short(const struct merger *m)
{
	const struct graph *graph = m->heap->analysis.graph;
	u32 budget = graph->nr_nodes;

	if (m->members.len < 4)
		return true;
	vec_for_each(member, &m->members)
		for (u32 node = member->group->last_node; node; node = graph->parent[node])
			if (!budget--)
				return false;
	return true;
}

static int compare_order(const void *a, const void *b)
{
	const struct member *x = a, *y = b;

	return COMPARE(x->order, y->order);
}

/* Count the members below each node, and then give each node a range of that many places. */
static int sort_depth_first(struct merger *m, struct error *err)
{
	const struct graph *graph = m->heap->analysis.graph;
	u32 *place = big_alloc(graph->nr_nodes, sizeof(*place), err);

	if (!place)
		return -ENOMEM;
	vec_for_each(member, &m->members)
		place[member->group->last_node] = 1;
	for (u32 node = graph->nr_nodes - 1; node > SUPER_ROOT; node--)
		place[graph->parent[node]] += place[node];
	place[SUPER_ROOT] = 0;
	for (u32 node = 1; node < graph->nr_nodes; node++) {
		u32 count = place[node];

		place[node] = place[graph->parent[node]];
		place[graph->parent[node]] += count;
	}
	vec_for_each(member, &m->members)
		member->order = place[member->group->last_node];
	vec_sort(&m->members, compare_order);
	big_free(place);
	return 0;
}

/* Only paths with a mixed step can merge. Any other is already the only group of its shape. */
static u64 shape_key(const struct path_group *group, struct path_shape shape)
{
	return shape.mixed ? hash_u64(shape.hash + group->root) >> 2 | BIT(62) : group->last_node;
}

static void find_shapes(struct merger *m)
{
	vec_for_each(member, &m->members) {
		const struct path_group *group = member->group;
		struct path_shape shape;

		path_folder_visit(m->folder, group->last_node);
		member->detail = group->any_path ? PATH_TARGET : PATH_WHOLE;
		shape = path_folder_shape(m->folder, member->detail);
		member->nr_steps = shape.nr_steps;
		member->key = shape_key(group, shape);
		member->short_key =
			shape_key(group, path_folder_shape(m->folder, PATH_HOLDER_AND_TARGET));
	}
}

static int compare_bundles(const void *a, const void *b)
{
	const struct bundle *x = a, *y = b;

	return COMPARE(y->count, x->count) ?: COMPARE(x->first_node, y->first_node);
}

static void make_bundles(struct merger *m)
{
	hashmap_free(&m->rank);
	m->bundles.len = 0;
	vec_for_each(member, &m->members) {
		const struct path_group *group = member->group;
		size_t rank = hashmap_index(&m->rank, member->key, m->bundles.len);
		struct bundle *bundle;

		if (rank == m->bundles.len)
			vec_push(&m->bundles, (struct bundle){ member, group->first_node });
		bundle = &m->bundles.items[rank];
		bundle->count += group->count;
		bundle->bytes += group->bytes;
		bundle->first_node = MIN(bundle->first_node, group->first_node);
		if (group->last_node > bundle->farthest->group->last_node)
			bundle->farthest = member;
	}
	vec_sort(&m->bundles, compare_bundles);
	for (size_t i = 0; i < m->bundles.len; i++)
		*hashmap_find(&m->rank, m->bundles.items[i].farthest->key) = i;
}

static u32 rank_of(const struct merger *m, const struct member *member)
{
	return *hashmap_find(&m->rank, member->key);
}

static void shorten_least_used(struct merger *m)
{
	size_t whole = 0;

	for (u64 steps = 0; whole < m->bundles.len && steps < MAX_WHOLE_STEPS; whole++)
		steps += m->bundles.items[whole].farthest->nr_steps;
	if (whole == m->bundles.len)
		return;
	vec_for_each(member, &m->members) {
		if (member->detail == PATH_WHOLE && rank_of(m, member) >= whole) {
			member->detail = PATH_HOLDER_AND_TARGET;
			member->key = member->short_key;
		}
	}
	make_bundles(m);
}

static int tally_roots(const struct merger *m, struct merged_paths *found, struct error *err)
{
	const struct path_groups *all = m->heap->analysis.path_groups;
	struct root_tally *tallies = xcalloc(found->paths.len, sizeof(*tallies));
	u32 *set_of = xcalloc(all->groups.len, sizeof(*set_of));
	int ret;

	vec_for_each(member, &m->members)
		if (rank_of(m, member) < found->paths.len)
			set_of[member->group - all->groups.items] = 1 + rank_of(m, member);
	ret = heap_tally_roots(m->heap, set_of, tallies, found->paths.len, err);
	for (size_t i = 0; i < found->paths.len; i++)
		found->paths.items[i].roots = tallies[i];
	free(set_of);
	free(tallies);
	return ret;
}

static void make_paths(struct merger *m, u64 limit, struct merged_paths *found)
{
	vec_for_each(bundle, &m->bundles) {
		found->live += bundle->count;
		if (found->paths.len < limit)
			vec_push(&found->paths,
				 (struct merged_path){ .target = bundle->farthest->group->last_node,
						       .count = bundle->count,
						       .bytes = bundle->bytes });
	}
	found->omitted = m->bundles.len - found->paths.len;
	vec_for_each(member, &m->members) {
		u32 index = rank_of(m, member);
		struct merged_path *merged;

		if (index >= found->paths.len || m->bundles.items[index].farthest != member)
			continue;
		merged = &found->paths.items[index];
		path_folder_visit(m->folder, merged->target);
		path_folder_path(m->folder, member->detail, merged->count == 1, &merged->path);
	}
}

static int merge(struct merger *m, u64 limit, struct merged_paths *found, struct error *err)
{
	int ret = paths_are_short(m) ? 0 : sort_depth_first(m, err);

	if (ret)
		return ret;
	find_shapes(m);
	make_bundles(m);
	shorten_least_used(m);
	make_paths(m, limit, found);
	return tally_roots(m, found, err);
}

int heap_merged_paths(struct heap *heap, const bool *selected, u64 limit,
		      struct merged_paths *found, struct error *err)
{
	struct merger m = { heap };
	int ret = heap_path_groups(heap, err);

	*found = (struct merged_paths){};
	if (ret)
		return ret;
	vec_for_each(group, &heap->analysis.path_groups->groups)
		if (group->type && selected[group->type->id])
			vec_push(&m.members, (struct member){ group });
	m.folder = path_folder_create(heap);
	ret = merge(&m, limit, found, err);
	if (ret)
		merged_paths_free(found);
	path_folder_destroy(m.folder);
	hashmap_free(&m.rank);
	vec_free(&m.bundles);
	vec_free(&m.members);
	return ret;
}

void merged_paths_free(struct merged_paths *found)
{
	vec_for_each(merged, &found->paths)
		path_free(&merged->path);
	vec_free(&found->paths);
}
