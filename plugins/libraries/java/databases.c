/* HikariCP, JDBC drivers and Hibernate */
#include "inspector/diagnosis/library.h"

#define OPEN_STATEMENTS(type, field)                                                         \
	{                                                                                    \
		type, TRAIT_FORGETS, "connection", field,                                    \
			.shape = "open-statements",                                          \
			.cause = "A connection keeps each statement until that is closed.",  \
			.fix = "Close each statement, with try-with-resources.", .adders = { \
				{ "java.sql.Connection", "prepareStatement" },               \
				{ "java.sql.Connection", "createStatement" }                 \
			}                                                                    \
	}

static const struct library_type java_databases[] = {
	{ "com.zaxxer.hikari.pool.ProxyStatement", TRAIT_PART },
	{ "com.zaxxer.hikari.util.FastList", TRAIT_PART },
	OPEN_STATEMENTS("com.zaxxer.hikari.pool.ProxyConnection", "openStatements"),
	OPEN_STATEMENTS("com.mysql.cj.jdbc.ConnectionImpl", "openStatements"),
	OPEN_STATEMENTS("org.apache.commons.dbcp2.AbandonedTrace", "traceList"),

	{ "org.hibernate.engine.internal.StatefulPersistenceContext", TRAIT_KEEPS, "session",
	  .shape = "tracked-entities",
	  .cause =
		  "A Hibernate session tracks every entity that it loads or saves, until it is closed.",
	  .fix = "Use a new session for each unit of work, or flush() and clear() it after each batch." },
	{ "org.hibernate.engine.internal.*", TRAIT_PART },
};
REGISTER_LIBRARY(java_databases);
