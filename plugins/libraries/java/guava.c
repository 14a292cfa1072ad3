#include "inspector/diagnosis/library.h"

#define GUAVA "com.google.common."
#define CACHE GUAVA "cache.LocalCache"

/* Of LocalCache.Strength. The collector drops entries that are soft or weak. */
#define STRONG 0

static const struct library_type guava[] = {
	{ CACHE "$*", TRAIT_PART },
	{ CACHE, .when = { { "maxWeight", IS_NOT, -1 } },
	  .cause = "It evicts entries at its maximum size or weight.",
	  .fix = "Lower its maximumSize() or maximumWeight()." },
	{ CACHE, TRAIT_PART, "cache", .shape = "collection",
	  .fix = "Give it a maximumSize() or an expiry." },
	/* With any weigher but the default, which is an enum, the limit is no count of entries. */
	{ CACHE, .when = { { "weigher.ordinal", IS, 0 } }, .limit = "maxWeight" },
	{ CACHE, TRAIT_KEEPS,
	  .when = { { "maxWeight", IS, -1 },
		    { "expireAfterWriteNanos", IS, 0 },
		    { "expireAfterAccessNanos", IS, 0 },
		    { "keyStrength.ordinal", IS, STRONG },
		    { "valueStrength.ordinal", IS, STRONG } },
	  .cause = "It has no maximum size and no expiry." },

	{ GUAVA "eventbus.*", TRAIT_PART },
	{ GUAVA "eventbus.SubscriberRegistry", TRAIT_FORGETS, "event bus", .shape = "subscriptions",
	  .fix = "Call unregister() when the subscriber is no longer needed.",
	  .adders = { { GUAVA "eventbus.*", "register" } } },

	{ GUAVA "collect.ImmutableCollection", TRAIT_FROZEN },
	{ GUAVA "collect.ImmutableMap", TRAIT_FROZEN },
	{ GUAVA "collect.ImmutableMultimap", TRAIT_FROZEN },
	{ GUAVA "collect.AbstractMapBasedMultimap", TRAIT_PLAIN, "multimap" },
	{ GUAVA "collect.StandardTable", TRAIT_PLAIN, "table" },
	{ GUAVA "collect.HashBiMap", TRAIT_PLAIN, "map" },
	{ GUAVA "collect.EvictingQueue", .noun = "queue", .limit = "maxSize" },
	{ GUAVA "collect.*", TRAIT_PART },
};
REGISTER_LIBRARY(guava);
