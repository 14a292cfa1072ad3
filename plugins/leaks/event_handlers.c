/* An event whose subscribers never unsubscribe, and that nothing else keeps alive. */
#include "plugins/leaks/dotnet.h"

/* The trail is: event, array, handlers. */
static bool match_event_handlers(struct suspect *suspect)
{
	int handlers = suspect->pile, event = handlers - 2;
	const char *owner;

	if (!hop_is(suspect, event, "System.MulticastDelegate") ||
	    hop_last_part(suspect, event) != handlers || !hop_is_many(suspect, handlers))
		return false;
	/* Subscribers that are held elsewhere too would not be freed by unsubscribing. */
	if (suspect_hop(suspect, event)->retained < suspect_hop(suspect, handlers)->reach / 2)
		return false;

	owner = hop_owner(suspect, event);
	suspect_blame(suspect, event, hop_of_program(suspect, handlers, handlers));
	suspect->what =
		suspect_text(suspect, "the event %s keeps %s alive through handlers%s", owner,
			     suspect_culprits(suspect), hop_callback(suspect, handlers, NULL));
	suspect->fix = suspect_text(
		suspect, "Unsubscribe from %s with -= when the subscriber is no longer needed.",
		owner);
	suspect_suggest(suspect, "object", event);
	return true;
}

static const struct leak_ops event_handlers_leak = {
	.name = "event-handlers",
	.rank = RANK_MECHANISM,
	.match = match_event_handlers,
};
REGISTER_LEAK(event_handlers_leak);
