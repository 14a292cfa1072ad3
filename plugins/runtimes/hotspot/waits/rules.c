/* The methods in which Java programs wait. */
#include "plugins/runtimes/hotspot/waits/internal.h"

#define COMMONS_POOL "org.apache.commons.pool2.impl.GenericObjectPool"
#define TOMCAT_POOL  "org.apache.tomcat.util.threads.ThreadPoolExecutor"
#define TOMCAT_JDBC  "org.apache.tomcat.jdbc.pool.ConnectionPool"
#define HTTP_POOL    "org.apache.http.pool.AbstractConnPool"
#define NETTY	     "io.netty.util.concurrent."
#define JETTY_POOL   "org.eclipse.jetty.util.thread.QueuedThreadPool"

/* A method of @class, in which a thread parks on a part of that object. */
#define PARKS(class, method, kind) class "." method, RULE_WAITS, kind, class
/* The same where the object itself is to be found in the frames. */
#define ON(class, method, kind) PARKS(class, method, kind), class
#define TAKES(queue) \
	CONCURRENT queue ".*", RULE_TAKES, LOCK_SIGNAL, CONCURRENT queue, CONCURRENT queue
#define ON_DBCP(prefix)                                                                     \
	prefix "dbcp2.PoolingDataSource.getConnection", RULE_WAITS, LOCK_CONNECTIONS, NULL, \
		prefix "pool2.impl.GenericObjectPool",                                      \
		.capacity = "maxTotal", .member = prefix "dbcp2.DelegatingConnection"
#define EXECUTOR(class)                                                                \
	class ".runWorker", RULE_POOL, .object = class, .capacity = "maximumPoolSize", \
				       .size = "workers #", .queue = "workQueue"

/* FutureTask.state, once it has failed; and VirtualThread.state, once it has ended. */
#define FUTURE_EXCEPTIONAL 3
#define VIRTUAL_TERMINATED 99

