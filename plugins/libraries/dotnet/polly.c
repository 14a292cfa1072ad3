#include "inspector/diagnosis/library.h"

static const struct library_type polly[] = {
	{ "Polly.Registry.ResiliencePipelineRegistry", TRAIT_KEEPS, "registry",
	  .shape = "many-names", .cause = "It keeps a pipeline for each different key.",
	  .fix = "Use few keys, such as the host rather than the whole address." },
	{ "Polly.Registry.GenericRegistry", TRAIT_PART },
	{ "Polly.Registry.PolicyRegistry", TRAIT_KEEPS, "registry", .shape = "many-names",
	  .cause = "It keeps a policy for each different key.",
	  .fix = "Use few keys, such as the host rather than the whole address." },
};
REGISTER_LIBRARY(polly);
