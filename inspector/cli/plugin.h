/*
 * The one header of a user's own plugin, which --plugin loads. It registers commands, leak shapes,
 * views and writers as heapscope's own files do, and says HEAPSCOPE_PLUGIN once. The heap, the target
 * and the graph are opaque to it, so it keeps working when their insides change.
 */
#ifndef CLI_PLUGIN_H
#define CLI_PLUGIN_H

#include "inspector/cli/command.h"
#include "inspector/cli/version.h"
#include "inspector/diagnosis/leak.h"
#include "inspector/graph/mark.h"
#include "inspector/heap/view.h"

/* A checksum of the declarations that this header brings in. `make lint` says when it must change. */
#define PLUGIN_INTERFACE 3976987825

#define PLUGIN_SECTIONS                                                          \
	{                                                                        \
		REGISTRY_SECTION(command_ops), REGISTRY_SECTION(leak_ops),       \
			REGISTRY_SECTION(view_ops), REGISTRY_SECTION(writer_ops) \
	}

struct plugin {
	/* These two stay first in every version. */
	const char *version;
	u64 interface;
	struct registry_section sections[4];
};

#define HEAPSCOPE_PLUGIN                                                              \
	__attribute__((visibility("default")))                                        \
	const struct plugin heapscope_plugin = { HEAPSCOPE_VERSION, PLUGIN_INTERFACE, \
						 PLUGIN_SECTIONS }

#endif
