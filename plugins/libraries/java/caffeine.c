#include "inspector/diagnosis/library.h"

#define CAFFEINE "com.github.benmanes.caffeine.cache."

static const struct library_type caffeine[] = {
	{ CAFFEINE "*", TRAIT_PART },
	{ CAFFEINE "BoundedLocalCache", .noun = "cache", .limit = "maximum",
	  .level = "weightedSize", .shape = "collection",
	  .fix = "Give it a maximumSize(), or a shorter expiry." },
	{ CAFFEINE "UnboundedLocalCache", TRAIT_KEEPS, "cache", .shape = "collection",
	  .cause = "It has no maximum size and no expiry.",
	  .fix = "Give it a maximumSize() or an expiry." },
};
REGISTER_LIBRARY(caffeine);
