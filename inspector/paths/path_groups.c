/* Sorting all live objects by the shape of their paths, in one pass down the tree. */
#include <omp.h>

#include "inspector/base/bigmem.h"
#include "inspector/graph/lists.h"
#include "inspector/heap/map.h"
#include "inspector/heap/view.h"
#include "inspector/paths/path.h"

/* Beyond this many groups, new shapes are told apart only by root and type. */
#define MAX_SHAPES    (1u << 19)
#define MAX_LOOK_BACK 64
#define MAX_PARTS     5
#define CACHE_BITS    10
#define TASK_NODES    32768
#define MAX_TASKS     256
#define ANY_SLOT      0x100u
#define HIDDEN_STEP   0x80000000u

/* A thread's memory of a key's group, and the members that it has yet to add to that group. */
struct cached_group {
	u64 inverse_key, bytes;
	u32 group, count, last_node;
};

struct grouper {
	struct heap *heap;
	const struct graph *graph;
	struct path_groups *out;
	struct hashmap by_key;
	struct hashmap hidden_steps; /* numbers the pairs of a type and a hidden edge */
	/* By group: the types at both ends of the edge into it, and its slot. */
	struct u64_vec edges;
	struct cached_group (*caches)[BIT(CACHE_BITS)]; /* by thread */
};

static u32 add_group(struct grouper *g, u32 parent, u32 node, u64 edge)
{
	u32 index = g->out->groups.len;
	struct path_group group = { parent, index, NULL, node, node };

	if (parent) {
		group.root = g->out->groups.items[parent].root;
		group.type = node_type(g->graph, node);
	}
	vec_push(&g->out->groups, group);
	vec_push(&g->edges, edge);
	return index;
}

static void group_roots(struct grouper *g)
{
	struct hashmap by_name = {};

	add_group(g, 0, SUPER_ROOT, 0);
	for (u32 node = 1; node < g->graph->first_object; node++) {
		const struct root *root = node_root(g->graph, node);
		u64 *group = hashmap_slot(&by_name, root_key(root));

		if (!*group)
			*group = add_group(g, 0, node, 0);
		g->out->of_node[node] = *group;
		g->out->groups.items[*group].last_node = node;
	}
	hashmap_free(&by_name);
}

static u64 group_key(u32 parent, u32 type, u32 slot)
{
	return (u64)parent << 32 | type << 9 | slot;
}

/* The same for an object. The number of a hidden edge does not fit beside that of a type. */
static __always_inline u64 node_key(struct grouper *g, const struct graph *graph, u32 parent,
				    u32 node)
{
	u32 type = node_type_id(graph, node), slot = graph->slot[node];

	if (unlikely(slot == SLOT_OTHER))
		slot = node_hidden_slot(g->graph, node);
	if (likely(slot <= SLOT_OTHER))
		return group_key(parent, type, slot);
	return (u64)parent << 32 | HIDDEN_STEP |
	       hashmap_index(&g->hidden_steps, (u64)type << 32 | slot, g->hidden_steps.len);
}

static bool has_type_above(const struct grouper *g, u32 group, const struct type *type)
{
	for (int i = 0; group && i < MAX_LOOK_BACK; i++, group = g->out->groups.items[group].parent)
		if (g->out->groups.items[group].type == type)
			return true;
	return false;
}

/* Is @group a collection, or one of the parts of one? */
static bool is_of_collection(const struct grouper *g, u32 group)
{
	const struct path_group *groups = g->out->groups.items;
	const char *fields[MAX_PARTS];

	for (int depth = 0; depth < MAX_PARTS && groups[group].type; group = groups[group].parent) {
		const struct view_ops *view = view_find(g->heap, groups[group].type);
		struct edge edge = node_edge(g->heap, groups[group].first_node);
		int parts = 0;

		while (view && parts < depth && view_has_part(view, fields[parts]))
			parts++;
		if (view && view->noun && parts == depth)
			return true;
		fields[depth++] = edge_name(g->heap, &edge);
	}
	return false;
}

/* Maps within maps repeat the edges of a map, but each time by way of another type. */
static bool is_mere_nesting(const struct grouper *g, u32 last, u32 latest)
{
	const struct path_group *groups = g->out->groups.items;

	for (u32 group = last; group != latest; group = groups[group].parent)
		if (!has_type_above(g, latest, groups[group].type))
			return is_of_collection(g, last);
	return false;
}

/* If taking @edge once more makes the path a cycle, the group that it last led to; else 0. */
static u32 find_cycle(const struct grouper *g, u32 last, u64 edge)
{
	u32 group = last, latest = 0, repeats = 1;

	for (int i = 0; group && i < MAX_LOOK_BACK;
	     i++, group = g->out->groups.items[group].parent) {
		if (g->edges.items[group] != edge)
			continue;
		latest = latest ?: group;
		if (++repeats == LEAST_REPEATS)
			return is_mere_nesting(g, last, latest) ? 0 : latest;
	}
	return 0;
}

