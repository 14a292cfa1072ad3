/* Where Java's libraries keep the entries of their caches, queues and registries. */
#include "inspector/heap/containers.h"

#define GUAVA	 "com.google.common."
#define CAFFEINE "com.github.benmanes.caffeine.cache."
#define EHCACHE	 "net.sf.ehcache."
#define RX	 "io.reactivex.rxjava3."

static const struct container java_containers[] = {
	CONTAINER("java.util.EnumMap", "map", { "vals.[]", "@keyUniverse", .sparse = true }),
	CONTAINER("java.util.concurrent.LinkedTransferQueue", "queue",
		  { "head.*next", NULL, "item", true }),
	CONTAINER("java.io.ObjectOutputStream$HandleTable", "stream", { "objs.[size]" }),
	CONTAINER("java.io.ObjectInputStream$HandleTable", "stream", { "entries.[size]" }),
	CONTAINER("com.sun.jmx.mbeanserver.Repository", "MBean server",
		  { "domainTb.{}.{}", NULL, "object" }),

	CONTAINER(
		GUAVA "cache.LocalCache", "cache",
		{ "segments.[].table.array.[].*next", "key|referent", "valueReference.referent" }),
	CONTAINER(GUAVA "cache.LocalCache$LocalManualCache", "cache", { "localCache.{}" }),
	CONTAINER(GUAVA "collect.AbstractMapBasedMultimap", "multimap", { "map.{}" }),
	CONTAINER(GUAVA "collect.ImmutableMultimap", "multimap", { "map.{}" }),
	CONTAINER(GUAVA "collect.StandardTable", "table", { "backingMap.{}" }),
	CONTAINER(GUAVA "collect.HashBiMap", "map",
		  { "firstInKeyInsertionOrder.*nextInKeyInsertionOrder", "key", "value" }),
	CONTAINER(GUAVA "collect.EvictingQueue", "queue", { "delegate.{}" }),
	CONTAINER(GUAVA "collect.RegularImmutableList", "list", { "array.[]", .sparse = true }),
	CONTAINER(GUAVA "collect.RegularImmutableSet", "set", { "elements.[]", .sparse = true }),
	CONTAINER(GUAVA "collect.RegularImmutableMap", "map", { "entries.[]", "key", "value" }),
	CONTAINER(GUAVA "eventbus.SubscriberRegistry", "event bus", { "subscribers.{}.{}" }),

	CONTAINER(CAFFEINE "BoundedLocalCache", "cache", { "data.{}", NULL, "value" }),
	CONTAINER(CAFFEINE "UnboundedLocalCache", "cache", { "data.{}" }),
	CONTAINER(CAFFEINE "BoundedLocalCache$BoundedLocalManualCache", "cache", { "cache.{}" }),
	CONTAINER(CAFFEINE "UnboundedLocalCache$UnboundedLocalManualCache", "cache",
		  { "cache.{}" }),

	CONTAINER(EHCACHE "store.MemoryStore", "cache",
		  { "map.segments.[].table.[].*next", "key", "value.value" }),
	CONTAINER(EHCACHE "store.FrontEndCacheTier", "cache", { "authority.{}" }),
	CONTAINER(EHCACHE "Cache", "cache", { "compoundStore.{}" }),
	CONTAINER("org.springframework.cache.concurrent.ConcurrentMapCache", "cache",
		  { "store.{}" }),
	CONTAINER("com.codahale.metrics.MetricRegistry", "registry", { "metrics.{}" }),
	CONTAINER("com.zaxxer.hikari.util.FastList", "list", { "elementData.[size]" }),

	CONTAINER(RX "subjects.PublishSubject", "subject", { "subscribers.value.[]" }),
	CONTAINER(RX "subjects.BehaviorSubject", "subject", { "subscribers|observers.value.[]" }),
	CONTAINER(RX "processors.PublishProcessor", "subject", { "subscribers.value.[]" }),
	CONTAINER(RX "subjects.ReplaySubject", "subject", { "buffer.{}" }),
	CONTAINER(RX "subjects.ReplaySubject$UnboundedReplayBuffer", "subject", { "buffer.{}" }),
};
REGISTER_CONTAINERS(java_containers);
