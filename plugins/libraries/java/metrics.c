/* Micrometer, Dropwizard Metrics and Prometheus */
#include "inspector/diagnosis/library.h"

#define FEW_VALUES \
	"Use labels that have few values: a route's template rather than its path, and no ids."

static const struct library_type java_metrics[] = {
	{ "io.micrometer.core.instrument.MeterRegistry", TRAIT_KEEPS, "registry",
	  .shape = "metric-labels",
	  .cause = "It keeps a meter for each different set of tags, which are its labels.",
	  .fix = FEW_VALUES,
	  .adders = { { "io.micrometer.*", "register" },
		      { "io.micrometer.*", "counter" },
		      { "io.micrometer.*", "timer" } } },
	{ "com.codahale.metrics.MetricRegistry", TRAIT_KEEPS, "registry", .shape = "metric-labels",
	  .cause = "It keeps a metric for each different name.",
	  .fix = "Use few names, as with labels: a route's template rather than its path, and no ids.",
	  .adders = { { "com.codahale.*", "timer" },
		      { "com.codahale.*", "meter" },
		      { "com.codahale.*", "counter" } } },
	{ "io.prometheus.client.SimpleCollector", TRAIT_KEEPS, "metric", "children",
	  .shape = "metric-labels",
	  .cause = "A metric keeps a series for each different set of label values.",
	  .fix = FEW_VALUES, .adders = { { "io.prometheus.*", "labels" } } },
};
REGISTER_LIBRARY(java_metrics);
