#include "inspector/diagnosis/library.h"

#define SPRING "org.springframework."

#define LISTENERS(type)                                                                            \
	SPRING type, TRAIT_FORGETS,                                                                \
		.field = "applicationListeners", .adders = { { NULL, "addApplicationListener" } }, \
		.shape = "subscriptions",                                                          \
		.fix = "Let one singleton listen, or call removeApplicationListener() for each."

static const struct library_type spring[] = {
	{ SPRING "beans.factory.support.DefaultSingletonBeanRegistry", TRAIT_REGISTRY },
	{ SPRING "context.support.AbstractApplicationContext", TRAIT_REGISTRY },
	{ LISTENERS("context.support.AbstractApplicationContext") },
	/* Later versions of Spring give the nested class another name. */
	{ LISTENERS("context.event.AbstractApplicationEventMulticaster$*") },
	{ SPRING "cache.concurrent.ConcurrentMapCache", TRAIT_KEEPS, "cache", .shape = "collection",
	  .cause = "Spring's default cache has no limit and no expiry.",
	  .fix = "Use a cache manager that evicts, such as Caffeine's." },
};
REGISTER_LIBRARY(spring);
