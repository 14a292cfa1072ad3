/* Objects that a Reference holds: ThreadLocal values, and the referents of soft references. */
#include "inspector/graph/graph.h"
#include "inspector/heap/heap.h"
#include "plugins/leaks/jvm.h"

/* Does the hop retain most of the pile through @field? It does not if the pile has other holders. */
static bool alone_holds_pile(const struct suspect *suspect, int hop, const char *field)
{
	return hop_holds_by(suspect, hop, field) &&
	       suspect_hop(suspect, hop)->retained >=
		       suspect_hop(suspect, suspect->pile)->reach / 2;
}

/* An entry's key is the ThreadLocal, which the programmer knows by the field that holds it. */
static const char *variable_name(struct suspect *suspect, int entries)
{
	struct heap *heap = suspect->heap;
	const struct graph *graph = heap->analysis.graph;
	struct object entry, key;
	u32 node;

	hop_object(suspect, entries, &entry);
	node = object_get_object(heap, &entry, "referent", &key) ? graph_find(graph, key.pos)
								 : NO_NODE;
	return node == NO_NODE ? NULL : node_field_name(heap, node);
}

static bool match_thread_local(struct suspect *suspect)
{
	int entries = hop_find(suspect, 0, "java.lang.ThreadLocal$ThreadLocalMap$Entry");
	const char *variable;
	u32 threads;

	if (!alone_holds_pile(suspect, entries, "value"))
		return false;
	variable = variable_name(suspect, entries);
	jvm_blame(suspect, entries, MAX(entries + 1, suspect->pile));
	threads = hop_roots(suspect, suspect->culprit).nr_roots;
	suspect->what = suspect_text(suspect, "%s%s holds %s on %s thread%s",
				     variable ? "the ThreadLocal " : "a ThreadLocal that is gone",
				     variable ?: "", suspect_culprits(suspect),
				     format_count(threads).text, threads == 1 ? "" : "s");
	return true;
}

static const struct leak_ops jvm_thread_locals_leak = {
	.name = "thread-locals",
	.rank = RANK_ROOT + 1,
	.fix = "Call remove() in a finally block when the work ends: pool threads are reused.",
	.match = match_thread_local,
};
REGISTER_LEAK(jvm_thread_locals_leak);

static bool match_soft_references(struct suspect *suspect)
{
	int soft = hop_find(suspect, 0, "java.lang.ref.SoftReference");

	if (!alone_holds_pile(suspect, soft, "referent"))
		return false;
	jvm_blame(suspect, soft, MAX(soft + 1, suspect->pile));
	suspect->harmless = true;
	suspect->what = suspect_text(suspect, "%s holds %s only through soft references",
				     hop_owner(suspect, soft), suspect_culprits(suspect));
	return true;
}

static const struct leak_ops soft_references_leak = {
	.name = "soft-references",
	.rank = RANK_CAUSE,
	.fix = "The JVM frees these before it runs out of memory. Bound the cache if GC pauses are too long.",
	.match = match_soft_references,
};
REGISTER_LEAK(soft_references_leak);
