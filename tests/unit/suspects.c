/* Diagnosis on toy heaps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/diagnosis/suspects.h"
#include "tests/unit/support/toy_builder.h"

#define ORDERS 500

struct shop {
	struct toy toy;
	u32 store, list, order; /* classes */
};

static void shop_init(struct shop *shop)
{
	*shop = (struct shop){};
	shop->store = toy_class(&shop->toy, "Shop.Store", "");
	shop->order = toy_class(&shop->toy, "Shop.Order", "#id #total");
	shop->list = toy_class(&shop->toy, "System.Collections.Generic.List<Shop.Order>",
			       "_items #_size");
}

static u32 new_orders(struct shop *shop, u32 count)
{
	struct toy *toy = &shop->toy;
	u32 list = toy_new(toy, shop->list), items = toy_new_array(toy, "Shop.Order[]", count);

	toy_set(toy, list, "_items", items);
	toy_set_number(toy, list, "_size", count);
	for (u32 i = 0; i < count; i++)
		toy_set_element(toy, items, i, toy_new(toy, shop->order));
	return list;
}

static void expect_leak_in_history(struct shop *shop)
{
	struct suspects found;

	toy_open(&shop->toy);
	assert_int_equal(heap_suspects(shop->toy.heap, &(struct inquiry){ 1000 }, &found, NULL), 0);
	assert_int_equal(found.leaks.len, 1);
	assert_string_equal(found.leaks.items->shape_name, "collection");
	assert_string_equal(found.leaks.items->type, "Shop.Order");
	assert_int_equal(found.leaks.items->count, ORDERS);
	assert_non_null(strstr(found.leaks.items->what, "Shop.Store.History"));
	suspects_free(&found);
	toy_free(&shop->toy);
}

static void a_static_list_is_a_suspect(void **state)
{
	struct shop shop;

	shop_init(&shop);
	toy_static(&shop.toy, shop.store, "Open", new_orders(&shop, 2));
	toy_static(&shop.toy, shop.store, "History", new_orders(&shop, ORDERS));
	expect_leak_in_history(&shop);
}

static void a_static_under_a_loader_is_told_from_its_sibling(void **state)
{
	struct shop shop;
	u32 loader;

	shop_init(&shop);
	loader = toy_new(&shop.toy, toy_class(&shop.toy, "System.Loader", ""));
	toy_named_root(&shop.toy, (struct root){ "loaders", ROOT_RUNTIME }, loader);
	toy_hidden_static(&shop.toy, loader, shop.store, "Open", new_orders(&shop, 2));
	toy_hidden_static(&shop.toy, loader, shop.store, "History", new_orders(&shop, ORDERS));
	expect_leak_in_history(&shop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_static_list_is_a_suspect),
		cmocka_unit_test(a_static_under_a_loader_is_told_from_its_sibling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
