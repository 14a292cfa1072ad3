#include "inspector/diagnosis/library.h"

#define EF	 "Microsoft.EntityFrameworkCore."
#define TRACKING EF "ChangeTracking.Internal."

#define QUERY_CACHE(key)                                                                      \
	EF "Query." key, .noun = "query cache of EF Core", .shape = "query-cache",            \
			 .cause = "It keeps a compiled query for each different expression, " \
				  "so constants make a new one each time.",                   \
			 .fix = "Pass the values that vary as parameters: "                   \
				"capture a variable rather than use Expression.Constant()."

static const struct library_type entity_framework[] = {
	{ "System.Runtime.CompilerServices.Closure", TRAIT_PART },
	{ TRACKING "*", TRAIT_PART },
	{ EF "Internal.*", TRAIT_PART },
	{ TRACKING "InternalEntityEntry", TRAIT_KEEPS, "DbContext", .shape = "tracked-entities",
	  .cause = "A DbContext tracks every entity that it loads or saves, until it is disposed.",
	  .fix = "Use a new context for each unit of work, or query with AsNoTracking()." },
	{ QUERY_CACHE("CompiledQueryCacheKeyGenerator+CompiledQueryCacheKey") },
	{ QUERY_CACHE("RelationalCompiledQueryCacheKeyGenerator+RelationalCompiledQueryCacheKey") },
};
REGISTER_LIBRARY(entity_framework);
