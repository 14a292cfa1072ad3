/* Dominators, retained sizes and paths on seeded random heaps, against their definitions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/graph/dominators.h"
#include "inspector/graph/retained_sets.h"
#include "inspector/heap/map.h"
#include "tests/unit/support/toy_heap.h"

#define UNREACHED      UINT32_MAX
#define NR_PICKED_SETS 3

/* The same graph, plainly: vertex 0 is the super-root, then come the roots, then the objects. */
struct model {
	u32 count, first_object;
	struct u32_vec *out;
	u32 *depth, *tier;
	bool *blocked;	/* by vertex: a search does not enter it; or NULL */
	u32 *vertex_of; /* by node of the heap's graph */
};

static void add_edges(struct model *m, const struct toy_edge *edges, size_t count, u32 from_base)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&m->out[from_base + edges[i].from], m->first_object + edges[i].to);
}

/* Set the depths of what @queue leads to, without passing @blocked or leaving the tier. */
static void search(const struct model *m, struct u32_vec *queue, u32 *depth, u32 blocked)
{
	for (size_t i = 0; i < queue->len; i++) {
		u32 v = queue->items[i];

		vec_for_each(w, &m->out[v]) {
			if (depth[*w] != UNREACHED || *w == blocked ||
			    (m->blocked && m->blocked[*w]) || m->tier[*w] < m->tier[v])
				continue;
			depth[*w] = depth[v] + 1;
			m->tier[*w] = m->tier[v];
			vec_push(queue, *w);
		}
	}
}

static u32 *depths_without(const struct model *m, u32 blocked)
{
	u32 *depth = memset(xcalloc(m->count, sizeof(*depth)), 0xff, m->count * sizeof(*depth));
	struct u32_vec queue = {};

	for (u32 tier = 0; tier < NR_TIERS; tier++) {
		queue.len = 0;
		for (u32 root = 1; root < m->first_object; root++) {
			if (m->tier[root] == tier && root != blocked) {
				depth[root] = 1;
				vec_push(&queue, root);
			}
		}
		search(m, &queue, depth, blocked);
	}
	vec_free(&queue);
	return depth;
}

static void model_init(struct model *m, const struct toy *toy)
{
	const struct graph *graph = toy->heap->analysis.graph;

	m->blocked = NULL;
	m->first_object = 1 + toy->roots.len;
	m->count = m->first_object + toy->count;
	m->out = xcalloc(m->count, sizeof(*m->out));
	m->tier = xcalloc(m->count, sizeof(*m->tier));
	for (u32 v = 1; v < m->count; v++)
		m->tier[v] = v < m->first_object ? toy->roots.items[v - 1] : NR_TIERS;
	add_edges(m, toy->holds.items, toy->holds.len, 1);
	add_edges(m, toy->edges.items, toy->edges.len, m->first_object);
	add_edges(m, toy->hidden_edges.items, toy->hidden_edges.len, m->first_object);
	m->depth = depths_without(m, 0);
	m->vertex_of = xcalloc(graph->nr_nodes, sizeof(*m->vertex_of));
	for (u32 node = 0; node < graph->nr_nodes; node++) {
		struct object object;

		m->vertex_of[node] = node;
		if (node_is_object(graph, node)) {
			node_object(graph, node, &object);
			m->vertex_of[node] = m->first_object + toy_object(toy, object.address);
		}
	}
}

static void model_free(struct model *m)
{
	for (u32 v = 0; v < m->count; v++)
		vec_free(&m->out[v]);
	free(m->out);
	free(m->tier);
	free(m->depth);
	free(m->vertex_of);
}

static bool has_edge(const struct model *m, u32 from, u32 to)
{
	vec_for_each(w, &m->out[from])
		if (*w == to)
			return true;
	return false;
}

/* The graph has exactly the reachable objects, each at the end of a real and shortest path. */
static void check_paths(const struct model *m, const struct graph *graph)
{
	u32 reached = 1;

	for (u32 v = 1; v < m->count; v++)
		reached += m->depth[v] != UNREACHED;
	assert_int_equal(graph->nr_nodes, reached);
	for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
		u32 v = m->vertex_of[node], parent = m->vertex_of[graph->parent[node]];

		assert_int_equal(m->depth[v], m->depth[parent] + 1);
		assert_int_equal(m->tier[v], m->tier[parent]);
		assert_true(m->out[parent].len > 1000 || has_edge(m, parent, v));
	}
}

/* Without @top, exactly the nodes below it in the dominator tree become unreachable. */
static void check_subtree(const struct model *m, const struct toy *toy, u32 top)
{
	const struct heap *heap = toy->heap;
	u32 *depth = depths_without(m, m->vertex_of[top]);
	bool *below = xcalloc(heap->analysis.graph->nr_nodes, sizeof(*below));
	u64 bytes = 0;

	for (u32 node = 1; node < heap->analysis.graph->nr_nodes; node++) {
		u32 v = m->vertex_of[node];

		below[node] = node == top || below[heap->analysis.dominators->idom[node]];
		if (below[node] != (depth[v] == UNREACHED))
			fail_msg("node %u is wrong about being dominated by %u", node, top);
		if (below[node] && v >= m->first_object)
			bytes += toy_size(toy, v - m->first_object);
	}
	assert_int_equal(node_retained(heap, top), bytes);
	free(below);
	free(depth);
}

