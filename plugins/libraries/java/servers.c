/* Tomcat, Jetty, Spring and Netty */
#include "inspector/diagnosis/library.h"

#define CATALINA "org.apache.catalina."

static const struct library_type java_servers[] = {
	{ CATALINA "core.StandardServer", TRAIT_SERVES },
	{ "org.eclipse.jetty.server.Server", TRAIT_SERVES },
	{ "io.undertow.Undertow", TRAIT_SERVES },
	{ "io.netty.bootstrap.ServerBootstrap$ServerBootstrapAcceptor", TRAIT_SERVES },
	{ "sun.net.httpserver.ServerImpl", TRAIT_SERVES },

	{ CATALINA "core.*", TRAIT_REGISTRY },
	{ CATALINA "session.ManagerBase", .field = "sessions", .limit = "maxActiveSessions",
	  .shape = "sessions",
	  .fix = "Give sessions a time-out, and make none for clients that send no cookie.",
	  .adders = { { NULL, "getSession" } } },
	{ CATALINA "session.StandardSession", TRAIT_KEEPS,
	  .when = { { "maxInactiveInterval", IS_AT_MOST, 0 } },
	  .cause = "These sessions never time out." },
	{ CATALINA "session.StandardSession", TRAIT_MEMBER },
	{ CATALINA "webresources.Cache", TRAIT_POOL },
	{ "org.apache.tomcat.util.collections.SynchronizedStack", TRAIT_POOL },

	{ "org.eclipse.jetty.util.component.ContainerLifeCycle$Bean", TRAIT_REGISTRY },
	{ "org.eclipse.jetty.server.session.DefaultSessionCache", .field = "_sessions",
	  .shape = "sessions",
	  .fix = "Give sessions a time-out, and make none for clients that send no cookie.",
	  .adders = { { NULL, "getSession" } } },
	{ "org.eclipse.jetty.server.session.Session", TRAIT_MEMBER },
	{ "org.eclipse.jetty.server.session.Session", TRAIT_KEEPS,
	  .when = { { "_sessionData._maxInactiveMs", IS_AT_MOST, 0 } },
	  .cause = "These sessions never time out." },

	{ "org.springframework.beans.factory.support.DefaultSingletonBeanRegistry",
	  TRAIT_REGISTRY },
	{ "org.springframework.context.support.AbstractApplicationContext", TRAIT_REGISTRY },
	{ "org.springframework.context.event.AbstractApplicationEventMulticaster$DefaultListenerRetriever",
	  TRAIT_FORGETS, .field = "applicationListeners", .shape = "subscriptions",
	  .fix = "Call removeApplicationListener() when the listener is no longer needed.",
	  .adders = { { NULL, "addApplicationListener" } } },
	{ "org.springframework.context.support.AbstractApplicationContext", TRAIT_FORGETS,
	  .field = "applicationListeners", .shape = "subscriptions",
	  .fix = "Call removeApplicationListener() when the listener is no longer needed.",
	  .adders = { { NULL, "addApplicationListener" } } },
	{ "org.springframework.cache.concurrent.ConcurrentMapCache", TRAIT_KEEPS, "cache",
	  .shape = "collection", .cause = "Spring's default cache has no limit and no expiry.",
	  .fix = "Use a cache manager that evicts, such as Caffeine's." },

	{ "io.netty.buffer.PoolArena", TRAIT_POOL },
	{ "io.netty.buffer.PoolChunk", TRAIT_POOL },
	{ "io.netty.buffer.PoolThreadCache", TRAIT_POOL },
	{ "io.netty.channel.ChannelOutboundBuffer$Entry", TRAIT_PART | TRAIT_QUEUE | TRAIT_BUFFERS,
	  .cause = "They wait to be written to a channel whose peer reads too slowly.",
	  .fix = "Write only while Channel.isWritable(), or close such channels.",
	  .adders = { { "io.netty.*", "writeAndFlush" }, { "io.netty.*", "write" } } },
};
REGISTER_LIBRARY(java_servers);
