/* `dotnet Shop.dll` and the app host `./Shop` are both the program Shop. */
#include "inspector/diagnosis/program.h"

static void dotnet_read_arguments(const struct arguments *arguments, struct strbuf *name)
{
	static const char *const assemblies[] = { ".dll", ".exe", NULL };

	for (size_t i = 1; i < arguments->len; i++)
		if (add_without_extension(name, arguments->items[i], assemblies))
			return;
}

static const struct launcher_ops dotnet_launcher = {
	.executable = "dotnet",
	.read_arguments = dotnet_read_arguments,
};
REGISTER_LAUNCHER(dotnet_launcher);
