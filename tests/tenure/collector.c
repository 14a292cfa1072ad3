/* Generations, pinning, the large object heap, budgets, the limit and the checking modes. */
#include "tests/tenure/support/check.h"

#define BLOCK (128 << 10)
/* AddressSanitizer has megabytes of globals, and eden grows with the roots. */
#ifdef __SANITIZE_ADDRESS__
#define IDLE_EDEN (32 * MIB)
#else
#define IDLE_EDEN (4 * MIB)
#endif

static struct tn_handle *held, *others[3];
static struct tn_span span;
static struct node *table[4096];
static size_t outcome;

static void test_objects_age_and_survivor_spaces_swap(void **state)
{
	int last_space = -1;
	struct probe before;

	CONFIGURE(promotion_age, 3);
	held = hold_node(42, TN_STRONG);
	before = probe(held);
	assert_int_equal(before.generation, 0);
	for (int age = 1; age <= 4; age++) {
		struct tn_stats stats;
		struct probe after;

		tn_collect(0);
		after = probe(held);
		stats = tn_get_stats();
		assert_int_equal(after.generation, age < 4 ? 1 : 2);
		assert_int_equal(after.value, 42);
		assert_int_not_equal(after.place, before.place);
		assert_int_equal(stats.survivor_bytes[0] + stats.survivor_bytes[1],
				 age < 4 ? 24 : 0);
		if (age < 4)
			assert_int_not_equal(stats.survivor_bytes[1] != 0, last_space);
		last_space = stats.survivor_bytes[1] != 0;
		before = after;
	}
	tn_handle_free(held);
	assert_int_equal(tn_set_config(&(struct tn_config){ .promotion_age = 16 }), -EINVAL);
	assert_int_equal(tn_collect(3), -EINVAL);
}

static void make_garbage(void)
{
	for (size_t i = 0; i < MIB / sizeof(struct node); i++)
		new_node(0, NULL);
}

static void test_a_pinned_object_keeps_only_its_block(void **state)
{
	size_t empty = tn_get_stats().heap_bytes;
	struct probe before;

	run_and_forget(make_garbage);
	held = hold_node(1, TN_PINNED);
	run_and_forget(make_garbage);
	before = probe(held);
	for (int generation = 1; generation <= 3; generation++) {
		tn_collect(generation < 3 ? 0 : 2);
		assert_int_equal(probe(held).place, before.place);
		assert_int_equal(probe(held).generation, generation < 2 ? 1 : 2);
		assert_int_equal(tn_get_stats().heap_bytes, empty + BLOCK);
	}
	tn_handle_free(held);
}

static void make_span(void)
{
	struct tn_array *numbers = tn_new_array(&tn_int32_type, outcome);

	TN_AT(numbers, int32_t, outcome - 1) = 77;
	span = tn_span(numbers, outcome - 1, 1);
	held = tn_handle_new(numbers, TN_WEAK);
}

static void read_span(void)
{
	outcome = *(int32_t *)span.data;
	span.data = NULL;
}

static void test_a_span_keeps_its_object(void **state)
{
	for (size_t length = 10; length <= 100000; length *= 100) {
		outcome = length;
		run_and_forget(make_span);
		tn_collect(0);
		tn_collect(2);
		assert_true(probe(held).alive);
		run_and_forget(read_span);
		assert_int_equal(outcome, 77);
		tn_collect(2);
		assert_false(probe(held).alive);
	}
}

static void make_bytes(void)
{
	held = tn_handle_new(tn_new_array(&tn_byte_type, outcome - 16), TN_STRONG);
}

static struct tn_handle *hold_bytes(size_t size)
{
	outcome = size;
	run_and_forget(make_bytes);
	return held;
}

