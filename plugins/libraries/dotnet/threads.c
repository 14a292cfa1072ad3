/* The calls by which a .NET program hands work to other threads, and where that work waits. */
#include "inspector/diagnosis/library.h"

static const struct library_type dotnet_threads[] = {
	{ "System.Threading.Thread", TRAIT_WORKER,
	  .adders = { { "System.Threading.Thread" },
		      { "System.Threading.Tasks.Task", "Run" },
		      { "System.Threading.Tasks.TaskFactory", "StartNew" } } },
	{ "System.Threading.ThreadPoolWorkQueue*", TRAIT_CALL },
};
REGISTER_LIBRARY(dotnet_threads);
