/* The tables of the views, many of which macros fill. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/heap/view.h"

static void test_no_collection_is_the_record_of_a_cache(void **state)
{
	registry_for_each(view, view_ops)
		assert_false(view->noun && view->entry_value);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_collection_is_the_record_of_a_cache),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
