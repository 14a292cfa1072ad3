/* Objects that wait for the finalizer thread, which is too slow for them or is stuck. */
#include "inspector/diagnosis/leak.h"
#include "inspector/load/load.h"

static bool is_blocked(const struct finalizers *finalizers)
{
	return finalizers && finalizers->blocked == YES;
}

/* A runtime may hold each pending object through a record of its own. */
static int pending_hop(const struct suspect *suspect, const struct finalizers *finalizers)
{
	struct object pending;

	for (int hop = 0; finalizers && hop < 2 && suspect_hop(suspect, hop); hop++) {
		vec_for_each(address, &finalizers->pending) {
			if (object_at(suspect->heap, *address, &pending) &&
			    pending.type == suspect_hop(suspect, hop)->type)
				return hop;
		}
	}
	return 0;
}

static bool describe_blocked(struct suspect *suspect, const struct finalizers *finalizers)
{
	const char *finalizer = "a finalizer";

	if (finalizers->running)
		finalizer = suspect_text(suspect, "the finalizer of %s", finalizers->running);
	suspect->what =
		suspect_text(suspect, "%s is blocked%s%s, and %s objects wait behind it", finalizer,
			     finalizers->waiting_in ? " in " : "", finalizers->waiting_in ?: "",
			     format_count(finalizers->pending.len).text);
	suspect->fix = suspect_text(
		suspect, "Never wait or lock in %s: one thread runs all finalizers.", finalizer);
	suspect->command = "finalizers";
	suspect->confidence = LIKELY;
	return true;
}

static bool match_finalizer_backlog(struct suspect *suspect)
{
	const struct finalizers *finalizers = heap_finalizers(suspect->heap);

	if (suspect->root->kind != ROOT_FINALIZER || (finalizers && !finalizers->pending.len))
		return false;
	suspect_blame(suspect, NO_HOP, pending_hop(suspect, finalizers));
	if (is_blocked(finalizers))
		return describe_blocked(suspect, finalizers);

	suspect->what = suspect_text(suspect, "the finalizer thread has yet to finalize %s",
				     suspect_culprits(suspect));
	suspect->fix = suspect_text(
		suspect, "Dispose each %s, and suppress its finalizer when it is disposed.",
		suspect->type);
	suspect->command = "finalizers";
	if (!finalizers || !finalizers->running || !strcmp(finalizers->running, suspect->type))
		return true;

	/* A finalizer that is not blocked may still be in an endless loop. */
	suspect->what = suspect_text(suspect, "%s, and is in the finalizer of %s", suspect->what,
				     finalizers->running);
	suspect->fix = suspect_text(suspect, "Check that the finalizer of %s returns. %s",
				    finalizers->running, suspect->fix);
	return true;
}

static bool find_blocked_finalizer(struct suspect *suspect)
{
	const struct finalizers *finalizers = heap_finalizers(suspect->heap);

	if (!is_blocked(finalizers))
		return false;
	suspect->type = finalizers->running;
	suspect->count = finalizers->pending.len;
	if (suspect_trace_root(suspect, ROOT_FINALIZER))
		suspect_blame(suspect, NO_HOP, pending_hop(suspect, finalizers));
	return describe_blocked(suspect, finalizers);
}

static const struct leak_ops finalizer_backlog_leak = {
	.name = "finalizer-backlog",
	.rank = RANK_CAUSE + 1, /* whatever they hold, it is garbage once they are finalized */
	.match = match_finalizer_backlog,
	.find = find_blocked_finalizer,
};
REGISTER_LEAK(finalizer_backlog_leak);
