/* The JDK's collections and queues. */
#include "inspector/diagnosis/library.h"

#define UTIL	   "java.util."
#define CONCURRENT UTIL "concurrent."

#define BOUND_QUEUE "Give it a limit, so that producers wait; or make its consumer faster."

static const struct library_type java_collections[] = {
	{ UTIL "ArrayList", TRAIT_PLAIN },
	{ UTIL "Vector", TRAIT_PLAIN },
	{ UTIL "LinkedList", TRAIT_PLAIN },
	{ UTIL "ArrayDeque", TRAIT_PLAIN },
	{ UTIL "PriorityQueue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ UTIL "HashMap", TRAIT_PLAIN },
	{ UTIL "Hashtable", TRAIT_PLAIN },
	{ UTIL "TreeMap", TRAIT_PLAIN },
	{ UTIL "EnumMap", TRAIT_PLAIN, "map" },
	{ UTIL "IdentityHashMap", TRAIT_PLAIN | TRAIT_BY_IDENTITY },
	{ UTIL "HashSet", TRAIT_PLAIN },
	{ UTIL "TreeSet", TRAIT_PLAIN },
	{ UTIL "Collections$Synchronized*", TRAIT_PLAIN | TRAIT_PART },
	{ UTIL "Collections$SetFromMap", TRAIT_PLAIN | TRAIT_PART },
	{ UTIL "Collections$*", TRAIT_PART },
	{ UTIL "ImmutableCollections$*", TRAIT_FROZEN | TRAIT_PART },
	{ UTIL "WeakHashMap", TRAIT_BY_IDENTITY,
	  .fix = "Look for what holds the keys: an entry stays for as long as its key does." },
	{ UTIL "WeakHashMap$Entry", .weak_key = "referent" },
	{ CONCURRENT "ConcurrentHashMap", TRAIT_PLAIN },
	{ CONCURRENT "ConcurrentHashMap$KeySetView", TRAIT_PLAIN, "set" },
	{ CONCURRENT "ConcurrentSkipListMap", TRAIT_PLAIN },
	{ CONCURRENT "ConcurrentSkipListSet", TRAIT_PLAIN | TRAIT_PART, "set" },
	{ CONCURRENT "CopyOnWriteArrayList", TRAIT_PLAIN },
	{ CONCURRENT "CopyOnWriteArraySet", TRAIT_PLAIN | TRAIT_PART, "set" },
	{ CONCURRENT "ConcurrentLinkedQueue", TRAIT_PLAIN | TRAIT_QUEUE },
	{ CONCURRENT "ConcurrentLinkedDeque", TRAIT_PLAIN | TRAIT_QUEUE },
	{ CONCURRENT "PriorityBlockingQueue", TRAIT_PLAIN | TRAIT_QUEUE | TRAIT_BUFFERS,
	  .fix = BOUND_QUEUE },
	{ CONCURRENT "LinkedTransferQueue", TRAIT_PLAIN | TRAIT_QUEUE | TRAIT_BUFFERS, "queue",
	  .fix = BOUND_QUEUE },
	{ CONCURRENT "LinkedBlockingQueue", TRAIT_PLAIN | TRAIT_QUEUE | TRAIT_BUFFERS,
	  .limit = "capacity", .fix = BOUND_QUEUE },
	{ CONCURRENT "LinkedBlockingDeque", TRAIT_PLAIN | TRAIT_QUEUE | TRAIT_BUFFERS,
	  .limit = "capacity", .fix = BOUND_QUEUE },
	{ CONCURRENT "ArrayBlockingQueue", TRAIT_QUEUE | TRAIT_BUFFERS, .limit = "items",
	  .level = "count", .fix = "Lower its limit, or make its consumer faster." },

	{ "*$Node", TRAIT_PART },
	{ "*$TreeNode", TRAIT_PART },
	{ "*$Entry", TRAIT_PART },
	{ CONCURRENT "ConcurrentHashMap$*", TRAIT_PART },
	{ CONCURRENT "ConcurrentSkipListMap$*", TRAIT_PART },
	{ CONCURRENT "atomic.AtomicReference*", TRAIT_PART },
	{ UTIL "AbstractMap$*", TRAIT_PART },
	{ UTIL "Optional", TRAIT_PART },
};
REGISTER_LIBRARY(java_collections);
