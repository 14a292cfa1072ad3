/* The walk on damaged and cut heaps, and the folding of paths and holders. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/arch/x86_64.h"
#include "inspector/graph/dangling.h"
#include "inspector/graph/dominator_view.h"
#include "inspector/graph/instances.h"
#include "inspector/paths/path.h"
#include "tests/unit/support/toy_heap.h"

/* A list whose types repeat with @period, or follow no pattern if that is 0. */
static void make_list(struct toy *toy, u32 count, u32 period)
{
	u64 seed = 1;

	*toy = (struct toy){ .count = count, .types = xcalloc(count, 1) };
	for (u32 i = 0; i < count; i++) {
		toy->types[i] = period ? i % period : toy_random(&seed, TOY_TYPES);
		if (i)
			toy_link(toy, i - 1, i);
	}
	toy_root(toy, TIER_LASTING, 0);
}

static u64 pos_of(const struct toy *toy, u32 index)
{
	struct object object;

	assert_true(object_at(toy->heap, toy->address[index], &object));
	return object.pos;
}

static void damage_is_named_and_passed(void **state)
{
	struct dangling_vec dangling = {};
	const struct fault *fault;
	struct toy toy;

	make_list(&toy, 100, 1);
	toy_lay_out(&toy);
	memset(toy_data(&toy, 40), 0x41, toy_size(&toy, 40) + 8);
	toy_open(&toy);
	assert_int_equal(heap_mark(toy.heap, NULL), 0);
	assert_int_equal(toy.heap->objects.count, 98);
	assert_int_equal(toy.heap->objects.nr_faults, 1);
	fault = toy.heap->objects.faults.items;
	assert_int_equal(fault->address, toy.address[40]);
	assert_int_equal(fault->previous, toy.address[39]);
	assert_int_equal(fault->resumed, toy.address[42]);
	assert_int_equal(toy.heap->lacks, LACKS_OBJECTS | LACKS_REFERENCES);
	assert_int_equal(heap_dangling(toy.heap, 10, &dangling), 1);
	assert_int_equal(dangling.items[0].pos, pos_of(&toy, 39));
	vec_free(&dangling);
	toy_free(&toy);
}

static void an_absurd_length_is_damage(void **state)
{
	struct toy toy;

	make_list(&toy, 100, 1);
	toy_lay_out(&toy);
	memset(toy_data(&toy, 7) + 8, 0xff, 4);
	toy_open(&toy);
	assert_int_equal(heap_walk(toy.heap, NULL), 0);
	assert_int_equal(toy.heap->objects.count, 99);
	assert_int_equal(toy.heap->objects.faults.items[0].address, toy.address[7]);
	toy_free(&toy);
}

static void a_cut_is_missing_and_no_damage(void **state)
{
	for (u64 extra = 0; extra < 24; extra += 8) {
		struct dangling_vec dangling = {};
		struct toy toy;

		make_list(&toy, 100, 1);
		toy_lay_out(&toy);
		toy.dumped = toy.address[60] - toy.address[0] + extra;
		toy_open(&toy);
		assert_int_equal(heap_mark(toy.heap, NULL), 0);
		assert_int_equal(toy.heap->objects.count, 60);
		assert_int_equal(toy.heap->objects.unread_bytes,
				 toy.address[100] - toy.address[60]);
		assert_int_equal(
			toy.heap->objects.nr_faults + heap_dangling(toy.heap, 10, &dangling), 0);
		assert_false(heap_knows_garbage(toy.heap));
		toy_free(&toy);
	}
}

/* A long region is split for the threads. An array full of false objects must not mislead that. */
static void long_regions_are_counted_exactly(void **state)
{
	for (int decoys = 0; decoys < 2; decoys++) {
		struct toy toy = { .count = 1200000, .one_region = true };
		const u32 array = 400000, words = 500000;

		for (u32 i = 0; i < words; i++)
			toy_link(&toy, array, 0);
		toy_lay_out(&toy);
		for (u32 i = 1; decoys && i < words / 2 - 1; i++)
			memcpy(toy_data(&toy, array) + 16 * i, toy_data(&toy, 0), 16);
		toy_open(&toy);
		assert_int_equal(heap_walk(toy.heap, NULL), 0);
		assert_int_equal(toy.heap->objects.count, toy.count);
		assert_int_equal(toy.heap->objects.bytes, toy.dumped);
		assert_int_equal(toy.heap->lacks, 0);
		toy_free(&toy);
	}
}

static void inner_addresses_find_their_object(void **state)
{
	struct toy toy = { .count = 3 };
	struct object object;

	for (u32 i = 0; i < 100000; i++)
		toy_link(&toy, 1, 2);
	toy_open(&toy);
	assert_int_equal(heap_walk(toy.heap, NULL), 0);
	for (u32 i = 0; i < toy.count; i++) {
		assert_true(object_containing(toy.heap, toy.address[i + 1] - 1, &object));
		assert_int_equal(object.address, toy.address[i]);
		assert_false(object_at(toy.heap, toy.address[i] + 8, &object));
	}
	assert_false(object_containing(toy.heap, toy.address[0] - 1, &object));
	assert_false(object_containing(toy.heap, toy.address[3], &object));
	toy_free(&toy);
}

