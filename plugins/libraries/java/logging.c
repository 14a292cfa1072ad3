/* Log4j 2 and Logback */
#include "plugins/libraries/wording.h"

#define LOG4J	"org.apache.logging.log4j."
#define LOGBACK "ch.qos.logback."

static const struct library_type java_logging[] = {
	{ LOG4J "core.appender.AsyncAppender", .field = "queue",
	  .fix = "Make the appender behind it faster, or lower its bufferSize." },
	{ LOG4J "core.appender.AsyncAppenderEventDispatcher", .field = "queue",
	  .fix = "Make the appender behind it faster, or lower its bufferSize." },
	{ LOG4J "spi.MutableThreadContextStack", TRAIT_KEEPS | TRAIT_PART,
	  .cause = "They were pushed on log4j's ThreadContext, and never popped.",
	  .fix = "Call ThreadContext.pop() or clearAll() in a finally block.",
	  .adders = { { LOG4J "ThreadContext", "push" } } },
	{ LOG4J "spi.LoggerRegistry", TRAIT_KEEPS | TRAIT_PART, KEEPS_LOGGERS,
	  .adders = { { NULL, "getLogger" } } },
	{ "com.lmax.disruptor.RingBuffer", TRAIT_POOL },

	{ LOGBACK "classic.LoggerContext", TRAIT_KEEPS, .field = "loggerCache", KEEPS_LOGGERS,
	  .adders = { { NULL, "getLogger" } } },
	{ LOGBACK "classic.Logger", TRAIT_KEEPS, .field = "childrenList", KEEPS_LOGGERS,
	  .adders = { { NULL, "getLogger" } } },
	{ LOGBACK "core.read.ListAppender", TRAIT_KEEPS, .field = "list",
	  .cause = "A ListAppender keeps every event.", .fix = "Use it only in tests." },
};
REGISTER_LIBRARY(java_logging);
