/* Which types the user means by a name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/heap/type_names.h"

static void names_fit(void **state)
{
	static const struct {
		const char *name, *text;
		enum name_fit fit;
	} cases[] = {
		{ "Shop.Order", "Shop.Order", FIT_WHOLE },
		{ "Shop.Order", "Order", FIT_CLASS },
		{ "Shop.Order", "order", FIT_CLASS_ANY_CASE },
		{ "Shop.Order", "Orders", FIT_NONE },
		{ "Shop.BackOrder", "Order", FIT_PART },
		{ "Shop.Order[]", "Order", FIT_PART },
		{ "Shop.Order+Line", "Order", FIT_PART },
		{ "Shop.Order+Line", "Order.Line", FIT_CLASS },
		{ "Shop.Order+<Pay>d__2", "<Pay>d__2", FIT_CLASS },
		{ "Shop.Order+<>c", "c", FIT_PART },
		{ "Lib.Map<System.Int32, Shop.Order>", "Order", FIT_PART },
		{ "Lib.Map<System.Int32, Shop.Order>", "Order>", FIT_PART },
		{ "Lib.Map<System.Int32, Shop.Order>", "Map", FIT_CLASS },
		{ "Lib.Map<System.Int32, Shop.Order>", "Lib.Map", FIT_CLASS },
		{ "Lib.Map<System.Int32, Shop.Order>", "Map<Int32, Order>", FIT_CLASS },
		{ "Lib.Map<System.Int32, Shop.Order>", "Map<System.Int32, Shop.Order>", FIT_CLASS },
		{ "Lib.Map<System.Int32, Shop.Order>+Node", "Map", FIT_PART },
		{ "Lib.Map<System.Int32, Shop.Order>+Node", "Map+Node", FIT_CLASS },
		{ "java.util.HashMap$Node", "Node", FIT_CLASS },
		{ "java.util.HashMap$Node", "HashMap$Node", FIT_CLASS },
		{ "java.util.HashMap$Node", "HashMap", FIT_PART },
		{ "java.util.LinkedHashMap", "HashMap", FIT_PART },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (name_fit(cases[i].name, cases[i].text) != cases[i].fit)
			fail_msg("'%s' for %s", cases[i].text, cases[i].name);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(names_fit) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
