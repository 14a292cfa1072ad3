#include "inspector/diagnosis/library.h"

static const struct library_type dapper[] = {
	/* The fixed statements of a program are used again and again. */
	{ "Dapper.SqlMapper+CacheInfo", TRAIT_KEEPS, .when = { { "hitCount", IS_AT_MOST, 3 } },
	  .least = 2000, .shape = "query-cache",
	  .cause =
		  "Dapper keeps an entry for each different SQL text, and most of these were hardly used again.",
	  .fix = "Pass the values that vary as parameters, rather than as literals in the SQL.",
	  .adders = { { "Dapper.SqlMapper", "Query*" }, { "Dapper.SqlMapper", "Execute*" } } },
};
REGISTER_LIBRARY(dapper);
