/* Edges and roots as values, their names, and how paths are grouped by them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/paths/path.h"
#include "tests/unit/support/toy_builder.h"

static void open_with_groups(struct toy *toy)
{
	toy_open(toy);
	assert_int_equal(heap_path_groups(toy->heap, NULL), 0);
}

static struct edge check_edge(const struct toy *toy, u32 object, enum edge_kind kind,
			      const char *name, const char *qualified)
{
	struct edge edge = node_edge(toy->heap, toy_node(toy, object));

	assert_int_equal(edge.kind, kind);
	assert_string_equal(edge_name(toy->heap, &edge), name);
	assert_string_equal(node_field_name(toy->heap, toy_node(toy, object)), qualified);
	return edge;
}

static u32 group_of(const struct toy *toy, u32 object)
{
	return toy->heap->analysis.path_groups->of_node[toy_node(toy, object)];
}

static void edges_say_what_they_are(void **state)
{
	struct toy toy = {};
	u32 class = toy_class(&toy, "Shop.Cart", "#total owner items");
	u32 cart = toy_new(&toy, class), items = toy_new_array(&toy, "Shop.Item[]", 4);
	u32 item = toy_new(&toy, toy_class(&toy, "Shop.Item", ""));
	u32 value = toy_new_array(&toy, "Shop.Item[]", 0);
	struct edge edge;

	toy_static(&toy, toy_class(&toy, "Shop.Till", ""), "Current", cart);
	toy_set(&toy, cart, "items", items);
	toy_set_element(&toy, items, 2, item);
	vec_push(&toy.hidden_edges, (struct toy_edge){ item, value });
	open_with_groups(&toy);

	edge = check_edge(&toy, cart, EDGE_ROOT, "Shop.Till.Current", "Shop.Till.Current");
	assert_string_equal(type_name(toy.heap, edge.root->declarer), "Shop.Till");
	assert_string_equal(edge.root->variable, "Current");
	edge = check_edge(&toy, items, EDGE_FIELD, "items", "Shop.Cart.items");
	assert_string_equal(type_name(toy.heap, edge.declarer), "Shop.Cart");
	check_edge(&toy, item, EDGE_ELEMENT, "[]", "Shop.Item[]");
	edge = node_edge_with_index(toy.heap, toy_node(&toy, item));
	assert_string_equal(edge_name(toy.heap, &edge), "[2]");
	check_edge(&toy, value, EDGE_DEPENDENT, "(dependent handle)",
		   "Shop.Item (dependent handle)");
	toy_free(&toy);
}

/* Each of two loaders has its own copy of one class, which has two statics of one type. */
static void hidden_edges_are_grouped_by_name(void **state)
{
	struct toy toy = {};
	u32 loader = toy_class(&toy, "System.Loader", ""), list = toy_class(&toy, "Shop.List", "");
	u32 loaders = toy_new_array(&toy, "System.Loader[]", 2), kept[2], leaked[2];

	toy_static(&toy, loader, "All", loaders);
	for (u32 i = 0; i < 2; i++) {
		u32 keeper = toy_new(&toy, loader), plugin = toy_class(&toy, "Shop.Plugin", "");

		toy_set_element(&toy, loaders, i, keeper);
		toy_hidden_static(&toy, keeper, plugin, "Kept", kept[i] = toy_new(&toy, list));
		toy_hidden_static(&toy, keeper, plugin, "Leaked", leaked[i] = toy_new(&toy, list));
	}
	open_with_groups(&toy);

	check_edge(&toy, leaked[1], EDGE_STATIC, "Shop.Plugin.Leaked", "Shop.Plugin.Leaked");
	assert_int_not_equal(group_of(&toy, kept[0]), group_of(&toy, leaked[0]));
	assert_int_equal(group_of(&toy, kept[0]), group_of(&toy, kept[1]));
	assert_int_equal(group_of(&toy, leaked[0]), group_of(&toy, leaked[1]));
	toy_free(&toy);
}

static void roots_are_spelled_from_their_parts(void **state)
{
	static const struct {
		const char *text;
		struct root root;
	} cases[] = {
		{ "runtime interned strings", { "interned strings", ROOT_RUNTIME } },
		{ "finalizer queue", { "finalizer queue", ROOT_FINALIZER, ROOT_NAME_HAS_KIND } },
		{ "static \"memo\" in remember()",
		  { .form = FORM_GLOBAL, .variable = "memo", .function = "remember" } },
		/* A function's name does not pass for the kind or for the doubt. */
		{ "stack local \"top\" in conservative stack() at a.c:7 (conservative)",
		  { NULL, ROOT_STACK, ROOT_CONSERVATIVE, .form = FORM_LOCAL, .variable = "top",
		    .function = "conservative stack", .file = "a.c", .line = 7 } },
		{ "stack of a thread (conservative) (thread 9)",
		  { NULL, ROOT_STACK, ROOT_CONSERVATIVE, 9, .form = FORM_FRAME } },
		{ "stack stale slot in run()",
		  { NULL, ROOT_STACK, ROOT_CONSERVATIVE, .form = FORM_STALE_SLOT,
		    .function = "run" } },
	};
	struct toy toy = {};
	struct strbuf text = {};
	u32 object = toy_new_array(&toy, "Shop.Item[]", 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		toy_named_root(&toy, cases[i].root, object);
	open_with_groups(&toy);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		text.len = 0;
		describe_root(&toy.heap->roots.list.items[i], &text);
		assert_string_equal(strbuf_text(&text), cases[i].text);
	}
	strbuf_free(&text);
	toy_free(&toy);
}

static void the_elements_of_a_global_are_one_group(void **state)
{
	static const struct root roots[] = {
		{ .form = FORM_GLOBAL, .variable = "slots[0].owner", .array = "slots[*].owner" },
		{ .form = FORM_GLOBAL, .variable = "slots[7].owner", .array = "slots[*].owner" },
		{ .form = FORM_GLOBAL, .variable = "slots[7].next", .array = "slots[*].next" },
	};
	struct toy toy = {};

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		toy_named_root(&toy, roots[i], toy_new_array(&toy, "Shop.Item[]", 0));
	open_with_groups(&toy);
	assert_int_equal(group_of(&toy, 0), group_of(&toy, 1));
	assert_int_not_equal(group_of(&toy, 1), group_of(&toy, 2));
	assert_string_equal(toy.heap->roots.list.items[1].name, "slots[7].owner");
	assert_string_equal(toy.heap->roots.list.items[1].group_name, "slots[*].owner");
	toy_free(&toy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(edges_say_what_they_are),
		cmocka_unit_test(hidden_edges_are_grouped_by_name),
		cmocka_unit_test(roots_are_spelled_from_their_parts),
		cmocka_unit_test(the_elements_of_a_global_are_one_group),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
