/* Many calls of one async method that wait, or many continuations on one unfinished task. */
#include "plugins/leaks/dotnet.h"

#define STATE_MACHINE_BOX \
	"System.Runtime.CompilerServices.AsyncTaskMethodBuilder+AsyncStateMachineBox"

/* Of Task.m_stateFlags: faulted, canceled, or run to completion. */
#define TASK_COMPLETED 0x1600000

static bool is_unfinished(struct suspect *suspect, int hop)
{
	struct object task;
	s64 flags;

	return hop_object(suspect, hop, &task) &&
	       object_get_number(suspect->heap, &task, "m_stateFlags", &flags) &&
	       !(flags & TASK_COMPLETED);
}

/* The compiler names the state machine of "A.B.Run" "A.B+<Run>d__3". */
static const char *async_method(struct suspect *suspect, int box)
{
	const char *name = type_name(suspect->heap, suspect_hop(suspect, box)->type);
	const char *end = strstr(name, ">d__") ?: strstr(name, ">d>");
	const char *method = strstr(name, "+<"), *type = method;

	if (!end || !method || method > end)
		return "an async method";
	for (int depth = 0; type > name && (depth || !strchr("< ,", type[-1])); type--)
		depth += (type[-1] == '>') - (type[-1] == '<');
	return suspect_text(suspect, "%.*s.%.*s()", (int)(method - type), type,
			    (int)(end - method - 2), method + 2);
}

/* The outermost thing on the trail that the calls wait for. */
static const char *awaited(struct suspect *suspect, int box)
{
	int semaphore = suspect->pile - 1;
	int task = hop_find(suspect, 0, DOTNET_TASK);

	if (hop_is(suspect, semaphore, "System.Threading.SemaphoreSlim"))
		return suspect_text(suspect, "the semaphore %s", hop_owner(suspect, semaphore));
	for (int hop = box - 1; hop >= 0 && hop >= suspect->pile - 3; hop--) {
		if (hop_is(suspect, hop, DOTNET_TASK))
			task = hop;
	}
	if (task == box)
		return hop_owner(suspect, box);
	if (hop_is(suspect, task, DOTNET_TASK "+DelayPromise"))
		return "Task.Delay()";
	if (hop_is(suspect, task - 1, "System.Threading.Tasks.TaskCompletionSource"))
		task--;
	return suspect_text(suspect, "%s in %s", task < suspect->pile ? "the task" : "tasks",
			    hop_owner(suspect, task));
}

static bool match_waiting_calls(struct suspect *suspect)
{
	int box = hop_find(suspect, suspect->pile, STATE_MACHINE_BOX);

	if (!hop_carries(suspect, box, suspect->pile) && !hop_is(suspect, box - 1, DOTNET_TASK))
		return false;
	if (!hop_is_many(suspect, box) || !is_unfinished(suspect, box))
		return false;

	suspect_blame(suspect, suspect->holder, box);
	suspect->what = suspect_text(suspect, "%s calls of %s wait for %s", hop_count(suspect, box),
				     async_method(suspect, box), awaited(suspect, box));
	suspect_suggest(suspect, "object", box);
	return true;
}

/* The trail is: task, list, array, continuations. */
static bool match_continuations(struct suspect *suspect)
{
	int task = suspect->pile - 3;

	if (!hop_is(suspect, task, DOTNET_TASK) ||
	    !hop_holds_by(suspect, task, "m_continuationObject") || !is_unfinished(suspect, task) ||
	    !hop_is_many(suspect, suspect->pile))
		return false;

	suspect_blame(suspect, task, hop_of_program(suspect, suspect->pile, suspect->pile));
	suspect->what = suspect_text(suspect, "%s has %s continuations%s",
				     awaited(suspect, task + 1), hop_count(suspect, suspect->pile),
				     suspect_held(suspect, suspect->pile));
	return true;
}

static bool match_stuck_tasks(struct suspect *suspect)
{
	return match_waiting_calls(suspect) || match_continuations(suspect);
}

static const struct leak_ops stuck_tasks_leak = {
	.name = "stuck-tasks",
	.rank = RANK_MECHANISM + 1, /* they may wait in a timer or a registration */
	.fix = "Complete or cancel what they wait for, or give the wait a time-out. A backlog that drains is no leak.",
	.match = match_stuck_tasks,
};
REGISTER_LEAK(stuck_tasks_leak);
