/*
 * The header of a user's own plugin, which --plugin loads. It registers commands, leak shapes, views
 * and writers as heapscope's own files do, and says HEAPSCOPE_PLUGIN once.
 */
#ifndef CLI_PLUGIN_H
#define CLI_PLUGIN_H

#include "inspector/cli/command.h"
#include "inspector/cli/version.h"
#include "inspector/graph/dominators.h"
#include "inspector/diagnosis/leak.h"
#include "inspector/graph/path.h"
#include "inspector/heap/view.h"

/* Catches a change to the structures between two builds of one version. */
#define PLUGIN_LAYOUT                                                                     \
	(sizeof(struct heap) + 1009 * sizeof(struct type) + 2003 * sizeof(struct graph) + \
	 3001 * sizeof(struct suspect) + 4001 * sizeof(struct target) +                   \
	 5003 * sizeof(struct doc) + 6007 * sizeof(struct command_ops) +                  \
	 7001 * sizeof(struct view_ops))

#define PLUGIN_SECTIONS                                                          \
	{                                                                        \
		REGISTRY_SECTION(command_ops), REGISTRY_SECTION(leak_ops),       \
			REGISTRY_SECTION(view_ops), REGISTRY_SECTION(writer_ops) \
	}

struct plugin {
	/* These two stay first in every version. */
	const char *version;
	u64 layout;
	struct registry_section sections[4];
};

#define HEAPSCOPE_PLUGIN                                                           \
	__attribute__((visibility("default")))                                     \
	const struct plugin heapscope_plugin = { HEAPSCOPE_VERSION, PLUGIN_LAYOUT, \
						 PLUGIN_SECTIONS }

int plugin_load(const char *path, struct error *err);

#endif
