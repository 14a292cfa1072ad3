/* prometheus-net and OpenTelemetry */
#include "plugins/libraries/wording.h"

static const struct library_type dotnet_metrics[] = {
	{ "Prometheus.Collector", TRAIT_KEEPS, "metric", .least = MANY_NAMES,
	  .shape = "metric-labels",
	  .cause = "A metric keeps a series for each different set of label values.",
	  .fix = "Use labels that have few values: a route's template rather than its path, and no ids.",
	  .adders = { { "Prometheus.*", "WithLabels" }, { "Prometheus.*", "Labels" } } },
	{ "OpenTelemetry.Internal.CircularBuffer", TRAIT_QUEUE, .limit = "Capacity" },
};
REGISTER_LIBRARY(dotnet_metrics);
