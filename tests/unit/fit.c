/* A shortened name fits its width, and keeps what tells it from others. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/base/fit.h"

#define MAP \
	"System.Collections.Generic.Dictionary<System.String, System.Collections.Generic.List<Shop.Order>>"

static void expect(const char *text, const char *other, size_t width, const char *fitted)
{
	struct strbuf out = {};

	if (other)
		add_fitted_apart(&out, text, other, width);
	else
		add_fitted(&out, text, width);
	assert_string_equal(strbuf_text(&out), fitted);
	strbuf_free(&out);
}

static void what_says_least_goes_first(void **state)
{
	expect(MAP, NULL, 200, MAP);
	expect(MAP, NULL, 60, "System.Collections.Generic.Dictionary<String, List<Order>>");
	expect(MAP, NULL, 40, "…Generic.Dictionary<String, List<Order>>");
	expect(MAP, NULL, 32, "…Dictionary<String, List<Order>>");
	expect(MAP, NULL, 30, "…Dictionary<String, List<…>>");
	expect(MAP, NULL, 20, "…Dictionary<…>");
	expect("static com.shop.web.Cart.items", NULL, 20, "static …Cart.items");
	expect("Shop.Web.Cart._items.array", NULL, 20, "…Cart._items.array");
	expect("Shop.Web.Cart+<Add>d__2", NULL, 16, "…Cart+<Add>d__2");
	expect("url = \"www.example.com/a/b\"", NULL, 22, "url = \"www.example.co…");
	expect("Shop.Web.Cart.Add  Cart.cs:12", NULL, 21, "…Cart.Add  Cart.cs:12");
}

static void the_word_that_differs_stays(void **state)
{
	expect("Shop.Billing.Model.Types.Order", "Shop.Shipping.Model.Types.Order", 20,
	       "…Billing.…Order");
	expect("A.Map<A.Key, A.List<A.Order>>", "A.Map<A.Key, A.List<A.Quote>>", 14,
	       "…Map<…Order…>");
}

static void wide_characters_take_two_columns(void **state)
{
	assert_int_equal(text_width("注文e\u0301", strlen("注文e\u0301")), 5);
	assert_int_equal(text_prefix("注文", strlen("注文"), 3), strlen("注"));
}

static void every_width_is_kept(void **state)
{
	static const char *const texts[] = {
		(MAP "+Entry[]"), "店.注文<店.商品, 店.顧客<店.住所>>.明細",
		"a<<<b.c>",	  ">>a.b<c",
		"\"a.b",	  "a.",
		"a..b.<c>.",	  "e\u0301e\u0301e\u0301.e\u0301e\u0301",
	};
	struct strbuf out = {}, clean = {};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		for (size_t width = 0; width < 120; width++) {
			char *other = xstrdup(texts[i]);

			other[width * 7 % strlen(other)] = '\0';
			out.len = clean.len = 0;
			add_fitted(&out, texts[i], width);
			assert_in_range(text_width(strbuf_text(&out), out.len), 0, width);
			out.len = 0;
			add_fitted_apart(&out, texts[i], other, width);
			assert_in_range(text_width(strbuf_text(&out), out.len), 0, width);
			strbuf_add_clean(&clean, strbuf_text(&out), false);
			assert_string_equal(strbuf_text(&clean), strbuf_text(&out));
			free(other);
		}
	}
	strbuf_free(&out);
	strbuf_free(&clean);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_says_least_goes_first),
		cmocka_unit_test(the_word_that_differs_stays),
		cmocka_unit_test(wide_characters_take_two_columns),
		cmocka_unit_test(every_width_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
