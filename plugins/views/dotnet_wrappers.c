/* .NET's types that keep their entries in another collection. */
#include "inspector/heap/view.h"

#define WRAPPER_VIEW(name, type_name, noun_text, field) \
	static const struct view_ops name = {           \
		.type = "System." type_name,            \
		.noun = noun_text,                      \
		.parts = field,                         \
		.count_entries = count_wrapped,         \
		.walk = walk_wrapped,                   \
	};                                              \
	REGISTER_VIEW(name)

WRAPPER_VIEW(sorted_dictionary_view, "Collections.Generic.SortedDictionary", "dictionary", "_set");
WRAPPER_VIEW(collection_view, "Collections.ObjectModel.Collection", "collection", "items");
WRAPPER_VIEW(blocking_view, "Collections.Concurrent.BlockingCollection", "queue", "_collection");
WRAPPER_VIEW(bounded_channel_view, "Threading.Channels.BoundedChannel", "channel", "_items");
WRAPPER_VIEW(unbounded_channel_view, "Threading.Channels.UnboundedChannel", "channel", "_items");
WRAPPER_VIEW(single_consumer_channel_view, "Threading.Channels.SingleConsumerUnboundedChannel",
	     "channel", "_items");

/* It has one dictionary up to version 8.0.0 of the package, and two in later ones. */
static const struct view_ops memory_cache_view = {
	.type = "Microsoft.Extensions.Caching.Memory.MemoryCache",
	.noun = "cache",
	.parts = "_coherentState _entries _stringEntries _nonStringEntries",
};
REGISTER_VIEW(memory_cache_view);

static const struct view_ops cache_entry_view = {
	.type = "Microsoft.Extensions.Caching.Memory.CacheEntry",
	.entry_value = "_value",
};
REGISTER_VIEW(cache_entry_view);
