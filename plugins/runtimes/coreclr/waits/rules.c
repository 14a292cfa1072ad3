/* The methods in which .NET programs wait. */
#include "plugins/runtimes/coreclr/stack/task.h"
#include "plugins/runtimes/coreclr/waits/internal.h"

#define COLLECTION "System.Collections.Concurrent.BlockingCollection"
#define HTTP_POOL  "System.Net.Http.HttpConnectionPool"
#define KESTREL	   "Microsoft.AspNetCore.Server.Kestrel.Core.Internal."
#define SOCKETS	   "System.Net.Sockets."

/* A method of @class, whose object is the lock. */
#define ON(class, method, kind) class "." method, RULE_WAITS, kind, NULL, class
#define ON_SHARED(mode)                                                           \
	ON(THREADING "ReaderWriterLockSlim", "TryEnter" mode "Core", LOCK_MUTEX), \
		.call = "Enter" mode
#define ON_TASK(method, spelled) method, RULE_WAITS, LOCK_RESULT, TASK, TASK, .call = spelled
#define ON_SQL_POOL(prefix, method)                                                  \
	prefix method, RULE_WAITS, LOCK_CONNECTIONS, "DbConnectionPool", prefix "*", \
		.capacity = "_connectionPoolGroupOptions _maxPoolSize"

static const struct wait_rule rules[] = {
	{ ON(THREADING "Lock", "TryEnterSlow", LOCK_MUTEX), .call = "Lock.Enter" },
	{ ON(THREADING "Lock", "TryAcquire*", LOCK_MUTEX), .call = "Lock.Enter" }, /* NativeAOT 8 */
	{ ON_SHARED("ReadLock") },
	{ ON_SHARED("WriteLock") },
	{ ON_SHARED("UpgradeableReadLock") },
	{ ON(THREADING "SemaphoreSlim", "WaitUntilCountOrTimeout", LOCK_GATE),
	  .call = "SemaphoreSlim.Wait", .capacity = "m_maxCount" },

	{ THREADING "Monitor.Wait", RULE_WAITS, LOCK_SIGNAL, NULL, THREADING "Condition",
	  RULE_MONITOR | RULE_MAY_IDLE },
	{ THREADING "Condition.Wait", RULE_WAITS, LOCK_SIGNAL, NULL, THREADING "Condition",
	  RULE_MONITOR | RULE_MAY_IDLE, "Monitor.Wait" },
	{ THREADING "WaitHandle.Wait*", RULE_WAITS, LOCK_SIGNAL, THREADING "WaitHandle",
	  "Microsoft.Win32.SafeHandles.SafeWaitHandle", RULE_MAY_IDLE },
	{ ON(THREADING "ManualResetEventSlim", "Wait", LOCK_SIGNAL) },
	{ ON(THREADING "CountdownEvent", "Wait", LOCK_SIGNAL) },
	{ ON(THREADING "Barrier", "SignalAndWait", LOCK_SIGNAL) },

	{ THREADING "Thread.Join*", RULE_WAITS, LOCK_RESULT, NULL, THREADING "Thread",
	  .call = "Thread.Join" },
	{ "System.GC.WaitForPendingFinalizers", RULE_WAITS, LOCK_RESULT, FINALIZERS },
	{ ON_TASK(TASK ".SpinThenBlockingWait", "Task.Wait") },
	{ ON_TASK(TASK ".GetResultCore", "Task.Result") },
	{ ON_TASK(COMPILER "TaskAwaiter.HandleNonSuccess*", "GetAwaiter().GetResult") },
	{ ON_TASK(THREADING "Tasks.Parallel.*", NULL) },
	{ TASK ".WaitAll*", RULE_WAITS, LOCK_RESULT, TASK, TASK "+SetOnCountdownMres",
	  .call = "Task.WaitAll" },
	{ ON_TASK(TASK ".WaitAny*", "Task.WaitAny") },

	{ ON(COLLECTION, "TryAddWithNoTimeValidation", LOCK_ROOM), .call = "BlockingCollection.Add",
	  .capacity = "_boundedCapacity" },
	{ COLLECTION ".TryTake*", RULE_TAKES, LOCK_SIGNAL, NULL, COLLECTION,
	  .call = "BlockingCollection.Take" },

	{ THREADING "Tasks.TaskCompletionSourceWithCancellation.WaitWithCancellation*", RULE_WAITS,
	  LOCK_CONNECTIONS, HTTP_POOL, HTTP_POOL, .call = "HttpClient",
	  .capacity = "_maxHttp11Connections", .size = "_associatedHttp11ConnectionCount",
	  .member = "System.Net.Http.HttpConnection", .lender = "_pool" },
	{ ON_SQL_POOL("Microsoft.Data.ProviderBase.DbConnectionPool", ".TryGetConnection") },
	{ ON_SQL_POOL("System.Data.ProviderBase.DbConnectionPool", ".TryGetConnection") },
	{ ON_SQL_POOL("Microsoft.Data.SqlClient.ConnectionPool.WaitHandleDbConnectionPool",
		      ".TryGetConnection") },

	{ THREADING "Thread.Sleep*", RULE_SLEEPS, .call = "Thread.Sleep" },
	{ SOCKETS "Socket.Accept", RULE_IDLE },
	{ SOCKETS "SocketAsyncEngine.EventLoop", RULE_IDLE },
	{ SOCKETS "Socket.*", RULE_IO },
	{ "System.Net.Dns.*", RULE_IO },
	{ "System.Diagnostics.Process.WaitForExit*", RULE_IO },
	{ "System.Console.Read*", RULE_IDLE },
	{ THREADING "LowLevelLifoSemaphore.*", RULE_IDLE },
	{ THREADING "PortableThreadPool+GateThread.GateThreadStart", RULE_IDLE, .period_ms = 500 },
	{ THREADING "PortableThreadPool+WaitThread.*", RULE_IDLE },
	{ THREADING "TimerQueue.TimerThread", RULE_IDLE },
	{ KESTREL "Infrastructure.Heartbeat.TimerLoop", RULE_IDLE, .period_ms = 1000 },
	{ "Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.TryDequeue", RULE_IDLE },
	{ "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.*", RULE_IDLE },

	{ KESTREL "Http.HttpProtocol.ProcessRequests", RULE_SERVES },
	{ "Microsoft.AspNetCore.Routing.EndpointMiddleware.*", RULE_SERVES },
	{ "Microsoft.AspNetCore.Mvc.Infrastructure.*", RULE_SERVES },
	{ TASK ".ExecuteWithThreadLocal", RULE_RUNS, .object = TASK },
	{ COMPILER "AsyncTaskMethodBuilder+AsyncStateMachineBox.MoveNext", RULE_RUNS,
	  .object = TASK },
	{ COMPILER "AsyncHelpers+RuntimeAsyncTask.DispatchContinuations", RULE_RUNS,
	  .object = TASK },
	{ THREADING "PortableThreadPool+WorkerThread.WorkerThreadStart", RULE_POOL },
};

