/* Apache Commons Pool 2 */
#include "inspector/diagnosis/library.h"

#define POOL "org.apache.commons.pool2.impl."

/* Of PooledObjectState */
#define IDLE	  0
#define ALLOCATED 1

static const struct library_type commons_pool[] = {
	{ POOL "BaseGenericObjectPool$IdentityWrapper", TRAIT_PART },
	{ POOL "DefaultPooledObject", TRAIT_POOL, .when = { { "state.ordinal", IS, IDLE } },
	  .cause = "Most of them are idle." },
	{ POOL "DefaultPooledObject", TRAIT_FORGETS, "pool",
	  .when = { { "state.ordinal", IS, ALLOCATED } },
	  .cause = "They were borrowed, and have not been returned.",
	  .fix = "Call returnObject() or invalidateObject() in a finally block.",
	  .adders = { { "org.apache.commons.pool2.*", "borrowObject" } } },
};
REGISTER_LIBRARY(commons_pool);
