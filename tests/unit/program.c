/* The name that all runs and builds of a program share, from its command line. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/cli/words.h"
#include "inspector/diagnosis/program.h"

static void expect(const char *line, const char *expected)
{
	struct arguments arguments = {};
	struct words words = {};
	const char *name;

	words_split(&words, line);
	vec_for_each(word, &words.list)
		vec_push(&arguments, *word);
	name = program_of_command(words.list.items[0], &arguments, &words.arena);
	assert_string_equal(name ?: "(unknown)", expected);
	vec_free(&arguments);
	words_free(&words);
}

static void executables(void **state)
{
	expect("/releases/12/shop other.jar", "shop");
	expect("/opt/shop-1.4.2", "shop");
	expect("/opt/shop-v1.4.2", "shop");
	expect("/opt/shop_1.4.2_amd64", "shop");
	expect("/opt/shop-V2", "shop");
	expect("/opt/shop-v2-api", "shop-v2-api");
	expect("/opt/worker-2", "worker-2");
}

static void dotnet(void **state)
{
	expect("/usr/bin/dotnet /app/Shop.Api.dll Plugin.dll", "Shop.Api");
	expect("dotnet exec --depsfile Other.deps.json Shop.Api.dll", "Shop.Api");
	expect("dotnet build", "(unknown)");
}

static void java(void **state)
{
	expect("java -Xmx1g -javaagent:agent.jar -jar '/my apps/shop-1.4-SNAPSHOT.jar' x", "shop");
	expect("java -jar shop-v1.4.2.jar", "shop");
	expect("java -jar /ci/job-7/shop-41.jar", "shop");
	expect("java -jar shop-41-SNAPSHOT.war", "shop");
	expect("java -jar shop-20270102-3f9a2c1-all.jar", "shop-all");
	expect("java -jar shop-2fa.jar", "shop-2fa");
	expect("java com.api_v2.Main", "com.api_v2.Main");
	expect("java -cp lib.jar --add-opens java.base/java.lang=ALL-UNNAMED a.Main x", "a.Main");
	expect("java -p mods -m com.shop/com.shop.Main", "com.shop");
	expect("java --module=com.shop x", "com.shop");
	expect("java --source 21 src/Shop.java", "Shop");
	expect("java @options -jar shop.war", "shop");
	expect("java @everything password", "(unknown)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(executables),
		cmocka_unit_test(dotnet),
		cmocka_unit_test(java),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
