/* What .NET's own libraries keep until the program ends it: events, timers, tokens, activities. */
#include "inspector/diagnosis/library.h"

#define THREADING   "System.Threading."
#define UNSUBSCRIBE "Unsubscribe with -= when the subscriber is no longer needed."

static const struct library_type dotnet_runtime[] = {
	{ "(lost type *", TRAIT_NAMELESS },
	{ "(lost type, perhaps *", TRAIT_NAMELESS | TRAIT_MEMBER },
	{ "System.MulticastDelegate", TRAIT_PART },
	{ "System.MulticastDelegate", TRAIT_FORGETS, .field = "_invocationList",
	  .fix = UNSUBSCRIBE },
	{ "System.MulticastDelegate", TRAIT_FORGETS, .field = "_helperObject", .fix = UNSUBSCRIBE },

	{ THREADING "TimerQueue", TRAIT_REGISTRY },
	{ THREADING "TimerQueueTimer", TRAIT_PART },
	/* One that fires once goes away by itself. */
	{ THREADING "TimerQueueTimer", TRAIT_FORGETS,
	  .when = { { "_period", IS_NOT, UINT32_MAX }, { "_period", IS_NOT, 0 } },
	  .adders = { { THREADING "Timer" },
		      { "System.Timers.Timer" },
		      { THREADING "PeriodicTimer" } } },

	{ THREADING "CancellationTokenSource+Registrations", TRAIT_PART },
	/* A source keeps the nodes of disposed registrations for reuse. */
	{ THREADING "CancellationTokenSource+CallbackNode", TRAIT_POOL,
	  .when = { { "Callback", IS, 0 } } },
	{ THREADING "CancellationTokenSource+CallbackNode", TRAIT_FORGETS,
	  .when = { { "Callback", IS_NOT, 0 } } },
	{ THREADING "CancellationTokenSource+CallbackNode", TRAIT_PART,
	  .adders = { { THREADING "CancellationToken", "Register" },
		      { THREADING "CancellationToken", "UnsafeRegister" } } },

	{ THREADING "CancellationTokenSource+Linked*", TRAIT_PART },

	{ THREADING "ExecutionContext", TRAIT_PART | TRAIT_REGISTRY },
	{ THREADING "AsyncLocalValueMap+*", TRAIT_PART },
	{ THREADING "ThreadLocal+LinkedSlot", TRAIT_PART },

	{ "System.Diagnostics.Activity", TRAIT_FORGETS, "chain of activities",
	  .when = { { "Parent", IS_NOT, 0 }, { "Duration._ticks", IS, 0 } },
	  .shape = "unstopped-activities",
	  .cause =
		  "Each was started while the one before was still current, and keeps that as its parent.",
	  .fix = "Stop each Activity, with `using` on what StartActivity() returns.",
	  .adders = { { "System.Diagnostics.ActivitySource", "StartActivity" },
		      { "System.Diagnostics.Activity", "Start" } } },
	{ "System.Diagnostics.DiagnosticListener+DiagnosticSubscription",
	  TRAIT_PART | TRAIT_FORGETS, .shape = "subscriptions",
	  .fix = "Dispose what Subscribe() returns.",
	  .adders = { { "System.Diagnostics.DiagnosticListener", "Subscribe" } } },
	{ "System.Diagnostics.Metrics.Meter", .adders = { { "System.Diagnostics.Metrics.Meter" } },
	  .cause = "Every Meter is listed until it is disposed.",
	  .fix = "Create one Meter and its instruments at startup, and reuse them." },
	{ "System.Data.DataTable", .noun = "table",
	  .fix = "Clear its rows once they are handled, or use a new table for each batch." },
	{ "System.Data.RBTree*", TRAIT_PART },
};
REGISTER_LIBRARY(dotnet_runtime);
