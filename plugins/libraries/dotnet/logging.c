/* Serilog and NLog */
#include "inspector/diagnosis/library.h"

static const struct library_type dotnet_logging[] = {
	{ "Serilog.Core.Sinks.Batching.BatchingSink", TRAIT_QUEUE | TRAIT_BUFFERS,
	  .field = "_queue", .fix = "Set the sink's QueueLimit, and give its writes a time-out." },
	{ "Serilog.Sinks.PeriodicBatching.PeriodicBatchingSink", TRAIT_QUEUE | TRAIT_BUFFERS,
	  .field = "_queue", .fix = "Set the sink's QueueLimit, and give its writes a time-out." },
	{ "Serilog.Context.EnricherStack", TRAIT_PART | TRAIT_FORGETS,
	  .cause = "They were pushed on the LogContext.",
	  .fix = "Dispose what PushProperty() returns.",
	  .adders = { { "Serilog.Context.LogContext", "PushProperty" } } },
	{ "NLog.Targets.MemoryTarget", .noun = "MemoryTarget", .limit = "_logs.MaxLogsCount",
	  .fix = "Set its MaxLogsCount." },
	{ "NLog.Targets.Wrappers.AsyncRequestQueueBase", TRAIT_QUEUE,
	  .fix = "Set the wrapper's overflowAction to Discard or Block, or make its target faster." },
};
REGISTER_LIBRARY(dotnet_logging);
