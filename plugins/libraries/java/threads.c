/* The calls by which a Java program hands work to other threads. */
#include "inspector/diagnosis/library.h"

static const struct library_type java_threads[] = {
	{ "java.lang.Thread", TRAIT_WORKER,
	  .adders = { { "java.lang.Thread" },
		      { "java.util.concurrent.Executors", "new*" },
		      { "java.util.concurrent.ThreadPoolExecutor" } } },
};
REGISTER_LIBRARY(java_threads);