/* Each of a few sets, which overlap, retains what a search that avoids its members leaves out. */
static void check_sets(const struct model *m, const struct toy *toy, u64 *seed)
{
	struct labelling labels = { TOY_TYPES + NR_PICKED_SETS };
	u64 retained[TOY_TYPES + NR_PICKED_SETS] = {};
	u32 *picked = xcalloc(toy->count, sizeof(*picked));
	u32 rarity = 1 + toy_random(seed, toy->count);
	struct object object;

	for (u32 id = 0; id < MIN(toy->heap->types.list.len, TOY_TYPES); id++)
		vec_push(&labels.of_type, id);
	for (u32 i = 0; i < toy->count; i++) {
		assert_true(object_at(toy->heap, toy->address[i], &object));
		if (!toy_random(seed, rarity))
			*hashmap_slot(&labels.of_object, object.pos) = picked[i] =
				TOY_TYPES + toy_random(seed, NR_PICKED_SETS);
	}
	assert_int_equal(heap_retained_sets(toy->heap, &labels, retained, NULL), 0);
	for (u32 label = 0; label < labels.nr_labels; label++) {
		struct model without = *m;
		u32 *depth;
		u64 bytes = 0;

		without.blocked = xcalloc(m->count, sizeof(*without.blocked));
		for (u32 i = 0; i < toy->count; i++) {
			object_at(toy->heap, toy->address[i], &object);
			without.blocked[m->first_object + i] =
				(label < TOY_TYPES ? object.type->id : picked[i]) == label;
		}
		depth = depths_without(&without, 0);
		for (u32 v = m->first_object; v < m->count; v++)
			if (m->depth[v] != UNREACHED && depth[v] == UNREACHED)
				bytes += toy_size(toy, v - m->first_object);
		assert_int_equal(retained[label], bytes);
		free(without.blocked);
		free(depth);
	}
	free(picked);
	vec_free(&labels.of_type);
	hashmap_free(&labels.of_object);
}

/* Check every node, or with @samples that many nodes and their ancestors in the tree of paths. */
static void check(struct toy *toy, u32 samples, u64 *seed)
{
	const struct graph *graph;
	struct model model;

	toy_open(toy);
	assert_int_equal(heap_load_objects(toy->heap, NULL), 0);
	/* Half of the heaps are traced through a digest. */
	toy->heap->map->on_disk = toy->edges.len % 2;
	assert_int_equal(heap_dominators(toy->heap, NULL), 0);
	assert_int_equal(toy->heap->lacks, 0);
	graph = toy->heap->analysis.graph;
	assert_int_equal(graph->pos.high != NULL, toy->wide);
	model_init(&model, toy);
	check_paths(&model, graph);
	for (u32 node = 1; !samples && node < graph->nr_nodes; node++)
		check_subtree(&model, toy, node);
	for (u32 node = 0; samples--; node = graph->parent[node]) {
		if (!node || samples % 4 == 0)
			node = 1 + toy_random(seed, samples % 8 ? graph->nr_nodes - 1 : 50);
		check_subtree(&model, toy, node);
	}
	check_sets(&model, toy, seed ?: &(u64){ 1 });
	model_free(&model);
	toy_free(toy);
}

/* Edges lead at most @reach objects back or ahead, so a small reach makes a deep graph. */
static void add_random_edges(struct toy *toy, u32 count, u32 reach, u64 *seed)
{
	while (count--) {
		u32 from = toy_random(seed, toy->count);
		u32 to =
			(from + toy->count + toy_random(seed, 2 * reach + 1) - reach % toy->count) %
			toy->count;

		if (count % 37)
			toy_link(toy, from, to);
		else
			vec_push(&toy->hidden_edges, (struct toy_edge){ from, to });
	}
}

static void make_random(struct toy *toy, u64 *seed)
{
	u32 reach = toy_random(seed, 2) ? toy->count : 1 + toy_random(seed, 12);

	toy->narrow = toy_random(seed, 2);
	if (toy_random(seed, 4))
		for (u32 i = 1; i < toy->count; i++)
			toy_link(toy, i - 1 - toy_random(seed, MIN(reach, i)), i);
	add_random_edges(toy, toy_random(seed, 2 * toy->count),
			 toy_random(seed, 4) ? reach : toy->count, seed);
	toy_root(toy, TIER_LASTING, toy_random(seed, 2) ? 0 : toy_random(seed, toy->count));
	for (u32 i = toy_random(seed, 6); i; i--) {
		toy_root(toy, toy_random(seed, TIER_GUESSED + 1), toy_random(seed, toy->count));
		if (toy_random(seed, 2))
			vec_push(&toy->holds, (struct toy_edge){ toy->roots.len - 1,
								 toy_random(seed, toy->count) });
	}
}

