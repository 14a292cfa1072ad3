/* Microsoft.Extensions: dependency injection, options, logging and the memory cache. */
#include "plugins/libraries/wording.h"

#define EXTENSIONS "Microsoft.Extensions."
#define SCOPE	   EXTENSIONS "DependencyInjection.ServiceLookup.ServiceProviderEngineScope"
#define CACHING	   EXTENSIONS "Caching.Memory."

static const struct library_type microsoft_extensions[] = {
	{ EXTENSIONS "DependencyInjection.*", TRAIT_REGISTRY },
	{ EXTENSIONS "Hosting.Internal.Host", TRAIT_REGISTRY | TRAIT_SERVES },
	{ SCOPE, TRAIT_FORGETS, .field = "_disposables",
	  .adders = { { NULL, "GetRequiredService" }, { NULL, "GetService" } } },

	{ EXTENSIONS "Options.OptionsMonitor+ChangeTrackerDisposable", TRAIT_PART | TRAIT_FORGETS,
	  .shape = "subscriptions", .cause = "Each has a listener from IOptionsMonitor.OnChange().",
	  .fix = "Dispose what OnChange() returns, or read CurrentValue instead.",
	  .adders = { { NULL, "OnChange" } } },
	{ EXTENSIONS "Primitives.ChangeToken+ChangeTokenRegistration*", TRAIT_PART | TRAIT_FORGETS,
	  .shape = "subscriptions",
	  .cause = "Each listens for changes through ChangeToken.OnChange().",
	  .fix = "Dispose what OnChange() returns, or the options monitor or configuration that called it.",
	  .adders = { { NULL, "OnChange" } } },
	{ EXTENSIONS "Logging.LoggerFactory", TRAIT_KEEPS, .field = "_loggers", KEEPS_LOGGERS,
	  .adders = { { NULL, "CreateLogger" } } },

	{ CACHING "MemoryCache", .noun = "MemoryCache", .limit = "_options._sizeLimit",
	  .level = "_coherentState._cacheSize", .shape = "collection",
	  .fix = "Set SizeLimit and each entry's Size, or let entries expire sooner.",
	  .adders = { { CACHING "*", "Set" },
		      { CACHING "*", "GetOrCreate" },
		      { CACHING "*", "GetOrCreateAsync" } } },
	{ CACHING "MemoryCache+*", TRAIT_PART },
	{ CACHING "CacheEntry", TRAIT_PART },
	{ CACHING "CacheEntry", TRAIT_KEEPS,
	  .when = { { "_absoluteExpirationTicks", IS, -1 },
		    { "_slidingExpiration._ticks", IS, 0 },
		    { "_tokens", IS, 0 },
		    { "_cache._options._sizeLimit", IS, -1 } },
	  .cause = "These entries never expire, and the cache has no size limit.",
	  .fix = "Give each entry an expiry, or set SizeLimit and each entry's Size." },
};
REGISTER_LIBRARY(microsoft_extensions);
