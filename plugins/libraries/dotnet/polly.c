#include "inspector/diagnosis/library.h"

#define FEW_KEYS "Use few keys, such as the host rather than the whole address."

static const struct library_type polly[] = {
	{ "Polly.Registry.ResiliencePipelineRegistry", TRAIT_KEEPS, "registry",
	  .shape = "many-names", .cause = "It keeps a pipeline for each different key.",
	  .fix = FEW_KEYS },
	{ "Polly.Registry.GenericRegistry", TRAIT_PART },
	{ "Polly.Registry.PolicyRegistry", TRAIT_KEEPS, "registry", .shape = "many-names",
	  .cause = "It keeps a policy for each different key.", .fix = FEW_KEYS },
};
REGISTER_LIBRARY(polly);
