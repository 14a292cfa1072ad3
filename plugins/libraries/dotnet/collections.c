/* .NET's collections, channels and pools. */
#include "plugins/libraries/wording.h"

#define GENERIC	   "System.Collections.Generic."
#define CONCURRENT "System.Collections.Concurrent."
#define CHANNELS   "System.Threading.Channels."

static const struct library_type dotnet_collections[] = {
	{ GENERIC "List", TRAIT_PLAIN },
	{ GENERIC "Dictionary", TRAIT_PLAIN },
	{ GENERIC "HashSet", TRAIT_PLAIN },
	{ GENERIC "Stack", TRAIT_PLAIN },
	{ GENERIC "LinkedList", TRAIT_PLAIN },
	{ GENERIC "SortedList", TRAIT_PLAIN },
	{ GENERIC "SortedSet", TRAIT_PLAIN },
	{ GENERIC "SortedDictionary", TRAIT_PLAIN },
	{ GENERIC "OrderedDictionary", TRAIT_PLAIN, "dictionary" },
	{ GENERIC "PriorityQueue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ GENERIC "Queue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ "System.Collections.ArrayList", TRAIT_PLAIN },
	{ "System.Collections.Hashtable", TRAIT_PLAIN },
	{ "System.Collections.Queue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ "System.Collections.ObjectModel.Collection", TRAIT_PLAIN },
	{ "System.Collections.Immutable.*", TRAIT_PART },
	{ CONCURRENT "ConcurrentDictionary", TRAIT_PLAIN },
	{ CONCURRENT "ConcurrentBag", TRAIT_PLAIN },
	{ CONCURRENT "ConcurrentStack", TRAIT_PLAIN },
	{ CONCURRENT "ConcurrentQueue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ "System.Collections.Frozen.*", TRAIT_FROZEN | TRAIT_PART },

	{ GENERIC "*", TRAIT_PART },
	{ CONCURRENT "*", TRAIT_PART },
	{ "System.Lazy", TRAIT_PART },
	{ "System.Tuple", TRAIT_PART },
	{ "System.ValueTuple", TRAIT_PART },
	{ "System.Runtime.CompilerServices.StrongBox", TRAIT_PART },
	{ "System.Runtime.CompilerServices.ConditionalWeakTable*", TRAIT_PART },
	{ "System.Threading.Tasks.TaskCompletionSource", .fix = COMPLETE_EACH },

	{ CONCURRENT "BlockingCollection", TRAIT_QUEUE | TRAIT_BUFFERS, .limit = "_boundedCapacity",
	  .fix = BOUND_QUEUE },
	{ CHANNELS "BoundedChannel", TRAIT_QUEUE | TRAIT_BUFFERS, .limit = "_bufferedCapacity",
	  .fix = LOWER_QUEUE },
	{ CHANNELS "UnboundedChannel", TRAIT_QUEUE | TRAIT_BUFFERS, .fix = BOUND_QUEUE },
	{ CHANNELS "SingleConsumerUnboundedChannel", TRAIT_QUEUE | TRAIT_BUFFERS,
	  .fix = BOUND_QUEUE },
	{ CHANNELS "*", TRAIT_PART },

	{ "Microsoft.Extensions.ObjectPool.DefaultObjectPool", TRAIT_POOL },
};
REGISTER_LIBRARY(dotnet_collections);