static const struct wait_rule rules[] = {
	{ PARKS(LOCKS "ReentrantLock", "*", LOCK_MUTEX) },
	{ LOCKS "ReentrantReadWriteLock$*", RULE_WAITS, LOCK_MUTEX,
	  LOCKS "ReentrantReadWriteLock" },
	{ PARKS(LOCKS "StampedLock", "*", LOCK_MUTEX) },
	{ PARKS(CONCURRENT "Semaphore", "*", LOCK_GATE) },

	{ "java.lang.Object.wait", RULE_WAITS, LOCK_SIGNAL, .flags = RULE_MONITOR | RULE_MAY_IDLE },
	{ LOCKS "AbstractQueuedSynchronizer$ConditionObject.await*", RULE_WAITS, LOCK_SIGNAL,
	  "Condition", .flags = RULE_MAY_IDLE, .call = "Condition.await" },
	{ LOCKS "AbstractQueuedLongSynchronizer$ConditionObject.await*", RULE_WAITS, LOCK_SIGNAL,
	  "Condition", .flags = RULE_MAY_IDLE, .call = "Condition.await" },
	{ PARKS(CONCURRENT "CountDownLatch", "await", LOCK_SIGNAL) },
	{ PARKS(CONCURRENT "CyclicBarrier", "await", LOCK_SIGNAL) },
	{ ON(CONCURRENT "Phaser", "*", LOCK_SIGNAL) },

	{ PARKS("java.lang.Thread", "join", LOCK_RESULT) },
	{ PARKS(CONCURRENT "FutureTask", "get", LOCK_RESULT) },
	{ ON(CONCURRENT "CompletableFuture", "get", LOCK_RESULT) },
	{ ON(CONCURRENT "CompletableFuture", "join", LOCK_RESULT) },
	{ ON(CONCURRENT "ForkJoinTask", "awaitDone", LOCK_RESULT), .call = "ForkJoinTask.join" },
	{ ON(CONCURRENT "ForkJoinTask", "external*", LOCK_RESULT), .call = "ForkJoinTask.join" },
	{ ON(CONCURRENT "ForkJoinTask", "internalWait", LOCK_RESULT), .call = "ForkJoinTask.join" },
	{ PARKS("com.google.common.util.concurrent.AbstractFuture", "get", LOCK_RESULT) },
	{ NETTY "DefaultPromise.await*", RULE_WAITS, LOCK_RESULT },
	{ CONCURRENT "ExecutorCompletionService.*", RULE_WAITS, LOCK_RESULT,
	  CONCURRENT "ExecutorCompletionService" },

	{ ON(CONCURRENT "ArrayBlockingQueue", "put", LOCK_ROOM), .capacity = "items #" },
	{ ON(CONCURRENT "ArrayBlockingQueue", "offer", LOCK_ROOM), .capacity = "items #" },
	{ ON(CONCURRENT "LinkedBlockingQueue", "put", LOCK_ROOM), .capacity = "capacity" },
	{ ON(CONCURRENT "LinkedBlockingQueue", "offer", LOCK_ROOM), .capacity = "capacity" },
	{ ON(CONCURRENT "LinkedBlockingDeque", "put*", LOCK_ROOM), .capacity = "capacity" },
	{ ON(CONCURRENT "SynchronousQueue", "put", LOCK_ROOM) },

	{ ON("com.zaxxer.hikari.pool.HikariPool", "getConnection", LOCK_CONNECTIONS),
	  .capacity = "config maxPoolSize", .size = "connectionBag sharedList #",
	  .member = "com.zaxxer.hikari.pool.Proxy*", .lender = "poolEntry hikariPool" },
	{ ON(COMMONS_POOL, "borrowObject", LOCK_CONNECTIONS), RULE_OBJECTS,
	  .capacity = "maxTotal" },
	{ ON_DBCP("org.apache.commons.") },
	{ ON_DBCP("org.apache.tomcat.dbcp.") },
	{ ON(TOMCAT_JDBC, "borrowConnection", LOCK_CONNECTIONS),
	  .capacity = "poolProperties maxActive", .size = "size value" },
	{ ON("com.mchange.v2.resourcepool.BasicResourcePool", "awaitAvailable", LOCK_CONNECTIONS),
	  .capacity = "max", .size = "managed #", .member = "com.mchange.v2.c3p0.impl.NewProxy*" },
	{ ON(HTTP_POOL, "getPoolEntryBlocking", LOCK_CONNECTIONS), .capacity = "defaultMaxPerRoute",
	  .member = "org.apache.http.impl.execchain.HttpResponseProxy" },

	{ "java.lang.Thread.sleep", RULE_SLEEPS },
	{ "sun.nio.ch.NioSocketImpl.accept", RULE_IDLE },
	{ "sun.nio.ch.ServerSocketChannelImpl.accept", RULE_IDLE },
	{ "sun.nio.ch.SelectorImpl.*", RULE_IDLE },
	{ "sun.nio.ch.NioSocketImpl.*", RULE_IO },
	{ "sun.nio.ch.SocketChannelImpl.*", RULE_IO },
	{ "java.net.Socket$*", RULE_IO },
	{ "java.net.AbstractPlainSocketImpl.accept", RULE_IDLE },
	{ "java.net.AbstractPlainSocketImpl.connect", RULE_IO },
	{ "java.net.SocketInputStream.read", RULE_IO },
	{ "java.net.SocketOutputStream.write", RULE_IO },
	{ "jdk.internal.net.http.HttpClientImpl.send", RULE_IO, .call = "HttpClient.send" },
	{ "java.lang.ProcessImpl.waitFor", RULE_IO },
	{ "java.io.FileInputStream.read*", RULE_IO },

	{ TAKES("ArrayBlockingQueue") },
	{ TAKES("LinkedBlockingQueue") },
	{ TAKES("LinkedBlockingDeque") },
	{ TAKES("LinkedTransferQueue") },
	{ TAKES("PriorityBlockingQueue") },
	{ TAKES("SynchronousQueue") },
	{ TAKES("DelayQueue") },
	{ CONCURRENT "ThreadPoolExecutor.getTask", RULE_IDLE },
	{ CONCURRENT "ThreadPoolExecutor.awaitTermination", RULE_IDLE },
	{ CONCURRENT "ForkJoinPool.awaitWork", RULE_IDLE },
	{ TOMCAT_POOL ".getTask", RULE_IDLE },
	{ JETTY_POOL "$Runner.idleJobPoll", RULE_IDLE },
	{ "org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread.reservedWait",
	  RULE_IDLE },
	{ NETTY "SingleThreadEventExecutor.takeTask", RULE_IDLE },
	{ "java.lang.ref.ReferenceQueue.remove", RULE_IDLE },
	{ "java.lang.ref.Reference.waitForReferencePendingList", RULE_IDLE },

	{ "org.apache.catalina.core.StandardWrapperValve.invoke", RULE_SERVES },
	{ "org.eclipse.jetty.server.Server.handle", RULE_SERVES },
	{ "io.undertow.server.Connectors.executeRootHandler", RULE_SERVES },
	{ "io.netty.channel.AbstractChannelHandlerContext.*", RULE_SERVES },
	{ "io.grpc.stub.ServerCalls*", RULE_SERVES },
	{ "sun.net.httpserver.ServerImpl$Exchange.run", RULE_SERVES },

	{ CONCURRENT "CompletableFuture$AsyncSupply.run", RULE_RUNS,
	  .object = CONCURRENT "CompletableFuture" },
	{ CONCURRENT "CompletableFuture$AsyncRun.run", RULE_RUNS,
	  .object = CONCURRENT "CompletableFuture" },
	{ CONCURRENT "ForkJoinTask.doExec", RULE_RUNS, .object = CONCURRENT "ForkJoinTask" },

	{ EXECUTOR(CONCURRENT "ThreadPoolExecutor") },
	{ EXECUTOR(TOMCAT_POOL) },
	{ JETTY_POOL "$Runner.run", RULE_POOL, .object = JETTY_POOL "$Runner", .via = "this$0",
	  .capacity = "_maxThreads", .queue = "_jobs" },
	{ NETTY "SingleThreadEventExecutor$*", RULE_POOL,
	  .object = NETTY "SingleThreadEventExecutor$*", .via = "this$0", .flags = RULE_LOOP,
	  .queue = "taskQueue" },
};

