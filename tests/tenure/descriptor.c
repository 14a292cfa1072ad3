/* The descriptor is a stored format: these are the figures of docs/descriptor.md. */
#include "runtime/descriptor.h"
#include "tests/tenure/support/check.h"

#define AT(type, member, offset) assert_int_equal(offsetof(struct type, member), offset)

static void test_version_1_has_not_changed(void **state)
{
	assert_int_equal(TND_VERSION, 1);
	AT(tnd_descriptor, self, 24);
	AT(tnd_descriptor, heap_start, 48);
	AT(tnd_descriptor, large_start, 72);
	AT(tnd_descriptor, handles, 104);
	AT(tnd_descriptor, finalizer_thread, 136);
	AT(tnd_descriptor, first_stack, 160);
	AT(tnd_descriptor, death, 200);
	AT(tnd_descriptor, last_words, 208);
	AT(tnd_block, buffer, 8);
	AT(tnd_table, fields, 16);
	AT(tnd_table, element, 40);
	AT(tnd_table, finalizer, 72);
	AT(tnd_field, kind, 16);
	AT(tnd_handle, kind, 16);
	AT(tnd_range, thread_pointer, 24);
	assert_int_equal(sizeof(struct tnd_field), 24);
	assert_int_equal(sizeof(struct tnd_handle), 24);
	assert_int_equal(sizeof(struct tnd_segment), 24);
	assert_int_equal(sizeof(struct tnd_range), 32);
	assert_int_equal(sizeof(struct tnd_buffer), 32);
	assert_true(TND_MOVING == 2 && TND_OLD == 4 && TND_HOLE == 5 && TND_RAW == 5);
	assert_true(TND_FINALIZING == 8 && TND_VECTORS == 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_version_1_has_not_changed) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
