#include "plugins/leaks/process/thread_kinds.h"

#include "inspector/heap/type_names.h"
#include "inspector/stats/thread_groups.h"
#include "inspector/target/module.h"

#define CONCURRENT "java.util.concurrent."

#define NOT_SHUT_DOWN .state = "were never shut down"
#define SHARE_EXECUTOR \
	.fix = "Share one executor, or call shutdown() on each when its work is done."

/* The first that fits is taken. */
static const struct thread_kind kinds[] = {
	{ "System.Threading.PortableThreadPool+WorkerThread" },
	{ "org.apache.tomcat.util.threads." },
	{ "org.eclipse.jetty.util.thread.QueuedThreadPool" },
	{ "org.jboss.threads.EnhancedQueueExecutor" },
	{ "kotlinx.coroutines.scheduling.CoroutineScheduler" },

	{ CONCURRENT "ScheduledThreadPoolExecutor$", CONCURRENT "ScheduledThreadPoolExecutor",
	  NOT_SHUT_DOWN, SHARE_EXECUTOR,
	  .makers = { { CONCURRENT "Executors", "newSingleThreadScheduledExecutor" },
		      { CONCURRENT "Executors", "newScheduledThreadPool" },
		      { CONCURRENT "ScheduledThreadPoolExecutor" } } },
	{ CONCURRENT "ThreadPoolExecutor.runWorker", CONCURRENT "ThreadPoolExecutor", NOT_SHUT_DOWN,
	  SHARE_EXECUTOR, .limit = "maximumPoolSize",
	  .makers = { { CONCURRENT "Executors", "newFixedThreadPool" },
		      { CONCURRENT "Executors", "newSingleThreadExecutor" },
		      { CONCURRENT "ThreadPoolExecutor" } } },
	{ CONCURRENT "ForkJoinWorkerThread.run", CONCURRENT "ForkJoinPool", NOT_SHUT_DOWN,
	  SHARE_EXECUTOR,
	  .makers = { { CONCURRENT "Executors", "newWorkStealingPool" },
		      { CONCURRENT "ForkJoinPool" } } },
	{ "java.util.TimerThread.run", "java.util.TimerThread", .noun = "java.util.Timer",
	  .state = "were never cancelled",
	  .fix = "Share one Timer or scheduled executor, or call cancel() on each Timer; cancelling its task is not enough.",
	  .makers = { { "java.util.Timer" } } },
	{ "jdk.internal.net.http.HttpClientImpl$SelectorManager.run",
	  "jdk.internal.net.http.HttpClientImpl$SelectorManager",
	  .noun = "java.net.http.HttpClient", .state = "were never closed",
	  .fix = "Share one HttpClient; each has a thread of its own.",
	  .makers = { { "java.net.http.HttpClient", "new*" } } },
	{ "io.netty.util.concurrent.SingleThreadEventExecutor$",
	  "io.netty.util.concurrent.MultithreadEventExecutorGroup", .unheld = true,
	  .noun = "EventLoopGroup", NOT_SHUT_DOWN,
	  .fix = "Share one EventLoopGroup, or call shutdownGracefully() on each.",
	  .makers = { { "io.netty.channel.nio.NioEventLoopGroup" },
		      { "io.netty.channel.epoll.EpollEventLoopGroup" },
		      { "io.netty.channel.MultiThreadIoEventLoopGroup" } } },
	{ "System.IO.FileSystemWatcher+", "System.IO.FileSystemWatcher+RunningInstance",
	  .noun = "FileSystemWatcher", .state = "were never disposed",
	  .fix = "Share one FileSystemWatcher, or dispose each; a configuration with reloadOnChange has one too.",
	  .makers = { { "System.IO.FileSystemWatcher" }, { NULL, "AddJsonFile" } } },
};

const struct adder thread_starters[MAX_ADDERS] = {
	{ "java.lang.Thread", "start" },
	{ "System.Threading.Thread", "Start" },
	{ "System.Threading.Tasks.TaskFactory", "StartNew" },
};

static const char *const launchers[] = {
	"[",
	"java.lang.Thread.",
	"java.lang.invoke.",
	"java.lang.reflect.",
	"java.security.",
	"jdk.internal.reflect.",
	"jdk.internal.misc.InnocuousThread.",
	"java.util.concurrent.Executors$",
	"java.util.concurrent.FutureTask.",
	"kotlin.concurrent.",
	"System.Threading.Thread.",
	"System.Threading.Thread+",
	"System.Threading.ExecutionContext.",
	"System.Threading.Tasks.",
	"System.Runtime.CompilerServices.",
	"clone",
	"__clone",
	"start_thread",
	"execute_native_thread_routine",
	"std::",
	NULL,
};

const struct thread_kind *thread_kind_of(const struct actor *actor)
{
	for (size_t k = 0; k < ARRAY_SIZE(kinds); k++)
		for (u32 i = 0; i < actor->nr_places; i++)
			if (starts_with(actor->places[i].function ?: "", kinds[k].function))
				return &kinds[k];
	return NULL;
}

static bool launches(const char *function)
{
	return !function || name_has_prefix(function, launchers) || strstr(function, "$$Lambda");
}

/* A collector has a thread or two for each processor. A single-file app has the runtime in it. */
static bool is_runtimes(const struct waits *waits, const struct module *module)
{
	static const char *const runtimes[] = { "libjvm.", "libcoreclr.", "libclrgc", NULL };

	return name_has_prefix(module->name, runtimes) ||
	       (waits->heap && waits->heap->runtime.ops->unwind &&
		module == module_main(waits->target));
}

static const char *native_entry(const struct waits *waits, const struct thread *thread)
{
	static const char *const system[] = { "libc.",	"libc-",   "libpthread", "libstdc++",
					      "libc++", "ld-musl", NULL };
	struct call_vec calls = {};
	const char *entry = NULL;

	list_calls(waits->target, thread_stack(waits->target, thread), &calls);
	for (size_t i = calls.len; i-- && !entry;) {
		const struct call *call = &calls.items[i];
		const struct module *module = module_at(waits->target, frame_site(call->frame));

		if (!module || is_runtimes(waits, module))
			break;
		if (name_has_prefix(module->name, system))
			continue;
		if (!call->place.function)
			entry = module->name;
		else if (!launches(call->place.function))
			entry = call->place.function;
	}
	vec_free(&calls);
	return entry;
}

const char *thread_entry(const struct waits *waits, const struct actor *actor)
{
	if (!actor->nr_places)
		return native_entry(waits, actor->thread);
	for (u32 i = actor->nr_places; i--;)
		if (!launches(actor->places[i].function))
			return actor->places[i].function;
	return NULL;
}
