/* Castle Windsor */
#include "inspector/diagnosis/library.h"

static const struct library_type windsor[] = {
	{ "Castle.MicroKernel.Burden", TRAIT_PART },
	{ "Castle.MicroKernel.Releasers.LifecycledComponentsReleasePolicy", TRAIT_FORGETS,
	  "Windsor container", .shape = "di-disposables",
	  .cause = "Windsor tracks each disposable that it resolves, until that is released.",
	  .fix = "Call Release() on each when it is no longer needed, or resolve them in a scope.",
	  .adders = { { "Castle.*", "Resolve" } } },
};
REGISTER_LIBRARY(windsor);
