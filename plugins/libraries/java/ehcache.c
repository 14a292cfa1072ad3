/* Ehcache 2 */
#include "inspector/diagnosis/library.h"

#define EHCACHE "net.sf.ehcache."

static const struct library_type ehcache[] = {
	{ EHCACHE "store.*", TRAIT_PART },
	{ EHCACHE "Element", TRAIT_PART },
	{ EHCACHE "store.MemoryStore", .noun = "cache", .limit = "maximumSize",
	  .shape = "collection", .fix = "Give it a maxEntriesLocalHeap." },
	{ EHCACHE "store.MemoryStore", TRAIT_KEEPS,
	  .when = { { "maximumSize", IS, 0 },
		    { "cache.configuration.eternal", IS_NOT, 0 },
		    { "cache.configuration.maxBytesLocalHeap", IS, 0 },
		    { "cache.cacheManager.onHeapPool", IS, 0 } },
	  .cause = "It is eternal, and has no limit." },
};
REGISTER_LIBRARY(ehcache);
