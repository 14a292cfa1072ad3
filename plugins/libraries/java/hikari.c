/* HikariCP */
#include "inspector/diagnosis/library.h"

static const struct library_type hikari[] = {
	{ "com.zaxxer.hikari.pool.ProxyStatement", TRAIT_PART },
	{ "com.zaxxer.hikari.util.FastList", TRAIT_PART },
	{ "com.zaxxer.hikari.pool.ProxyConnection", TRAIT_FORGETS, "connection", "openStatements",
	  .shape = "open-statements",
	  .cause = "A connection keeps each statement until that is closed.",
	  .fix = "Close each statement, with try-with-resources.",
	  .adders = { { "java.sql.Connection", "prepareStatement" },
		      { "java.sql.Connection", "createStatement" } } },
};
REGISTER_LIBRARY(hikari);
