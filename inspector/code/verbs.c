#include "inspector/code/verbs.h"

#include <ctype.h>
#include <strings.h>

/*
 * Both are lists of words, each of which may begin or end in '*'; "pop*" takes "popFirst" but not
 * "populate". Letter case does not count, nor a
 * method's "Try" in front and "Async" behind. A class goes by its full name; NULL is any.
 */
struct verb {
	const char *classes, *names;
	u32 effect;
};

#define PLAIN                                                                                         \
	"System.Collections.* System.Array System.MemoryExtensions java.util.* kotlin.collections.* " \
	"com.google.common.collect.* java.lang.Iterable"
#define QUERIES "System.Linq.* java.util.stream.*"
#define HOLDERS                                                                                 \
	"System.Lazy System.Nullable System.WeakReference System.Threading.ThreadLocal "        \
	"System.Threading.AsyncLocal java.lang.ThreadLocal java.lang.ref.* java.util.Optional " \
	"java.util.concurrent.atomic.AtomicReference"
#define ATOMICS \
	"System.Threading.Interlocked System.Threading.Volatile System.Threading.LazyInitializer"

/* The first that matches counts. */
static const struct verb verbs[] = {
	{ HOLDERS, "get get_Value get_Target orElse*", VERB_VIEWS },
	{ HOLDERS, "set set_Value getAndSet compareAndSet", VERB_REMOVES },
	{ ATOMICS, "Read EnsureInitialized", VERB_VIEWS },
	{ ATOMICS, "Exchange CompareExchange Write", VERB_REMOVES },
	{ "System.Threading.Monitor System.GC", "*", 0 },
	{ "System.Threading.SemaphoreSlim", "Wait", VERB_UNKNOWN | VERB_UNSURE },
	{ "System.Delegate", "Combine", VERB_ADDS },
	{ "*.CollectionsMarshal", "SetCount GetValueRefOrAddDefault", VERB_ADDS | VERB_GETS },
	{ "*.CollectionsMarshal", "AsSpan GetValueRefOrNullRef", VERB_GETS },
	{ "System.Array", "Resize", VERB_ADDS | VERB_KEEPS },
	{ "java.util.Arrays", "copyOf", VERB_KEEPS },
	{ QUERIES, "Append Concat Prepend", VERB_KEEPS | VERB_GETS },
	{ QUERIES, "To* collect", 0 },
	{ QUERIES, "*", VERB_GETS },
	{ "*.ConditionalWeakTable", "GetValue", VERB_ADDS | VERB_GETS },
	{ "*List", "set set_Item", VERB_UNSURE },
	{ "*LoadingCache", "get getUnchecked getAll", VERB_ADDS | VERB_GETS },
	{ "*.cache.Cache", "get getAll", VERB_ADDS | VERB_GETS },
	{ "*MeterRegistry", "counter timer gauge summary", VERB_ADDS },
	{ "java.util.Collections", "synchronized* checked* newSetFromMap", VERB_VIEWS },
	{ PLAIN, "unmodifiable* AsReadOnly", VERB_VIEWS | VERB_GETS },
	{ PLAIN,
	  "get get_* getOrDefault GetValue GetValueOrDefault getKey getFirst getLast peek* element "
	  "first* last* floor* ceiling* higher* lower* find* next previous nextElement elements "
	  "keys stream parallelStream spliterator",
	  VERB_GETS },
	{ PLAIN,
	  "indexOf binarySearch exists TrueForAll CopyTo copyOf clone To* sort reverse min max "
	  "EnsureCapacity TrimExcess trimToSize hasNext hasPrevious hasMoreElements MoveNext "
	  "remainingCapacity mappingCount Overlaps SetEquals Is* GetRange Deconstruct",
	  0 },
	{ NULL,
	  "get_Writer get_Reader asMap synchronous keySet navigableKeySet values entrySet iterator "
	  "listIterator descending* subList subMap headMap tailMap subSet headSet tailSet reversed "
	  "requireNonNull checkNotNull AsObservable",
	  VERB_VIEWS },
	{ NULL, "GetEnumerator GetValue getIfPresent get_Current get_Keys get_Values", VERB_GETS },
	{ NULL,
	  "size length isEmpty get_Count get_Length get_IsEmpty estimatedSize contains* forEach "
	  "toString equals hashCode GetHashCode getClass GetType op_Equality op_Inequality Invoke "
	  "GetInvocationList WaitToRead WaitToWrite wait notify notifyAll " CONSTRUCTOR_NAME,
	  0 },
	{ NULL, "compute", VERB_ADDS | VERB_UNSURE | VERB_GETS },
	{ NULL, "subscribe* register* OnChange schedule*", VERB_ADDS | VERB_TOKEN },
	{ NULL, "computeIfAbsent merge GetOrAdd* GetOrCreate* AddOrUpdate", VERB_ADDS | VERB_GETS },
	{ NULL,
	  "add* put* offer* push* enqueue* insert* append* set set_Item SetItem setAttribute "
	  "CreateEntry UnionWith write post send submit execute attach* labels labelValues "
	  "WithLabels",
	  VERB_ADDS },
	{ NULL,
	  "remove* clear* poll* pop* dequeue* take* drain* delete* evict* invalidate* retain* "
	  "unregister* deregister* unsubscribe* detach* purge* compact ExceptWith IntersectWith "
	  "SymmetricExceptWith read ReadAll receive* GetConsumingEnumerable",
	  VERB_REMOVES },
	{ NULL, "*", VERB_UNKNOWN | VERB_UNSURE | VERB_GETS },
};