static void test_large_objects_stay_put_and_holes_are_reused(void **state)
{
	struct probe middle, last;

	assert_int_equal(probe(hold_bytes(84992)).generation, 0);
	tn_handle_free(held);
	for (size_t i = 0; i < COUNT(others); i++)
		others[i] = hold_bytes(i == 1 ? 200000 : 85000);
	middle = probe(others[1]);
	last = probe(others[2]);
	assert_int_equal(last.generation, 2);
	tn_handle_free(others[1]);
	tn_collect(2);
	assert_int_equal(tn_get_stats().large_bytes, 2 * 85000);
	assert_int_equal(probe(others[2]).place, last.place);
	others[1] = hold_bytes(100000);
	assert_int_equal(probe(others[1]).place, middle.place);
	assert_int_equal(probe(hold_bytes(99992)).place, middle.place - 100000);
	tn_handle_free(held);
	for (size_t i = 0; i < COUNT(others); i++)
		tn_handle_free(others[i]);
}

static void make_long_list(void)
{
	struct node *list = NULL;

	for (long i = 0; i < 1000000; i++)
		list = new_node(i, list);
	held = tn_handle_new(list, TN_STRONG);
}

/* Keeps every hundredth node, and adds up their values. */
static void thin_list(void)
{
	outcome = 0;
	for (struct node *node = tn_handle_get(held); node; node = node->next) {
		while (node->next && node->next->value % 100)
			TN_WRITE(node->next, node->next->next);
		outcome += node->value;
	}
}

static void test_a_major_collection_compacts(void **state)
{
	size_t sum;

	run_and_forget(make_long_list);
	tn_collect(2);
	assert_true(tn_get_stats().heap_bytes >= 24000000);
	run_and_forget(thin_list);
	sum = outcome;
	tn_collect(2);
	assert_in_range(tn_get_stats().heap_bytes, 240000, 240000 + 2 * BLOCK);
	run_and_forget(thin_list);
	assert_int_equal(outcome, sum);
	tn_handle_free(held);
}

static void test_budgets_follow_survival(void **state)
{
	size_t grown, least;

	CONFIGURE(verify, false);
	for (int i = 0; i < 1500 && tn_get_stats().eden_budget > IDLE_EDEN; i++)
		run_and_forget(make_garbage);
	least = tn_get_stats().eden_budget;
	assert_in_range(least, 4 * MIB, IDLE_EDEN);
	run_and_forget(make_long_list);
	for (int i = 0; i < 8 && tn_get_stats().eden_budget <= least; i++) {
		tn_handle_free(held);
		run_and_forget(make_long_list);
	}
	grown = tn_get_stats().eden_budget;
	assert_true(grown > least);
	tn_handle_free(held);
	/* Dead nodes in generation 2 would make young ones survive. */
	tn_collect(2);
	for (int i = 0; i < 200 && tn_get_stats().eden_budget >= grown; i++)
		run_and_forget(make_garbage);
	assert_true(tn_get_stats().eden_budget < grown);
}

static void test_large_garbage_triggers_major_collections(void **state)
{
	for (int i = 0; i < 300; i++) {
		tn_new_array(&tn_byte_type, MIB);
		assert_true(tn_get_stats().large_bytes < 100 * MIB);
	}
}

static void pin_in_every_block(void)
{
	outcome = 0;
	for (size_t i = 0; i < COUNT(table); i++) {
		table[i] = new_node(i, NULL);
		tn_new_array(&tn_byte_type, 1000 + i % 7 * 100);
		for (int n = 0; n < 60; n++)
			tn_new_array(&tn_byte_type, 1000);
	}
	for (size_t i = 0; i < COUNT(table); i++)
		outcome += table[i] && table[i]->value == (long)i;
}

static void test_scattered_pins_do_not_bloat_the_heap(void **state)
{
	CONFIGURE(verify, false);
	run_and_forget(pin_in_every_block);
	assert_int_equal(outcome, COUNT(table));
	/* A block for every two nodes would be 256 MiB. */
	assert_true(tn_get_stats().heap_bytes < 64 * MIB);
	memset(table, 0, sizeof(table));
}

