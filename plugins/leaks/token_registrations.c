/* Callbacks and linked sources that were registered on a long-lived token, and never disposed. */
#include "inspector/diagnosis/evidence.h"
#include "inspector/graph/graph.h"
#include "plugins/leaks/dotnet.h"

#define SOURCE "System.Threading.CancellationTokenSource"

/* The shortest path to a source may be from one of its own registrations, which names no variable. */
static const char *source_name(struct suspect *suspect, int nodes)
{
	struct heap *heap = suspect->heap;
	const struct graph *graph = heap->analysis.graph;
	struct object object;
	u32 node = NO_NODE;

	if (hop_is(suspect, nodes - 2, SOURCE))
		return hop_owner(suspect, nodes - 2);
	if (hop_object(suspect, nodes, &object) &&
	    object_get_object(heap, &object, "Registrations", &object) &&
	    object_get_object(heap, &object, "Source", &object))
		node = graph_find(graph, object.pos);
	if (node == NO_NODE || !strcmp(node_edge(heap, node).name, "Source"))
		return "a long-lived source";
	return node_field_name(heap, node);
}

static bool match_free_list(struct suspect *suspect, int nodes)
{
	suspect_blame(suspect, nodes, nodes);
	suspect->harmless = true;
	suspect->what =
		suspect_text(suspect, "the token source %s keeps %s spare nodes for reuse",
			     hop_owner(suspect, nodes - 2), format_count(suspect->count).text);
	suspect->fix = "None is needed: the registrations were disposed.";
	return true;
}

/* A callback that takes no state is itself the state of one of the library's. */
static const char *callback(struct suspect *suspect, int nodes)
{
	if (hop_is(suspect, nodes + 1, "System.Action"))
		return hop_callback(suspect, nodes + 1, NULL);
	return hop_callback(suspect, nodes, "Callback");
}

static bool match_token_registrations(struct suspect *suspect)
{
	int nodes = suspect->pile;
	const char *owner, *count;

	if (!hop_is(suspect, nodes, DOTNET_REGISTRATION) || !hop_is_many(suspect, nodes))
		return false;
	if (hop_holds_by(suspect, nodes - 1, "FreeNodeList"))
		return match_free_list(suspect, nodes);

	/* If the path enters the list at one of its nodes, the rest follow the list's head. */
	if (hop_is(suspect, nodes + 1, SOURCE "+Registrations") && hop_is_many(suspect, nodes + 2))
		nodes += 2;
	owner = source_name(suspect, nodes);
	count = hop_count(suspect, hop_alike(suspect, nodes));
	if (hop_is(suspect, nodes + 1, SOURCE)) {
		suspect_blame(suspect, nodes, nodes + 1);
		suspect->what = suspect_text(suspect, "%s token sources are still linked to %s",
					     hop_count(suspect, nodes + 1), owner);
		if (hop_of_program(suspect, nodes, NO_HOP) != NO_HOP) {
			int held = hop_of_program(suspect, nodes, NO_HOP);

			suspect->what = suspect_text(
				suspect, "%s, and hold %s %s", suspect->what,
				hop_count(suspect, held),
				type_name(suspect->heap, suspect_hop(suspect, held)->type));
		}
		suspect_add_callers(suspect, (struct adder[MAX_ADDERS]){
						     { SOURCE, "CreateLinkedTokenSource" } });
		suspect->fix =
			"Dispose what CancellationTokenSource.CreateLinkedTokenSource() returns.";
		return true;
	}
	suspect_blame(suspect, nodes, hop_of_program(suspect, nodes, nodes));
	suspect->what = suspect_text(suspect, "the token of %s has %s registrations%s%s", owner,
				     count, callback(suspect, nodes), suspect_held(suspect, nodes));
	return true;
}

static const struct leak_ops token_registrations_leak = {
	.name = "token-registrations",
	.rank = RANK_MECHANISM,
	.fix = "Dispose the registration that CancellationToken.Register() returns.",
	.match = match_token_registrations,
};
REGISTER_LEAK(token_registrations_leak);
