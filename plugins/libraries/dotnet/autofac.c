#include "inspector/diagnosis/library.h"

static const struct library_type autofac[] = {
	{ "Autofac.*", TRAIT_REGISTRY },
	{ "Autofac.Core.Disposer", TRAIT_FORGETS, "Autofac scope", "_items",
	  .shape = "di-disposables",
	  .cause = "A lifetime scope keeps each disposable that it resolves, until the scope ends.",
	  .fix = "Resolve them in a child scope, from BeginLifetimeScope(), and dispose that.",
	  .adders = { { "Autofac.*", "Resolve" }, { NULL, "GetRequiredService" } } },
};
REGISTER_LIBRARY(autofac);
