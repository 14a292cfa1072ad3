"""The tables of plugins/libraries agree with the real libraries, and accuse no healthy use.

A class of corpus/libraries is a case. Each batch of cases is one process, since a suspect must have
a certain share of the heap.
"""

import json

import pytest

from support import heapscope, libraries

pytestmark = pytest.mark.slow

# For each case, words of its suspect: the owner, and the cause or the fix.
LEAKS = {
    "dotnet": {
        "MemoryCacheForEver": ("MemoryCacheForEver._cache", "never expire"),
        "PolicyPerAddress": ("PolicyPerAddress._policies", "few keys"),
        "LoggerPerOrder": ("LoggerPerOrder._loggers", "fixed names"),
        "BehaviorSubscribers": ("BehaviorSubscribers._subject", "Subscribe()"),
        "AsyncSubscribers": ("AsyncSubscribers._subject", "Subscribe()"),
        "ReplaySubscribers": ("ReplaySubscribers._subject", "Subscribe()"),
        "ReplayAll": ("ReplayAll._subject", "buffer size"),
        "ConfigurationListeners": ("ConfigurationListeners._configuration", "OnChange()"),
        "DiagnosticSubscribers": ("DiagnosticSubscribers._listener", "Subscribe()"),
        "PushedProperties": ("EnricherStack", "PushProperty()"),
        "TokenCallbacks": ("TokenCallbacks._stopping", "registration"),
        "WindsorTransients": ("WindsorTransients._container", "Release()"),
    },
    "java": {
        "CaffeineForEver": ("CaffeineForEver.cache", "maximumSize()"),
        "SpringCache": ("SpringCache.cache", "cache manager"),
        "EhcacheForEver": ("EhcacheForEver.cache", "eternal"),
        "LoggerPerOrder": ("loggerRegistry", "fixed names"),
        "PublishSubscribers": ("PublishSubscribers.subject", "subscribe()"),
        "BehaviorSubscribers": ("BehaviorSubscribers.subject", "subscribe()"),
        "ProcessorSubscribers": ("ProcessorSubscribers.processor", "subscribe()"),
        "ReplayAll": ("ReplayAll.subject", "buffer size"),
        "PropertyListeners": ("PropertyListeners.changes", "Remove each listener"),
        "Observers": ("Observers.model", "deleteObserver()"),
        "ContextListeners": ("applicationListeners", "removeApplicationListener()"),
        "RepeatingTasks": ("RepeatingTasks.executor", "ScheduledFuture"),
        "RepeatingTimerTasks": ("RepeatingTimerTasks$Poll", "They repeat"),
        "ShutdownHooks": ("ApplicationShutdownHooks.hooks", "removeShutdownHook()"),
        "WrittenObjects": ("WrittenObjects.stream", "reset()"),
        "ReadObjects": ("ReadObjects.stream", "reset()"),
        "PoolNeverReturned": ("PoolNeverReturned.pool", "returnObject()"),
        "JettyForEver": ("JettyForEver.sessions", "never time out"),
        "ListedEvents": ("ListedEvents.appender", "ListAppender"),
    },
}

# These look like the leaks above, but expire, are in use, or have a fixed set of keys.
HEALTHY = {
    "dotnet": ["MemoryCacheWithTokens", "LazyCacheExpiring", "ClassicCacheExpiring", "FixedSeries",
               "SubscribersInUse", "TokenAfterPeak", "TimersThatFireOnce", "AutofacSingletons",
               "JobsWithTriggers"],
    "java": ["CaffeineExpiring", "GuavaSoftValues", "GuavaWeakKeys", "EhcacheExpiring",
             "FixedTimers", "SubscribersInUse", "CompositeInUse", "TasksThatRunOnce", "PoolInUse",
             "JettyExpiring"],
}

FULL = "is at its limit of 1,800"

