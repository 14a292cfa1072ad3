/* Where .NET's libraries keep the entries of their caches, queues and registries. */
#include "inspector/heap/containers.h"

#define IMMUTABLE "System.Collections.Immutable."
#define FROZEN	  "System.Collections.Frozen."
#define CLASSIC	  "System.Runtime.Caching."
#define BITFASTER "BitFaster.Caching."
#define RX	  "System.Reactive.Subjects."
#define DATAFLOW  "System.Threading.Tasks.Dataflow.Internal."

#define TREE "_root.*_left,_right"
/* A bucket of an immutable hash table has one entry, and a list of those with the same hash. */
#define FIRST  TREE "._value._firstValue"
#define OTHERS TREE "._value._additionalElements.*_left,_right._key"

static const struct container dotnet_containers[] = {
	CONTAINER("System.Collections.Generic.OrderedDictionary", "dictionary",
		  { "_entries.[_count]", "Key", "Value" }),
	CONTAINER(IMMUTABLE "ImmutableList", "list", { TREE "._key" }),
	CONTAINER(IMMUTABLE "ImmutableSortedSet", "set", { TREE "._key" }),
	CONTAINER(IMMUTABLE "ImmutableSortedDictionary", "dictionary", { TREE, "_key", "_value" }),
	CONTAINER(IMMUTABLE "ImmutableHashSet", "set", { FIRST }, { OTHERS }),
	CONTAINER(IMMUTABLE "ImmutableDictionary", "dictionary", { FIRST, "key", "value" },
		  { OTHERS, "key", "value" }),
	CONTAINER(FROZEN "FrozenDictionary", "dictionary", { "_values.[]", "@_keys" }),
	CONTAINER(FROZEN "FrozenSet", "set", { "_items.[]" }),
	CONTAINER("System.Data.DataTable", "table", { "_recordManager._rows.[]", .sparse = true }),

	CONTAINER("Microsoft.Extensions.Caching.Memory.MemoryCache", "cache",
		  { "_coherentState._stringEntries.{}", NULL, "_value" },
		  { "_coherentState._nonStringEntries|_entries.{}", NULL, "_value" },
		  { "_entries.{}", NULL, "_value" }),
	CONTAINER(CLASSIC "MemoryCacheStore", "cache", { "_entries.{}", "_key", "_value" }),
	CONTAINER(BITFASTER "Lru.ConcurrentLruCore", "cache",
		  { "dictionary.{}", NULL, "Value|data" }),
	CONTAINER(BITFASTER "Lru.ClassicLru", "cache", { "dictionary.{}", NULL, "item.Value" }),
	CONTAINER(BITFASTER "Lfu.ConcurrentLfu", "cache",
		  { "core.dictionary.{}", NULL, "Value|data" }),

	CONTAINER("Polly.Registry.PolicyRegistry", "registry", { "_registry|registry.{}" }),
	CONTAINER("Polly.Registry.ResiliencePipelineRegistry", "registry", { "_pipelines.{}" }),
	CONTAINER("Prometheus.Collector", "metric", { "_children|_labelledMetrics.{}" }),

	CONTAINER(RX "Subject", "subject", { "_observers.[]", NULL, "_observer" }),
	CONTAINER(RX "BehaviorSubject", "subject", { "_observers._data.[]" }),
	CONTAINER(RX "ReplaySubject", "subject", { "_implementation.{}" }),
	CONTAINER(RX "ReplaySubject+ReplayManyBase", "subject", { "_queue.{}" }),
	CONTAINER(DATAFLOW "SourceCore", "block", { "_messages.{}" }),
	CONTAINER(DATAFLOW "TargetCore", "block", { "_messages.{}" }),
	CONTAINER(DATAFLOW "SpscTargetCore", "block", { "_messages.{}" }),
};
REGISTER_CONTAINERS(dotnet_containers);