static u32 choose_group(struct grouper *g, u32 parent, u32 node)
{
	const struct path_group *above = &g->out->groups.items[parent];
	struct type *type = node_type(g->graph, node);
	u64 edge = node_key(g, g->graph, above->type ? above->type->id + 1 : 0, node);
	u32 group, root = above->root;
	u64 *rest;

	if (above->type && is_list_link(g->graph, g->graph->parent[node], node))
		return parent;
	group = above->type ? find_cycle(g, parent, edge) : 0;
	if (group)
		return group;
	if (g->out->groups.len < MAX_SHAPES + g->graph->first_object)
		return add_group(g, parent, node, edge);
	rest = hashmap_slot(&g->by_key, group_key(root, type->id, ANY_SLOT));
	if (!*rest) {
		*rest = add_group(g, root, node, 0);
		vec_last(&g->out->groups).any_path = true;
	}
	return *rest;
}

static u32 find_group(struct grouper *g, u64 key, u32 parent, u32 node)
{
	const u64 *known = hashmap_find(&g->by_key, key);
	u32 group;

	if (known)
		return *known;
	group = choose_group(g, parent, node);
	*hashmap_slot(&g->by_key, key) = group;
	return group;
}

static void add_members(const struct grouper *g, const struct cached_group *cached)
{
	struct path_group *group = &g->out->groups.items[cached->group];
	u32 last;

	if (!cached->count)
		return;
	__atomic_fetch_add(&group->count, cached->count, __ATOMIC_RELAXED);
	__atomic_fetch_add(&group->bytes, cached->bytes, __ATOMIC_RELAXED);
	last = __atomic_load_n(&group->last_node, __ATOMIC_RELAXED);
	while (last < cached->last_node &&
	       !__atomic_compare_exchange_n(&group->last_node, &last, cached->last_node, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

/* Returns where it stopped: unless it is @alone, that is at the first node that needs a new key. */
static u32 group_nodes(struct grouper *g, u32 node, u32 end, bool alone)
{
	const struct graph graph = *g->graph;
	struct cached_group *cache = g->caches[omp_get_thread_num()];
	u32 *of_node = g->out->of_node;

	for (; node < end; node++) {
		u32 parent = of_node[graph.parent[node]];
		struct cached_group *cached;
		u64 key;

		if (!alone && unlikely(node_slot(&graph, node) > SLOT_OTHER))
			break;
		key = node_key(g, &graph, parent, node);
		cached = &cache[hash_bits(key, CACHE_BITS)];
		if (unlikely(cached->inverse_key != ~key)) {
			if (!alone && !hashmap_find(&g->by_key, key))
				break;
			add_members(g, cached);
			*cached = (struct cached_group){ ~key, .group = find_group(g, key, parent,
										   node) };
		}
		of_node[node] = cached->group;
		cached->last_node = MAX(cached->last_node, node);
		cached->count++;
		cached->bytes += node_size(&graph, node);
	}
	return node;
}

/*
 * New groups must be numbered as one thread would number them. So the tasks run until each needs one,
 * and then the first unfinished task is finished alone.
 */
static void group_in_parallel(struct grouper *g, u32 first, u32 end)
{
	u32 count = DIV_ROUND_UP(end - first, TASK_NODES);
	struct range tasks[MAX_TASKS];

	for (u64 i = 0; i < count; i++)
		tasks[i] = (struct range){ first + i * TASK_NODES,
					   MIN(first + (i + 1) * TASK_NODES, end) };
	for (u32 next = 0; next < count;) {
		group_nodes(g, tasks[next].start, tasks[next].end, true);
		next++;
#pragma omp parallel for schedule(dynamic)
		for (u32 i = next; i < count; i++)
			tasks[i].start = group_nodes(g, tasks[i].start, tasks[i].end, false);
		while (next < count && tasks[next].start == tasks[next].end)
			next++;
	}
}

static void group_objects(struct grouper *g)
{
	u32 threads = omp_get_max_threads();

	g->caches = xcalloc(threads, sizeof(*g->caches));
	for (u32 node = g->graph->first_object; node < g->graph->nr_nodes;) {
		struct descent run = graph_descend(g->graph, node, MAX_TASKS * TASK_NODES);

		if (run.parallel)
			group_in_parallel(g, node, run.end);
		else
			group_nodes(g, node, run.end, true);
		node = run.end;
	}
	for (u32 thread = 0; thread < threads; thread++)
		for (u32 i = 0; i < BIT(CACHE_BITS); i++)
			add_members(g, &g->caches[thread][i]);
	free(g->caches);
}

static void drop_path_groups(struct heap *heap)
{
	struct path_groups *groups = heap->analysis.path_groups;

	vec_free(&groups->groups);
	big_free(groups->of_node);
	free(groups);
}

int heap_path_groups(struct heap *heap, struct error *err)
{
	struct grouper grouper = {};
	int ret = heap_graph(heap, err);
	u32 *of_node;

	if (ret || heap->analysis.path_groups)
		return ret;
	of_node = big_alloc(heap->analysis.graph->nr_nodes, sizeof(*of_node), err);
	if (!of_node)
		return -ENOMEM;
	grouper.heap = heap;
	grouper.graph = heap->analysis.graph;
	grouper.out = heap->analysis.path_groups = xcalloc(1, sizeof(*heap->analysis.path_groups));
	grouper.out->of_node = of_node;
	heap_on_close(heap, drop_path_groups);
	group_roots(&grouper);
	group_objects(&grouper);
	hashmap_free(&grouper.by_key);
	hashmap_free(&grouper.hidden_steps);
	vec_free(&grouper.edges);
	return 0;
}