/* Where the first name that the compiler made up begins, outside generic arguments; or NULL. */
static const char *find_generated(const char *name)
{
	for (int depth = 0; *name; name++) {
		if (!depth && (*name == '+' || *name == '.') && name[1] == '<')
			return name;
		depth += (*name == '<') - (*name == '>');
	}
	return NULL;
}

/*
 * The compiler calls a lambda in A.Run "A+<>c.<Run>b__0", a local function "A.<Run>g__Check|1_0",
 * and the body of an async method "A+<Run>d__2.MoveNext". list_tasks() appends " (await 1)".
 */
static void add_method(struct strbuf *out, const char *function, bool *in_lambda)
{
	const char *end = strstr(function, " (await ") ?: function + strlen(function);
	const char *class_end = find_generated(function), *name;

	if (ends_with(function, ".<Main>"))
		return;
	if (!class_end || class_end > end) {
		strbuf_add(out, function, end - function);
		return;
	}
	/* The first name in angle brackets that is not empty, as "<>" is. */
	for (name = class_end + 1; name; name = strchr(name, '<')) {
		name += strspn(name, "<");
		if (*name != '>' && name[strcspn(name, "<>")] == '>' &&
		    strchr("bdg$", name[strcspn(name, ">") + 1]))
			break;
	}
	*in_lambda = strstr(function, ">b__");
	strbuf_add(out, function, (name ? class_end : end) - function);
	if (name)
		strbuf_printf(out, ".%.*s", (int)strcspn(name, ">"), name);
}

static bool is_closure(const char *type)
{
	return find_generated(type);
}

static const char *tell_end(struct waits *waits, const struct object *object)
{
	static const char fault[] =
		"m_contingentProperties m_exceptionsHolder m_faultExceptions _items";
	struct heap *heap = waits->heap;
	struct object list, first;
	s64 state;

	if (type_is(heap, object->type, THREADING "Thread"))
		return !actor_at(waits, object->address) &&
				       !object_get_object(heap, object, "_startHelper", &first)
			       ? "has ended"
			       : NULL;
	if (!type_is(heap, object->type, TASK) ||
	    !object_get_number(heap, object, "m_stateFlags", &state))
		return NULL;
	if ((state & TASK_FAULTED) && follow_object(heap, object, fault, &list) &&
	    object_get_element(heap, &list, 0, &first) &&
	    follow_object(heap, &first, "_exception", &first))
		return arena_printf(&waits->arena, "has failed with %s",
				    type_name(heap, first.type));
	return state & TASK_COMPLETED ? "has ended" : NULL;
}

static const char *const links[] = { "m_continuationObject",
				     "_target",
				     "_continuation",
				     "_items",
				     "m_task",
				     "Next",
				     "RuntimeAsyncTask",
				     "StateMachine",
				     NULL };
static const char *const races[] = { TASK "+TwoTaskWhenAnyPromise",
				     THREADING "Tasks.TaskFactory+CompleteOnInvokePromise", NULL };
static const char *const waiters[] = { TASK,
				       THREADING "Thread",
				       COMPILER "Continuation",
				       "System.Delegate",
				       THREADING "Tasks.TaskScheduler",
				       THREADING "ExecutionContext",
				       NULL };
static const char *const takers[] = {
	"Wait", "Enter", "TryEnter", "Lock", "Acquire", "Rent", NULL
};
static const char *const givers[] = { "Release", "Set", "TrySet", "Signal", "Pulse", NULL };

#define LIBRARY(name)                                                                          \
	{                                                                                      \
		.runtime = name, .rules = rules, .nr_rules = ARRAY_SIZE(rules),                \
		.task_noun = "async call", .links = links, .races = races, .waiters = waiters, \
		.takers = takers, .givers = givers, .add_method = add_method,                  \
		.is_closure = is_closure, .tell_end = tell_end                                 \
	}

static const struct wait_library coreclr_waits = LIBRARY("coreclr");
REGISTER_WAIT_LIBRARY(coreclr_waits);
static const struct wait_library aot_waits = LIBRARY(NATIVEAOT);
REGISTER_WAIT_LIBRARY(aot_waits);
