/* Values that stay on long-lived threads after the work that needed them has ended. */
#include "inspector/diagnosis/leak.h"
#include "inspector/graph/graph.h"

/* .NET's ThreadLocal<T> has a slot for each thread, in a list behind an empty first one. */
#define LINKED_SLOT "System.Threading.ThreadLocal+LinkedSlot"

/*
 * The shortest path to a slot is from a thread static that all ThreadLocals of a type share. The
 * programmer knows the variable by the field that leads to the first slot.
 */
static int trace_variable(struct suspect *suspect, int slots)
{
	struct heap *heap = suspect->heap;
	struct object slot, previous;
	u32 node;

	hop_object(suspect, slots, &slot);
	for (u64 left = slot.type->count;
	     left && object_get_object(heap, &slot, "_previous", &previous); left--)
		slot = previous;
	node = graph_find(heap->analysis.graph, slot.pos);
	if (node == NO_NODE || node == suspect_hop(suspect, slots)->node)
		return slots;
	node = heap->analysis.graph->parent[node];
	if (!node_is_object(heap->analysis.graph, node) ||
	    !type_is(heap, node_type(heap->analysis.graph, node), "System.Threading.ThreadLocal"))
		return slots;

	slots = suspect_trace(suspect, node, slots) + 1;
	suspect->hops.items[slots - 1].field = "_linkedSlot";
	suspect->hops.items[slots - 1].edge = (struct edge){ EDGE_FIELD, .name = "_linkedSlot" };
	return slots;
}

static bool describe(struct suspect *suspect, const char *variable, u64 threads)
{
	suspect->what = suspect_text(suspect, "the thread-local %s holds %s on %s thread%s",
				     variable, suspect_culprits(suspect),
				     format_count(threads).text, threads == 1 ? "" : "s");
	suspect->fix = suspect_text(suspect, "Clear %s when the work ends: its thread stays alive.",
				    variable);
	return true;
}

/* What the values hold, if that is where the memory is; a collection stands for its entries. */
static int contents(const struct suspect *suspect, int values)
{
	int hop = MAX(values, suspect->pile), entries = hop_last_part(suspect, hop) + 1;

	return entries > hop + 1 && hop_carries(suspect, entries, hop) ? entries : hop;
}

static bool match_thread_locals(struct suspect *suspect)
{
	int slots = hop_find(suspect, 0, LINKED_SLOT);

	if (slots != NO_HOP && slots <= suspect->pile && hop_holds_by(suspect, slots, "_value")) {
		slots = trace_variable(suspect, slots);
		suspect_blame(suspect, slots, contents(suspect, slots + 1));
		return describe(suspect, hop_owner(suspect, slots - 1),
				suspect_hop(suspect, slots + 1)->count);
	}

	/* Another thread static may merely be on the shortest path to what everyone shares. */
	if (suspect->root->kind != ROOT_THREAD_STATIC ||
	    suspect->root->flags & (ROOT_INTERNAL | ROOT_PASSING) ||
	    suspect->root_retained < suspect_hop(suspect, suspect->pile)->reach / 2)
		return false;
	suspect_blame(suspect, NO_HOP, contents(suspect, 0));
	return describe(suspect, suspect->root->name,
			hop_roots(suspect, suspect->culprit).nr_roots);
}

static const struct leak_ops thread_locals_leak = {
	.name = "thread-locals",
	.rank = RANK_ROOT,
	.match = match_thread_locals,
};
REGISTER_LEAK(thread_locals_leak);
