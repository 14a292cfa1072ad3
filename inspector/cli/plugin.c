#include "inspector/cli/plugin.h"

#include "inspector/cli/options.h"

#include <dlfcn.h>
#include <sys/auxv.h>

static int check_plugin(const struct plugin *plugin, const char *path, struct error *err)
{
	if (!plugin)
		return error_set(
			err, -EINVAL,
			"'%s' is not a heapscope plugin: its source must contain HEAPSCOPE_PLUGIN",
			path);
	if (strcmp(plugin->version, HEAPSCOPE_VERSION) != 0 ||
	    plugin->interface != PLUGIN_INTERFACE)
		return error_set(
			err, -EINVAL,
			"'%s' was built for another heapscope (%s); build it again with the headers of this one (%s)",
			path, plugin->version, HEAPSCOPE_VERSION);
	for (const struct command_ops *const *at = plugin->sections[0].start;
	     at != plugin->sections[0].stop; at++)
		if (command_find((*at)->name) && command_find((*at)->name) != *at)
			return error_set(
				err, -EEXIST,
				"'%s' has a command '%s', but a command with that name already exists",
				path, (*at)->name);
	return 0;
}

int plugin_load(const char *path, struct error *err)
{
	const struct registry_section own[] = PLUGIN_SECTIONS;
	const struct plugin *plugin;
	void *library;
	char *file;
	int ret;

	if (!getauxval(AT_BASE))
		return error_set(err, -ENOTSUP,
				 "a static heapscope cannot load plugins; use the ordinary build");
	/* A bare name would be looked for among the system's libraries. */
	file = xasprintf("%s%s", strchr(path, '/') ? "" : "./", path);
	library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	free(file);
	if (!library)
		return error_set(err, -EINVAL, "cannot load the plugin: %s", dlerror());
	plugin = dlsym(library, "heapscope_plugin");
	ret = check_plugin(plugin, path, err);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(own); i++)
		registry_extend(own[i].start, plugin->sections[i]);
	return ret;
}
