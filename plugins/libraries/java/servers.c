/* Tomcat, Jetty and Netty */
#include "inspector/diagnosis/library.h"

#define CATALINA "org.apache.catalina."

#define KEEPS_SESSIONS                                             \
	.shape = "sessions", .adders = { { NULL, "getSession" } }, \
	.fix = "Give sessions a time-out, and call getSession(false) where a request needs no new one."

static const struct library_type java_servers[] = {
	{ CATALINA "core.StandardServer", TRAIT_SERVES },
	{ "org.eclipse.jetty.server.Server", TRAIT_SERVES },
	{ "io.netty.bootstrap.ServerBootstrap$ServerBootstrapAcceptor", TRAIT_SERVES },
	{ "sun.net.httpserver.ServerImpl", TRAIT_SERVES },

	{ CATALINA "core.*", TRAIT_REGISTRY },
	{ CATALINA "session.ManagerBase", .field = "sessions", KEEPS_SESSIONS },
	{ CATALINA "session.StandardSession", TRAIT_KEEPS,
	  .when = { { "maxInactiveInterval", IS_AT_MOST, 0 } },
	  .cause = "These sessions never time out." },
	{ CATALINA "session.StandardSession", TRAIT_MEMBER },
	{ CATALINA "webresources.Cache", TRAIT_POOL },
	{ "org.apache.tomcat.util.collections.SynchronizedStack", TRAIT_POOL },

	{ "org.eclipse.jetty.util.component.ContainerLifeCycle$Bean", TRAIT_REGISTRY },
	{ "org.eclipse.jetty.server.session.DefaultSessionCache", .field = "_sessions",
	  KEEPS_SESSIONS },
	{ "org.eclipse.jetty.server.session.Session", TRAIT_MEMBER },
	{ "org.eclipse.jetty.server.session.Session", TRAIT_KEEPS,
	  .when = { { "_sessionData._maxInactiveMs", IS_AT_MOST, 0 } },
	  .cause = "These sessions never time out." },

	{ "io.netty.buffer.PoolArena", TRAIT_POOL },
	{ "io.netty.buffer.PoolChunk", TRAIT_POOL },
	{ "io.netty.buffer.PoolThreadCache", TRAIT_POOL },
	{ "io.netty.channel.ChannelOutboundBuffer$Entry", TRAIT_PART | TRAIT_QUEUE | TRAIT_BUFFERS,
	  .cause = "They wait to be written to a channel whose peer reads too slowly.",
	  .fix = "Write only while Channel.isWritable(), or close such channels.",
	  .adders = { { "io.netty.*", "writeAndFlush" }, { "io.netty.*", "write" } } },
};
REGISTER_LIBRARY(java_servers);
