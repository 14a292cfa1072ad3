/* Dropwizard Metrics */
#include "plugins/libraries/wording.h"

static const struct library_type java_metrics[] = {
	{ "com.codahale.metrics.MetricRegistry", TRAIT_KEEPS, "registry", .least = MANY_NAMES,
	  .shape = "metric-labels", .cause = "It keeps a metric for each different name.",
	  .fix = "Use few metric names: a route's template rather than its path, and no ids.",
	  .adders = { { "com.codahale.*", "timer" },
		      { "com.codahale.*", "meter" },
		      { "com.codahale.*", "counter" } } },
};
REGISTER_LIBRARY(java_metrics);
