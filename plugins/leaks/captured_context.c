/* A timer, registration or task that captured an ExecutionContext, and so its AsyncLocal values. */
#include "plugins/leaks/dotnet.h"

static const struct captor {
	const char *type, *noun;
} captors[] = {
	{ DOTNET_TIMER, "timer" },
	{ DOTNET_REGISTRATION, "token registration" },
	{ DOTNET_TASK, "task" },
	{ DOTNET_TASK "+ContingentProperties", "task" },
	{ "System.Threading.Tasks.TaskContinuation", "continuation" },
};

static const struct captor *captor_at(const struct suspect *suspect, int hop)
{
	for (size_t i = 0; i < ARRAY_SIZE(captors); i++) {
		if (hop_is(suspect, hop, captors[i].type))
			return &captors[i];
	}
	return NULL;
}

static bool match_at(struct suspect *suspect, int context)
{
	const struct captor *captor = captor_at(suspect, context - 1);
	const struct hop *contexts = suspect_hop(suspect, context);

	/* A context that is merely on the way to a shared cache is not to blame for it. */
	if (!captor || !hop_is(suspect, context, "System.Threading.ExecutionContext") ||
	    !hop_carries(suspect, context, suspect->pile) ||
	    (context < suspect->pile && suspect_hop(suspect, suspect->pile)->linked) ||
	    contexts->retained < contexts->reach / 2)
		return false;

	suspect_blame(suspect, context, hop_of_program(suspect, context, context));
	suspect->what = suspect_text(suspect, "%s %s%s%s captured AsyncLocal values%s",
				     contexts->count == 1 ? "a" : hop_count(suspect, context),
				     captor->noun, contexts->count == 1 ? "" : "s",
				     hop_callback(suspect, context - 1, "_timerCallback"),
				     suspect_held(suspect, context));
	suspect->fix = suspect_text(
		suspect, "Create the %s inside `using (ExecutionContext.SuppressFlow())`.",
		captor->noun);
	return true;
}

static bool match_captured_context(struct suspect *suspect)
{
	for (int hop = 1; suspect_hop(suspect, hop); hop++) {
		if (match_at(suspect, hop))
			return true;
	}
	return false;
}

static const struct leak_ops captured_context_leak = {
	.name = "captured-context",
	.rank = RANK_CAUSE,
	.match = match_captured_context,
};
REGISTER_LEAK(captured_context_leak);