static void small_random_heaps(void **state)
{
	for (u64 round = 0; round < 1500; round++) {
		u64 seed = round * 7919;
		struct toy toy = { .count = 1 + toy_random(&seed, round % 10 ? 40 : 400) };

		make_random(&toy, &seed);
		check(&toy, 0, &seed);
	}
}

/* Keep the edges that count, given the tier in which the graph has each object, and then forget the tiers. */
static void flatten_tiers(struct model *m, const struct toy *toy)
{
	const struct graph *graph = toy->heap->analysis.graph;

	for (u32 node = graph->first_object, tier = 0; node < graph->nr_nodes; node++) {
		while (node >= graph->tier_end[tier])
			tier++;
		m->tier[m->vertex_of[node]] = tier;
	}
	for (u32 v = 1; v < m->count; v++) {
		bool has_loose = v >= m->first_object && toy->types[v - m->first_object] == 1;
		size_t kept = 0;

		for (size_t i = 0; i < m->out[v].len; i++)
			if (m->tier[m->out[v].items[i]] >=
			    (has_loose && !i ? TIER_LOOSE : m->tier[v]))
				m->out[v].items[kept++] = m->out[v].items[i];
		m->out[v].len = kept;
	}
	memset(m->tier, 0, m->count * sizeof(*m->tier));
	free(m->depth);
	m->depth = depths_without(m, 0);
}

static void sets_behind_soft_references_and_lost_roots(void **state)
{
	for (u64 round = 0; round < 1500; round++) {
		u64 seed = round * 7919;
		struct toy toy = { .count = 2 + toy_random(&seed, 60), .loose = true };
		struct model model;

		toy.types = xcalloc(toy.count, sizeof(*toy.types));
		for (u32 i = 0; i < toy.count; i++)
			toy.types[i] = toy_random(&seed, TOY_TYPES);
		make_random(&toy, &seed);
		toy.hidden_edges.len = 0;
		for (u32 i = toy_random(&seed, 8); i; i--)
			toy_root(&toy, TIER_LOOSE, toy_random(&seed, toy.count));
		toy_open(&toy);
		assert_int_equal(heap_graph(toy.heap, NULL), 0);
		model_init(&model, &toy);
		flatten_tiers(&model, &toy);
		check_sets(&model, &toy, &seed);
		model_free(&model);
		toy_free(&toy);
	}
}

static void heaps_large_enough_for_threads(void **state)
{
	for (u64 round = 0; round < 6; round++) {
		u64 seed = round * 104729;
		struct toy toy = { .count = 150000 };

		make_random(&toy, &seed);
		for (u32 i = 0; round % 2 && i < 30000; i++)
			toy_link(&toy, 0, toy_random(&seed, toy.count));
		toy_root(&toy, TIER_LASTING, 0);
		check(&toy, 8, &seed);
	}
}

static void heap_beyond_32_gib(void **state)
{
	u64 seed = 5;
	struct toy toy = { .count = 200, .wide = true };

	make_random(&toy, &seed);
	add_random_edges(&toy, 300, toy.count, &seed);
	check(&toy, 0, &seed);
}

/* Rows of @width, linked to their neighbours both ways: a list, a ladder or a grid. */
static void lattices(void **state)
{
	for (u32 width = 1; width <= 25; width += width < 3 ? 1 : 11) {
		for (int ends = 1; ends <= 2; ends++) {
			struct toy toy = { .count = 600 };

			for (u32 i = 0; i < toy.count; i++) {
				if (i % width) {
					toy_link(&toy, i - 1, i);
					toy_link(&toy, i, i - 1);
				}
				if (i >= width) {
					toy_link(&toy, i - width, i);
					toy_link(&toy, i, i - width);
				}
			}
			toy_root(&toy, TIER_LASTING, 0);
			if (ends == 2)
				toy_root(&toy, TIER_LASTING, toy.count - 1);
			check(&toy, 0, NULL);
		}
	}
}

/* Each tooth is also held from a second spine, so lifting it means climbing the whole first one. */
static void comb_that_outlasts_the_step_budget(void **state)
{
	const u32 teeth = 400;
	struct toy toy = { .count = 3 * teeth };

	for (u32 i = 0; i < teeth; i++) {
		if (i) {
			toy_link(&toy, i - 1, i);
			toy_link(&toy, teeth + i - 1, teeth + i);
		}
		toy_link(&toy, i, 2 * teeth + i);
		toy_link(&toy, teeth + i, 2 * teeth + i);
	}
	toy_root(&toy, TIER_LASTING, 0);
	toy_root(&toy, TIER_LASTING, teeth);
	check(&toy, 0, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_random_heaps),
		cmocka_unit_test(sets_behind_soft_references_and_lost_roots),
		cmocka_unit_test(heaps_large_enough_for_threads),
		cmocka_unit_test(heap_beyond_32_gib),
		cmocka_unit_test(lattices),
		cmocka_unit_test(comb_that_outlasts_the_step_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