static void path_to_the_end(struct toy *toy, u32 period, struct path *path)
{
	u64 objects = 0;

	make_list(toy, 30001, period);
	toy_open(toy);
	assert_int_equal(heap_graph(toy->heap, NULL), 0);
	path_init(path, toy->heap, graph_find(toy->heap->analysis.graph, pos_of(toy, 30000)), true);
	vec_for_each(step, &path->steps)
		objects += step->repeat;
	assert_int_equal(objects, 30001);
}

static void lists_fold(void **state)
{
	static const size_t steps[] = { 3, 1, 3, 4 };

	for (u32 period = 0; period < ARRAY_SIZE(steps); period++) {
		struct path path;
		struct toy toy;

		path_to_the_end(&toy, period, &path);
		assert_int_equal(path.steps.len, steps[period]);
		assert_int_equal(path.steps.items[path.steps.len / 2].mixed, !period);
		path_free(&path);
		toy_free(&toy);
	}
}

static void a_search_for_one_object_can_be_followed_by_a_whole_one(void **state)
{
	struct toy toy;

	make_list(&toy, 1000, 1);
	toy_open(&toy);
	assert_int_equal(heap_walk(toy.heap, NULL), 0);
	assert_int_equal(heap_graph_to(toy.heap, pos_of(&toy, 10), NULL), 0);
	assert_in_range(toy.heap->analysis.graph->nr_nodes, 13, 20);
	assert_int_equal(heap_dominators(toy.heap, NULL), 0);
	assert_int_equal(node_retained(toy.heap, SUPER_ROOT), toy.heap->objects.bytes);
	toy_free(&toy);
}

static void views_and_groups_fold_lists(void **state)
{
	for (u32 period = 1; period <= TOY_TYPES; period++) {
		struct dominator_view view;
		u64 nodes = 0;
		struct toy toy;

		make_list(&toy, 10000, period);
		toy_open(&toy);
		assert_int_equal(heap_dominator_view(toy.heap, SUPER_ROOT, 100, &view, NULL), 0);
		assert_in_range(view.rows.len, 2, 12);
		vec_for_each(row, &view.rows)
			nodes += row->links;
		assert_int_equal(nodes, 10001);
		assert_int_equal(view.omitted, 0);
		assert_int_equal(heap_path_groups(toy.heap, NULL), 0);
		assert_in_range(toy.heap->analysis.path_groups->groups.len, 2 + period,
				3 + 2 * period);
		vec_free(&view.rows);
		toy_free(&toy);
	}
}

static void make_random(struct toy *toy)
{
	u64 seed = 3;

	*toy = (struct toy){ .count = 250000 };
	for (u32 i = 0; i < 500000; i++)
		toy_link(toy, toy_random(&seed, toy->count), toy_random(&seed, toy->count));
	toy_open(toy);
	assert_int_equal(heap_roots(toy->heap, NULL), 0);
}

static void a_limited_listing_begins_the_whole_one(void **state)
{
	const bool selected[] = { true };
	struct instances all, some;
	struct object a, b;
	struct toy toy;

	make_random(&toy);
	assert_int_equal(heap_instances(toy.heap, selected, ALL_OBJECTS, UINT64_MAX, &all, NULL),
			 0);
	assert_int_equal(heap_instances(toy.heap, selected, ALL_OBJECTS, 777, &some, NULL), 0);
	assert_int_equal(all.nr_largest, toy.count);
	assert_int_equal(some.nr_largest, 777);
	assert_memory_equal(all.largest, some.largest, 777 * sizeof(u64));
	for (u32 i = 1; i < toy.count; i++) {
		object_load(toy.heap, all.largest[i - 1], &a);
		object_load(toy.heap, all.largest[i], &b);
		assert_true(a.size > b.size || (a.size == b.size && a.address < b.address));
	}
	instances_free(&all);
	instances_free(&some);
	toy_free(&toy);
}

static enum step_result count_step(struct walk *walk, struct frame *frame, struct frame *caller)
{
	const struct heap *heap = walk->context;

	((struct toy *)heap->runtime.private)->count++;
	return STEP_OUTERMOST;
}

static void a_closed_heap_walks_no_more_stacks(void **state)
{
	static const struct unwind_ops ops = { .step = count_step };
	struct thread thread = { .tid = 1, .has_regs = true, .regs[R_IP] = 1 };
	struct toy toy = { .count = 1 };

	toy_open(&toy);
	vec_push(&toy.target->threads, thread);
	unwind_set_runtime(toy.target, &ops, toy.heap);
	assert_int_equal(thread_stack(toy.target, toy.target->threads.items)->end, STACK_COMPLETE);
	heap_close(toy.heap);
	toy.heap = NULL;
	assert_int_equal(thread_stack(toy.target, toy.target->threads.items)->end,
			 STACK_NO_UNWIND_INFO);
	assert_int_equal(toy.count, 2);
	toy_free(&toy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_closed_heap_walks_no_more_stacks),
		cmocka_unit_test(damage_is_named_and_passed),
		cmocka_unit_test(an_absurd_length_is_damage),
		cmocka_unit_test(a_cut_is_missing_and_no_damage),
		cmocka_unit_test(long_regions_are_counted_exactly),
		cmocka_unit_test(inner_addresses_find_their_object),
		cmocka_unit_test(lists_fold),
		cmocka_unit_test(a_search_for_one_object_can_be_followed_by_a_whole_one),
		cmocka_unit_test(views_and_groups_fold_lists),
		cmocka_unit_test(a_limited_listing_begins_the_whole_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