static const struct verb argument_readers[] = {
	{ QUERIES " System.String java.lang.String java.lang.StringBuilder java.util.Objects "
		  "System.Console java.io.PrintStream System.Threading.Monitor *Logger "
		  "*.DefaultInterpolatedStringHandler *.JsonSerializer System.Delegate",
	  "*" },
	{ PLAIN, CONSTRUCTOR_NAME " addAll putAll AddRange InsertRange removeAll retainAll "
				  "containsAll copyOf *With Overlaps SetEquals" },
	{ NULL, "equals ReferenceEquals ThrowIfNull checkNotNull* writeValue* WhenAll WhenAny" },
};

static bool word_matches(const char *word, size_t length, const char *text, size_t size)
{
	if (word[length - 1] == '*')
		return size >= length - 1 && !strncasecmp(word, text, length - 1) &&
		       !(length > 1 && isalpha((u8)word[length - 2]) &&
			 islower((u8)text[length - 1]));
	if (*word == '*')
		return size >= length - 1 &&
		       !strncasecmp(word + 1, text + size - (length - 1), length - 1);
	return size == length && !strncasecmp(word, text, length);
}

static bool is_among(const char *words, const char *text, size_t size)
{
	while (*words) {
		size_t length = strcspn(words, " ");

		if (word_matches(words, length, text, size))
			return true;
		words += length + !!words[length];
	}
	return false;
}

static bool verb_matches(const struct listing *listing, const struct verb *verb, u32 member)
{
	const char *class = member_class(listing, member)->name;
	const char *name = listing->members.items[member].name;

	if (!strncasecmp(name, "try", strlen("try")) && isupper((u8)name[strlen("try")]))
		name += strlen("try");
	return (!verb->classes || is_among(verb->classes, class, strlen(class))) &&
	       is_among(verb->names, name,
			strlen(name) - (ends_with(name, "Async") ? strlen("Async") : 0));
}

u32 member_verb(struct listing *listing, u32 member)
{
	const struct verb **known = &listing->members.items[member].verb;

	for (const struct verb *verb = verbs; !*known; verb++)
		if (verb_matches(listing, verb, member))
			*known = verb;
	return (*known)->effect;
}

bool member_reads_arguments(const struct listing *listing, u32 member)
{
	for (size_t i = 0; i < ARRAY_SIZE(argument_readers); i++)
		if (verb_matches(listing, &argument_readers[i], member))
			return true;
	return false;
}

bool member_is_of_collection(const struct listing *listing, u32 member)
{
	static const struct verb collections = {
		"*List *Map *Multimap *HashSet *SortedSet *.Set *.ISet *TreeSet *DbSet *Dictionary "
		"*Queue *Deque *Stack *Bag *Collection *Cache *Table *Iterator "
		"System.Threading.Channels.* System.Collections.Generic.CollectionExtensions",
		"*",
	};

	return verb_matches(listing, &collections, member);
}

u32 class_eviction_hook(const struct listing *listing, u32 class)
{
	u32 hook = listing_find_member(listing, class, "removeEldestEntry", 1);

	return listing->members.items[hook].body ? hook : 0;
}
