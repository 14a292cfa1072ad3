/* Serilog and NLog */
#include "inspector/diagnosis/library.h"

#define BATCHING_SINK(type)                                                   \
	type, TRAIT_QUEUE | TRAIT_BUFFERS,                                    \
		.field = "_queue", .cause = "They wait for a batching sink.", \
		.fix = "Set the sink's QueueLimit, and give its writes a time-out."

static const struct library_type dotnet_logging[] = {
	{ BATCHING_SINK("Serilog.Core.Sinks.Batching.BatchingSink") },
	{ BATCHING_SINK("Serilog.Sinks.PeriodicBatching.*") },
	{ "Serilog.Context.EnricherStack", TRAIT_PART | TRAIT_FORGETS,
	  .cause = "They were pushed on the LogContext.",
	  .fix = "Dispose what PushProperty() returns.",
	  .adders = { { "Serilog.Context.LogContext", "PushProperty" } } },
	{ "NLog.Targets.MemoryTarget+ThreadSafeList", TRAIT_PART },
	{ "NLog.Targets.MemoryTarget", .noun = "MemoryTarget", .limit = "MaxLogsCount",
	  .fix = "Set its MaxLogsCount." },
	{ "NLog.Targets.MemoryTarget", TRAIT_KEEPS, .when = { { "MaxLogsCount", IS_AT_MOST, 0 } },
	  .cause = "It has no limit, so it keeps every line." },
	/* The overflow action 0 is to grow. */
	{ "NLog.Targets.Wrappers.AsyncRequestQueueBase", .when = { { "OnOverflow", IS_NOT, 0 } },
	  .limit = "RequestLimit" },
	{ "NLog.Targets.Wrappers.AsyncRequestQueueBase", TRAIT_QUEUE | TRAIT_BUFFERS,
	  .fix = "Set the wrapper's overflowAction to Discard or Block, or make its target faster." },
};
REGISTER_LIBRARY(dotnet_logging);