/* Leaves out stubs, and the classes that the JVM generates to call lambdas. */
static void add_method(struct strbuf *out, const char *function, bool *in_lambda)
{
	if (strstr(function, "$$Lambda") || *function == '[')
		return;
	*in_lambda = java_add_enclosing_method(out, function);
	if (!*in_lambda)
		strbuf_puts(out, function);
}

static bool is_closure(const char *type)
{
	return strstr(type, "$$Lambda");
}

bool java_thread_has_ended(struct heap *heap, const struct object *thread)
{
	s64 state;

	if (type_is(heap, thread->type, "java.lang.VirtualThread"))
		return object_get_number(heap, thread, "state", &state) &&
		       state == VIRTUAL_TERMINATED;
	return thread_status(heap, thread) & STATUS_TERMINATED;
}

static const char *tell_end(struct waits *waits, const struct object *object)
{
	struct heap *heap = waits->heap;
	struct object failure;
	s64 state;

	if (type_is(heap, object->type, "java.lang.Thread"))
		return java_thread_has_ended(heap, object) ? "has ended" : NULL;
	if (type_is(heap, object->type, CONCURRENT "FutureTask") &&
	    object_get_number(heap, object, "state", &state) && state == FUTURE_EXCEPTIONAL &&
	    object_get_object(heap, object, "outcome", &failure))
		return arena_printf(&waits->arena, "has failed with %s",
				    type_name(heap, failure.type));
	return NULL;
}

static const struct wait_library java_waits = {
	.runtime = "hotspot",
	.rules = rules,
	.nr_rules = ARRAY_SIZE(rules),
	.task_noun = "virtual thread",
	.links = (const char *const[]){ "dep", "stack", "next", "base", "task", "completer", "cont",
					"tail", NULL },
	.races = (const char *const[]){ CONCURRENT "CompletableFuture$AnyOf",
					CONCURRENT "CompletableFuture$Or*", NULL },
	.waiters =
		(const char *const[]){ "java.lang.Thread", "jdk.internal.vm.*",
				       CONCURRENT "ThreadPoolExecutor*", CONCURRENT "ForkJoinPool*",
				       CONCURRENT "CompletableFuture$Completion", NULL },
	.takers = (const char *const[]){ "acquire", "tryAcquire", "lock", "tryLock",
					 "getConnection", "borrow", NULL },
	.givers = (const char *const[]){ "release", "countDown", "complete", "signal", "notify",
					 "arrive", "return", NULL },
	.add_method = add_method,
	.is_closure = is_closure,
	.tell_end = tell_end,
};
REGISTER_WAIT_LIBRARY(java_waits);
