/* BitFaster.Caching and System.Runtime.Caching */
#include "inspector/diagnosis/library.h"

#define BITFASTER "BitFaster.Caching."
#define CLASSIC	  "System.Runtime.Caching."

/* DateTime.MaxValue in UTC */
#define END_OF_TIME 0x6bca2875f4373fff

static const struct library_type dotnet_caches[] = {
	{ BITFASTER "*", TRAIT_PART },
	/* Its capacity is kept only as three parts. */
	{ BITFASTER "Lru.ConcurrentLruCore", .noun = "cache",
	  .cause = "It evicts entries once it is at its capacity.", .fix = "Lower its capacity." },
	{ BITFASTER "Lru.ClassicLru", .noun = "cache", .limit = "capacity" },
	{ BITFASTER "Lfu.ConcurrentLfu", .noun = "cache", .limit = "core.capacity.max" },

	/* It may evict when memory is short, so entries without an expiry prove nothing. */
	{ CLASSIC "MemoryCacheEntry", TRAIT_PART },
	{ CLASSIC "MemoryCacheEntry",
	  .when = { { "_utcAbsExp._dateData", IS, END_OF_TIME }, { "_slidingExp._ticks", IS, 0 } },
	  .cause = "These entries of a MemoryCache never expire.", .shape = "collection",
	  .fix = "Give each entry an expiry in its CacheItemPolicy.",
	  .adders = { { CLASSIC "*", "Set" },
		      { CLASSIC "*", "Add" },
		      { CLASSIC "*", "AddOrGetExisting" } } },
};
REGISTER_LIBRARY(dotnet_caches);
