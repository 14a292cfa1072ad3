/* A folder that reuses the previous path must give what a fresh one gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/paths/path.h"
#include "tests/unit/support/toy_heap.h"

#define OBJECTS 3000

/* A deep tree made of lists, cycles and random chains of all lengths. */
static void make_tree(struct toy *toy, u64 seed)
{
	*toy = (struct toy){ .count = OBJECTS, .types = xcalloc(OBJECTS, 1) };
	toy_root(toy, TIER_LASTING, 0);
	for (u32 at = 1; at < OBJECTS;) {
		u32 period = toy_random(&seed, TOY_TYPES + 1), shift = toy_random(&seed, TOY_TYPES);
		u32 end = at + 1 + toy_random(&seed, 100);
		u32 parent = toy_random(&seed, 3) ? at - 1 : toy_random(&seed, at);

		for (; at < MIN(end, OBJECTS); parent = at++) {
			toy->types[at] = period ? (at % period + shift) % TOY_TYPES
						: toy_random(&seed, TOY_TYPES);
			toy_link(toy, parent, at);
		}
	}
	toy_open(toy);
	assert_int_equal(heap_graph(toy->heap, NULL), 0);
}

static void check_path(struct heap *heap, struct path_folder *folder, u32 node)
{
	struct path reused, fresh;
	u32 depth = 0;

	path_folder_visit(folder, node);
	path_folder_path(folder, PATH_WHOLE, false, &reused);
	path_init(&fresh, heap, node, false);
	assert_int_equal(reused.steps.len, fresh.steps.len);
	for (size_t i = 0; i < fresh.steps.len; i++) {
		const struct path_step *a = &reused.steps.items[i], *b = &fresh.steps.items[i];

		assert_int_equal(a->node, b->node);
		assert_int_equal(a->repeat, b->repeat);
		assert_string_equal(a->field ?: "", b->field ?: "");
		depth += a->repeat;
	}
	for (; node_is_object(heap->analysis.graph, node);
	     node = heap->analysis.graph->parent[node])
		depth--;
	assert_int_equal(depth, 0);
	path_free(&reused);
	path_free(&fresh);
}

static void a_reused_path_equals_a_fresh_one(void **state)
{
	for (u64 seed = 1; seed <= 5; seed++) {
		struct path_folder *folder;
		const struct graph *graph;
		struct toy toy;

		make_tree(&toy, seed);
		graph = toy.heap->analysis.graph;
		folder = path_folder_create(toy.heap);
		for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
			check_path(toy.heap, folder, node);
			if (node_is_object(graph, graph->parent[node]))
				check_path(toy.heap, folder, graph->parent[node]);
		}
		path_folder_destroy(folder);
		toy_free(&toy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_reused_path_equals_a_fresh_one) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
