/* Each index, and the scan that it replaces, against brute force on seeded random heaps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/base/largest.h"
#include "inspector/graph/dominator_view.h"
#include "inspector/graph/index.h"
#include "inspector/graph/instances.h"
#include "inspector/graph/referrers.h"
#include "tests/unit/support/toy_heap.h"

#define ROUNDS 12

/* Object 0 is a long array. The rest are lists with branches, some cross links and some garbage. */
static void open_random(struct toy *toy, u64 round)
{
	u64 seed = round * 7919 + 1;

	*toy = (struct toy){ .count = round ? 100 + toy_random(&seed, 1500) : 200,
			     .narrow = round % 2,
			     .wide = !round };
	toy->types = xcalloc(toy->count, 1);
	for (u32 i = 1; i < toy->count; i++) {
		toy->types[i] = i / 200 % 2 ? toy_random(&seed, TOY_TYPES) : 0;
		if (i < toy->count - 30)
			toy_link(toy,
				 toy_random(&seed, 150) ? i - 1 - (i > 1 && i % 16 == 0)
							: toy_random(&seed, i),
				 i);
		if (!toy_random(&seed, 100))
			toy_link(toy, i, toy_random(&seed, toy->count));
	}
	for (u32 i = 0; i < 5000; i++)
		toy_link(toy, 0, 1 + toy_random(&seed, 5));
	vec_push(&toy->hidden_edges, (struct toy_edge){ 0, 3 });
	toy_root(toy, TIER_LASTING, 0);
	toy_root(toy, TIER_LASTING, toy->count / 2);
	toy_open(toy);
	assert_int_equal(heap_dominators(toy->heap, NULL), 0);
}

static struct object object_of(const struct toy *toy, u32 i)
{
	struct object object;

	assert_true(object_at(toy->heap, toy->address[i], &object));
	return object;
}

/* Run @check on each heap, first without indexes and then with them. */
static void check_both_ways(enum index_kind kind, void (*check)(struct toy *toy))
{
	for (u64 round = 0; round < ROUNDS; round++) {
		struct toy toy;

		open_random(&toy, round);
		if (!toy.wide)
			check(&toy);
		assert_null(index_get(toy.heap, kind));
		heap_allow_indexes(toy.heap);
		check(&toy);
		assert_non_null(index_get(toy.heap, kind));
		toy_free(&toy);
	}
}

static void check_nodes(struct toy *toy)
{
	const struct graph *graph = toy->heap->analysis.graph;

	for (u32 i = 0; i < toy->count; i++) {
		u64 pos = object_of(toy, i).pos;
		u32 found, expected = NO_NODE;

		for (u32 node = graph->first_object; node < graph->nr_nodes; node++)
			if (wide_get(&graph->pos, node) == pos)
				expected = node;
		assert_int_equal(heap_find_node(toy->heap, pos, &found, NULL), 0);
		assert_int_equal(found, expected);
	}
}

static void nodes_by_position(void **state)
{
	check_both_ways(INDEX_NODES, check_nodes);
}

static void check_referrers_of(struct toy *toy, u32 target, u64 limit)
{
	struct object held = object_of(toy, target), object;
	struct u64_vec sources = {};
	struct references found;

	vec_for_each(edge, &toy->edges)
		if (edge->to == target)
			vec_push(&sources, object_of(toy, edge->from).pos);
	vec_for_each(edge, &toy->hidden_edges)
		if (edge->to == target)
			vec_push(&sources, object_of(toy, edge->from).pos);
	vec_sort(&sources, compare_u64);
	assert_int_equal(heap_referrers(toy->heap, &held, limit, &found, NULL), 0);
	assert_int_equal(found.count, sources.len);
	assert_int_equal(found.first.len, MIN(sources.len, limit));
	for (size_t i = 0; i < MIN(sources.len, found.first.len); i++) {
		const struct reference *reference = &found.first.items[i];
		u64 value = toy->address[3];

		assert_int_equal(reference->from, sources.items[i]);
		object_load(toy->heap, reference->from, &object);
		if (reference->offset != NO_SLOT)
			assert_true(object_read(toy->heap, &object, reference->offset, FIELD_REF,
						&value));
		assert_int_equal(value, toy->address[target]);
		if (!i || reference->from != reference[-1].from)
			assert_int_equal(reference_offset(toy->heap, &object, &held),
					 reference->offset);
	}
	vec_free(&found.first);
	vec_free(&sources);
}

static void check_references(struct toy *toy)
{
	struct object array = object_of(toy, 0);
	struct references all, some;

	for (u32 i = 0; i < toy->count; i += 1 + i / 50)
		check_referrers_of(toy, i, i % 2 ? UINT64_MAX : 2);
	object_references(toy->heap, &array, UINT64_MAX, &all);
	assert_int_equal(all.count, array.length + 1);
	for (u64 limit = 1; limit < all.count; limit *= 4097) {
		object_references(toy->heap, &array, limit, &some);
		assert_int_equal(some.count, all.count);
		assert_int_equal(some.first.len, limit);
		assert_memory_equal(some.first.items, all.first.items,
				    limit * sizeof(struct reference));
		vec_free(&some.first);
	}
	vec_free(&all.first);
}

static void references_both_ways(void **state)
{
	check_both_ways(INDEX_REFERRERS, check_references);
}

