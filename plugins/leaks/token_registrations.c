/* Callbacks and linked sources that were registered on a long-lived token, and never disposed. */
#include "plugins/leaks/dotnet.h"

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

	owner = hop_owner(suspect, nodes - 2);
	count = hop_count(suspect, nodes);
	if (hop_is(suspect, nodes + 1, "System.Threading.CancellationTokenSource")) {
		suspect_blame(suspect, nodes, nodes + 1);
		suspect->what = suspect_text(suspect, "%s token sources are still linked to %s",
					     count, owner);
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