/* Returns through outcome how many nodes fit, or 0 if one was damaged or the error was wrong. */
static void fill_heap(void)
{
	struct node *list = NULL, *node;
	long count = 0;

	while ((node = new_node(count, list))) {
		list = node;
		count++;
	}
	outcome = errno == ENOMEM && !tn_string("no room for this one, at any rate") ? count : 0;
	for (; list; list = list->next)
		if (list->value != --count)
			outcome = 0;
}

static void test_the_limit_fails_cleanly(void **state)
{
	const size_t limit = 8 * MIB;

	CONFIGURE(heap_limit, limit);
	for (int round = 0; round < 2; round++) {
		run_and_forget(fill_heap);
		assert_in_range(outcome * sizeof(struct node), limit / 100 * 99, limit);
		assert_true(tn_get_stats().heap_bytes <= limit);
	}
	assert_null(tn_new_array(&tn_byte_type, limit));
	assert_true(probe(hold_bytes(limit - MIB)).alive);
	tn_handle_free(held);
}

static void pin_all_blocks(void)
{
	for (size_t i = 0; i < 64; i++) {
		table[i] = new_node(i, NULL);
		tn_new_array(&tn_byte_type, BLOCK / 8);
	}
}

static void test_the_limit_is_not_met_while_pinned_blocks_have_room(void **state)
{
	run_and_forget(pin_all_blocks);
	tn_collect(2);
	CONFIGURE(heap_limit, tn_get_stats().heap_bytes);
	run_and_forget(fill_heap);
	assert_true(outcome * sizeof(struct node) > tn_get_config().heap_limit / 10 * 9);
	memset(table, 0, sizeof(table));
}

static void test_impossible_sizes_fail(void **state)
{
	errno = 0;
	assert_null(tn_new_array(&tn_byte_type, (size_t)1 << 32));
	assert_null(tn_new_array(&tn_double_type, SIZE_MAX / 8 + 2));
	assert_int_equal(errno, ENOMEM);
}

static void exhaust(void)
{
	CONFIGURE(heap_limit, MIB);
	CONFIGURE(dump_at_limit, true);
	fill_heap();
}

static void test_the_limit_can_abort(void **state)
{
	assert_aborts(exhaust, "out of memory: no room for 24 bytes of Test.Node");
}

static void skip_barrier(void)
{
	struct node *old = new_node(1, NULL);

	tn_collect(2);
	old->next = new_node(2, NULL);
	tn_collect(0);
	tn_keep_alive(old);
}

static void overrun(void)
{
	struct tn_array *bytes = tn_new_array(&tn_byte_type, 8);

	new_node(1, NULL);
	memset(bytes->elements, 'x', 16);
	tn_collect(0);
}

static void test_verify_mode_names_faults(void **state)
{
	assert_aborts(skip_barrier, "verify: Test.Node.next of the object at");
	assert_aborts(skip_barrier, "stored without the barrier");
	assert_aborts(overrun, "is damaged; it follows Tenure.Byte[]");
}

static void test_stress_mode_collects_at_every_allocation(void **state)
{
	struct tn_stats before = tn_get_stats(), after;

	CONFIGURE(stress, 1);
	for (int i = 0; i < 64; i++)
		new_node(i, NULL);
	after = tn_get_stats();
	assert_int_equal(after.major_collections - before.major_collections, 8);
	assert_int_equal(after.minor_collections - before.minor_collections, 56);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_objects_age_and_survivor_spaces_swap),
		TEST(test_a_pinned_object_keeps_only_its_block),
		TEST(test_a_span_keeps_its_object),
		TEST(test_large_objects_stay_put_and_holes_are_reused),
		TEST(test_budgets_follow_survival),
		TEST(test_a_major_collection_compacts),
		TEST(test_scattered_pins_do_not_bloat_the_heap),
		TEST(test_the_limit_fails_cleanly),
		TEST(test_the_limit_is_not_met_while_pinned_blocks_have_room),
		TEST(test_impossible_sizes_fail),
		TEST(test_the_limit_can_abort),
		TEST(test_large_garbage_triggers_major_collections),
		TEST(test_verify_mode_names_faults),
		TEST(test_stress_mode_collects_at_every_allocation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
