/* Limits too high to reach with a real dump: the counts are raised by hand, or the memory only claimed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/heap/map.h"
#include "inspector/stats/duplicates.h"
#include "tests/unit/support/toy_heap.h"

#define OBJECTS 10

static struct type *open_toy(struct toy *toy)
{
	*toy = (struct toy){ .count = OBJECTS };
	toy_open(toy);
	return heap_type(toy->heap, load64(toy_data(toy, 0)));
}

static void objects(void **state)
{
	for (int over = 0; over < 2; over++) {
		struct error err = {};
		struct toy toy;

		open_toy(&toy)->count = MAX_OBJECTS - OBJECTS + over;
		assert_int_equal(heap_walk(toy.heap, &err), over ? -E2BIG : 0);
		assert_int_equal(strstr(err.text, "limit of 4,000,000,000 objects") != NULL, over);
		toy_free(&toy);
	}
}

static void strings(void **state)
{
	struct duplicates found;
	struct error err;
	struct toy toy;
	struct type *type = open_toy(&toy);

	type->flags |= TYPE_STRING;
	type->count = INT32_MAX;
	assert_int_equal(heap_duplicates(toy.heap, ALL_OBJECTS, 1, &found, &err), -E2BIG);
	assert_non_null(strstr(err.text, "limit of 2,147,483,647 strings"));
	toy_free(&toy);
}

static void span_of_the_heap(void **state)
{
	const u64 start = BIT(44), end = start + BIT(43);
	struct error err;
	struct toy toy;

	open_toy(&toy);
	target_add_segment(toy.target, start, end, toy.memory, SEGMENT_WRITE);
	heap_add_region(toy.heap, runtime_add_space(&toy.heap->runtime, "vast", 0, 0), start, end,
			end, 0);
	assert_int_equal(heap_walk(toy.heap, &err), -E2BIG);
	assert_non_null(strstr(err.text, "limit of 8 TiB"));
	toy_free(&toy);
}

static void types_and_roots(void **state)
{
	struct toy toy;
	const struct type *known = open_toy(&toy);
	struct heap *heap = toy.heap;

	heap->types.list.len = MAX_TYPES;
	assert_null(heap_type(heap, known->key + 8));
	assert_int_equal(heap->lacks, LACKS_OBJECTS);
	heap->types.list.len = 1;
	assert_non_null(heap_type(heap, known->key + 8));

	heap->roots.given_holds.len = BIT(28);
	heap_add_hold(heap, 0, toy.address[0], 0, 0);
	assert_int_equal(heap->lacks, LACKS_OBJECTS | LACKS_ROOTS);
	assert_non_null(strstr(vec_last(&toy.target->warnings), "limit of 268,435,456 roots"));
	toy_free(&toy);
}

static void spaces(void **state)
{
	struct toy toy;
	u32 space;

	open_toy(&toy);
	for (u32 i = 0; i < MAX_SPACES; i++)
		assert_int_equal(runtime_add_space(&toy.heap->runtime, "within", 0, 0), i);
	assert_int_equal(toy.heap->lacks, 0);
	space = runtime_add_space(&toy.heap->runtime, "beyond", 0, 0);
	heap_add_region(toy.heap, space, toy.address[0], toy.address[OBJECTS], 0, 0);
	assert_int_equal(toy.heap->objects.regions.len, 0);
	assert_int_equal(toy.heap->lacks, LACKS_OBJECTS);
	assert_non_null(
		strstr(vec_last(&toy.target->warnings), "32 spaces, so 'beyond' is left out"));
	toy_free(&toy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects),	    cmocka_unit_test(strings),
		cmocka_unit_test(span_of_the_heap), cmocka_unit_test(types_and_roots),
		cmocka_unit_test(spaces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