static void check_listing(struct toy *toy, const bool *selected, enum object_filter filter,
			  u64 limit)
{
	struct largest expected = { UINT64_MAX };
	struct instances found;
	u64 bytes = 0;

	for (u32 i = 0; i < toy->count; i++) {
		struct object object = object_of(toy, i);

		if (!selected[object.type->id] ||
		    filter == (object_is_live(toy->heap, &object) ? DEAD_OBJECTS : LIVE_OBJECTS))
			continue;
		largest_offer(&expected, (struct weighted){ object.size, object.pos });
		bytes += object.size;
	}
	largest_sort(&expected);
	assert_int_equal(heap_instances(toy->heap, selected, filter, limit, &found, NULL), 0);
	assert_int_equal(found.count, expected.kept.len);
	assert_int_equal(found.bytes, bytes);
	assert_int_equal(found.nr_largest, MIN(found.count, limit));
	for (size_t i = 0; i < MIN(expected.kept.len, limit); i++)
		assert_int_equal(found.largest[i], expected.kept.items[i].id);
	instances_free(&found);
	vec_free(&expected.kept);
}

static void check_instances(struct toy *toy)
{
	bool *selected = xcalloc(toy->heap->types.list.len, sizeof(*selected));

	for (u32 set = toy->wide ? 7 : 1; set < 8; set++) {
		for (u32 id = 0; id < toy->heap->types.list.len; id++)
			selected[id] = set >> id % 3 & 1;
		for (enum object_filter filter = ALL_OBJECTS; filter <= DEAD_OBJECTS; filter++)
			check_listing(toy, selected, filter,
				      (set + filter) % 2 ? UINT64_MAX : 20 * set);
	}
	free(selected);
}

static void objects_by_type(void **state)
{
	check_both_ways(INDEX_INSTANCES, check_instances);
}

static u64 count_below(const struct heap *heap, u32 top)
{
	u32 nr_nodes = heap->analysis.graph->nr_nodes;
	bool *inside = xcalloc(nr_nodes, sizeof(*inside));
	u64 count = 0;

	inside[top] = true;
	for (u32 node = top + 1; node < nr_nodes; node++)
		count += inside[node] = inside[heap->analysis.dominators->idom[node]];
	free(inside);
	return count;
}

/* The scan gives the expected views. */
static void views_of_every_subtree(void **state)
{
	for (u64 round = 1; round < ROUNDS; round++) {
		struct toy plain, indexed;

		open_random(&plain, round);
		open_random(&indexed, round);
		heap_allow_indexes(indexed.heap);
		for (u32 top = plain.heap->analysis.graph->nr_nodes; top--;) {
			u64 limit = top % 5 ? 1 + top % 9 : 5000, nodes = 0;
			struct dominator_view a, b;

			assert_int_equal(heap_dominator_view(plain.heap, top, limit, &a, NULL), 0);
			assert_int_equal(heap_dominator_view(indexed.heap, top, limit, &b, NULL),
					 0);
			assert_int_equal(a.omitted, b.omitted);
			assert_int_equal(a.rows.len, b.rows.len);
			assert_memory_equal(a.rows.items, b.rows.items,
					    a.rows.len * sizeof(*a.rows.items));
			vec_for_each(row, &b.rows)
				nodes += row->links;
			if (top == SUPER_ROOT)
				assert_int_equal(nodes + b.omitted, count_below(plain.heap, top));
			else
				assert_true(nodes + b.omitted <= 1 + count_below(plain.heap, top));
			vec_free(&a.rows);
			vec_free(&b.rows);
		}
		assert_non_null(index_get(indexed.heap, INDEX_SUBTREES));
		toy_free(&plain);
		toy_free(&indexed);
	}
}

static void an_interrupted_index_is_built_again(void **state)
{
	struct references found;
	struct object object;
	struct toy toy;

	open_random(&toy, 1);
	object = object_of(&toy, 1);
	heap_allow_indexes(toy.heap);
	check_referrers_of(&toy, 1, 5);
	assert_null(index_get(toy.heap, INDEX_REFERRERS));
	set_interrupted(true);
	assert_int_equal(heap_referrers(toy.heap, &object, 5, &found, NULL), -EINTR);
	set_interrupted(false);
	assert_null(index_get(toy.heap, INDEX_REFERRERS));
	check_referrers_of(&toy, 1, 5);
	assert_non_null(index_get(toy.heap, INDEX_REFERRERS));
	toy_free(&toy);
}

static void the_largest_few_begin_the_sorted_whole(void **state)
{
	for (u64 limit = 0, seed = 1; limit < 40; limit++) {
		struct largest all = { UINT64_MAX }, few = { limit };

		for (u64 i = 0; i < 200; i++) {
			struct weighted item = { toy_random(&seed, 30), i * 37 % 200 };

			largest_offer(&all, item);
			if (item.weight >= few.least_weight)
				largest_offer(&few, item);
		}
		largest_sort(&all);
		largest_sort(&few);
		assert_int_equal(few.kept.len, limit);
		for (size_t i = 0; i < few.kept.len; i++)
			assert_int_equal(few.kept.items[i].id, all.kept.items[i].id);
		vec_free(&all.kept);
		vec_free(&few.kept);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_by_position),
		cmocka_unit_test(references_both_ways),
		cmocka_unit_test(objects_by_type),
		cmocka_unit_test(views_of_every_subtree),
		cmocka_unit_test(an_interrupted_index_is_built_again),
		cmocka_unit_test(the_largest_few_begin_the_sorted_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