# For each case, words of a finding that is either undecided or no leak.
EXPLAINED = {
    "dotnet-caches": {
        "LruFull": ("LruFull._cache", "evicts"),
        "LfuFull": ("LfuFull._cache", FULL),
        "ClassicLruFull": ("ClassicLruFull._cache", FULL),
        "PoolAtRest": ("PoolAtRest._pool", "is a pool"),
        "ReplayFull": ("ReplayFull._subject", FULL),
        "MemoryTargetFull": ("NLogCase._log", FULL),
        "ClassicCacheForEver": ("MemoryCacheStore", "CacheItemPolicy"),
    },
    "dotnet-queues": {
        "BlockingFull": ("BlockingFull._queue", FULL),
        "ChannelFull": ("ChannelFull._queue", FULL),
        "BlockFull": ("BlockFull._block", FULL),
        "SpansFull": ("SpansFull._spans", FULL),
        "AsyncTargetFull": ("NLog", FULL),
        "TableRows": ("TableRows._table", "Clear its rows"),
        "Composite": ("Composite._all", "Remove()"),
    },
    "dotnet-backlogs": {
        "SingleReaderBacklog": ("SingleReaderBacklog._queue", "Give it a limit"),
        "BlockBacklog": ("BlockBacklog._block", "BoundedCapacity"),
        "SingleProducerBacklog": ("SingleProducerBacklog._block", "BoundedCapacity"),
        "BatchingBacklog": ("BatchingBacklog._log", "QueueLimit"),
        "AsyncTargetBacklog": ("NLog.LogEventInfo", "overflowAction"),
        "MeterPerRequest": ("Meter.s_allMeters", "Create one Meter"),
    },
    "java-caches": {
        "GuavaFull": ("GuavaFull.cache", FULL),
        "GuavaWeighedFull": ("GuavaWeighedFull.cache", "maximumWeight()"),
        "EvictingFull": ("EvictingFull.queue", FULL),
        "EhcacheFull": ("EhcacheFull.cache", FULL),
        "ReplayFull": ("ReplayFull.subject", FULL),
        "PoolAtRest": ("PoolAtRest.pool", "is a pool"),
    },
    "java-tables": {
        "GuavaFrozen": ("GuavaFrozen.map", "is frozen"),
        "Ring": ("Ring.ring", "is a pool"),
        "TomcatStack": ("TomcatStack.idle", "is a pool"),
    },
    "java-guava": {
        "GuavaMultimap": ("the multimap", "GuavaMultimap.items"),
        "GuavaTable": ("the table", "GuavaTable.items"),
        "GuavaBiMap": ("the map", "GuavaBiMap.items"),
    },
    "java-queues": {
        "ArrayQueueFull": ("ArrayQueueFull.queue", FULL),
        "DequeFull": ("DequeFull.queue", FULL),
        "TransferBacklog": ("TransferBacklog.queue", "no limit"),
        "NettyBacklog": ("NettyBacklog.channel", "isWritable()"),
        "ManagedBeans": ("Repository.domainTb", "unregisterMBean()"),
    },
}


def report_on(runtime, cases):
    return heapscope.json("report", libraries.dump(runtime, cases), "--min-suspect", "256K")


def accused(report):
    return [suspect for suspect in report["suspects"] if suspect["confidence"] != "undecided"]


def missing(cases, findings):
    texts = [json.dumps(finding) for finding in findings]
    return [case for case, words in cases.items()
            if not any(all(word in text for word in words) for text in texts)]


@pytest.mark.parametrize("runtime", LEAKS)
def test_leaks_have_owner_fix_and_line(runtime):
    leaks = accused(report_on(runtime, LEAKS[runtime]))
    assert not missing(LEAKS[runtime], leaks)
    assert len(leaks) == len(LEAKS[runtime])
    assert all(leak["sites"][0]["line"] for leak in leaks)


@pytest.mark.parametrize("runtime", HEALTHY)
def test_healthy_twins_raise_no_alarm(runtime):
    assert not accused(report_on(runtime, HEALTHY[runtime]))


@pytest.mark.parametrize("batch", EXPLAINED)
def test_limits_pools_and_backlogs_are_explained(batch):
    report = report_on(batch.partition("-")[0], EXPLAINED[batch])
    assert not accused(report)
    assert not missing(EXPLAINED[batch], report["suspects"] + report["not_leaks"])
