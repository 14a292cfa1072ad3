/* Timers that were never disposed: the timer queue holds each, and so its callback's target. */
#include "plugins/leaks/dotnet.h"

static bool match_timers(struct suspect *suspect)
{
	int timers = suspect->pile;

	if (!hop_is(suspect, timers, DOTNET_TIMER) || !hop_is_many(suspect, timers) ||
	    !hop_is(suspect, timers - 1, "System.Threading.TimerQueue"))
		return false;

	suspect_blame(suspect, timers, hop_of_program(suspect, timers, timers));
	if (hop_is(suspect, timers + 1, DOTNET_TASK "+DelayPromise")) {
		suspect->harmless = true;
		suspect->what = suspect_text(suspect, "%s calls of Task.Delay() are pending",
					     hop_count(suspect, timers));
		suspect->fix =
			"They end by themselves. If they are time-outs, cancel each when its work is done.";
		return true;
	}
	suspect->what = suspect_text(suspect, "the timer queue has %s timers%s%s",
				     hop_count(suspect, hop_alike(suspect, timers)),
				     hop_callback(suspect, timers, "_timerCallback"),
				     suspect_held(suspect, timers));
	return true;
}

static const struct leak_ops timers_leak = {
	.name = "timers",
	.rank = RANK_MECHANISM,
	.fix = "Dispose each timer when you no longer need it.",
	.match = match_timers,
};
REGISTER_LEAK(timers_leak);
