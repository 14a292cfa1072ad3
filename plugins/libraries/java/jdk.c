/* Lambdas, tasks, and what the JDK keeps until the program ends it. */
#include "plugins/libraries/wording.h"

#define CONCURRENT "java.util.concurrent."

/* The fields of "Shop.Cart$$Lambda/0x800" are "arg$1" and so on, and the variables' names are lost. */
static void name_captured(struct strbuf *out, const char *type, const char *field)
{
	strbuf_printf(out, "a variable captured in %.*s", (int)(strstr(type, "$$Lambda") - type),
		      type);
}

static const struct library_type jdk[] = {
	{ "*$$Lambda", TRAIT_CLOSURE, .name_variable = name_captured },
	{ "java.lang.ThreadGroup", TRAIT_REGISTRY },
	{ "java.lang.ThreadLocal$*", TRAIT_PART },
	{ "java.lang.ThreadLocal$ThreadLocalMap$Entry", .named_by = "referent" },
	{ "java.lang.ref.Reference", TRAIT_PART },

	{ CONCURRENT "Executors$*", TRAIT_PART },
	{ CONCURRENT "FutureTask", TRAIT_PART },
	{ CONCURRENT "CompletableFuture$*", TRAIT_PART },
	{ CONCURRENT "CompletableFuture", .fix = COMPLETE_EACH },
	{ CONCURRENT "ThreadPoolExecutor", .field = "workQueue",
	  .adders = { { CONCURRENT "*", "submit" },
		      { CONCURRENT "*", "execute" },
		      { CONCURRENT "*", "schedule" } } },
	{ CONCURRENT "ScheduledThreadPoolExecutor$ScheduledFutureTask", TRAIT_FORGETS,
	  .when = { { "period", IS_NOT, 0 }, { "state", IS, 0 } },
	  .cause = "They repeat until they are cancelled.", .shape = "timers",
	  .fix = "Cancel each ScheduledFuture when its owner no longer needs it.",
	  .adders = { { NULL, "scheduleAtFixedRate" }, { NULL, "scheduleWithFixedDelay" } } },
	{ CONCURRENT "ScheduledThreadPoolExecutor$ScheduledFutureTask", TRAIT_FORGETS,
	  .when = { { "state", IS_NOT, 0 } }, .cause = "Most of them are already cancelled.",
	  .adders = { { NULL, "schedule" } } },
	{ "java.util.TimerTask", TRAIT_FORGETS, .when = { { "period", IS_NOT, 0 } },
	  .cause = "They repeat until they are cancelled.",
	  .adders = { { "java.util.Timer", "schedule" },
		      { "java.util.Timer", "scheduleAtFixedRate" } } },

	{ "java.io.DeleteOnExitHook", TRAIT_KEEPS, .field = "files", .shape = "kept-until-exit",
	  .cause = "Each call of File.deleteOnExit() adds a name that stays until the JVM exits.",
	  .fix = "Delete each file when it is no longer needed, and drop the call.",
	  .adders = { { "java.io.File", "deleteOnExit" } } },
	{ "java.lang.ApplicationShutdownHooks", TRAIT_KEEPS, .field = "hooks",
	  .shape = "kept-until-exit", .cause = "Each shutdown hook stays until the JVM exits.",
	  .fix = "Add one hook at startup, or call removeShutdownHook() when each is no longer needed.",
	  .adders = { { "java.lang.Runtime", "addShutdownHook" } } },
	{ "java.io.ObjectOutputStream$HandleTable", TRAIT_KEEPS | TRAIT_PART, "stream",
	  .cause = "An ObjectOutputStream keeps every object that it has written.",
	  .fix = "Call reset() on the stream after each message.",
	  .adders = { { "java.io.ObjectOutputStream", "writeObject" } } },
	{ "java.io.ObjectInputStream$HandleTable", TRAIT_KEEPS | TRAIT_PART, "stream",
	  .cause = "An ObjectInputStream keeps every object that it has read.",
	  .fix = "Have the writer call reset() after each message." },
	{ "java.beans.ChangeListenerMap", TRAIT_FORGETS | TRAIT_PART, .shape = "subscriptions",
	  .fix = "Remove each listener when its owner no longer needs it.",
	  .adders = { { NULL, "addPropertyChangeListener" } } },
	{ "java.util.Observable", TRAIT_FORGETS, .field = "obs", .shape = "subscriptions",
	  .fix = "Call deleteObserver() when the observer is no longer needed.",
	  .adders = { { NULL, "addObserver" } } },
	/* A healthy broker has tens of thousands. */
	{ "com.sun.jmx.mbeanserver.Repository", .noun = "MBean server", .shape = "subscriptions",
	  .cause = "It keeps each MBean until that is unregistered.",
	  .fix = "Call unregisterMBean() when its owner no longer needs it.",
	  .adders = { { NULL, "registerMBean" } } },
	{ "com.sun.jmx.mbeanserver.NamedObject", TRAIT_PART },
	{ "com.sun.jmx.mbeanserver.MBeanSupport", TRAIT_PART },
	{ "javax.management.StandardMBean", TRAIT_PART },
};
REGISTER_LIBRARY(jdk);
