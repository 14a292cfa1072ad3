/* Many calls of one async method that wait, or many continuations on one unfinished task. */
#include "plugins/leaks/dotnet.h"
#include "plugins/runtimes/coreclr/stack/task.h"

#define STATE_MACHINE_BOX \
	"System.Runtime.CompilerServices.AsyncTaskMethodBuilder+AsyncStateMachineBox"

static bool is_unfinished(struct suspect *suspect, int hop)
{
	struct object task;

	return hop_object(suspect, hop, &task) && clr_task_is_unfinished(suspect->heap, &task);
}

/* The state machine is an object in a Debug build, and otherwise a struct within the box. */
static const char *async_method(struct suspect *suspect, int hop)
{
	struct object box, machine;
	struct strbuf name = {};
	struct field field;

	if (!hop_object(suspect, hop, &box) ||
	    !type_find_field(suspect->heap, box.type, "StateMachine", &field))
		return "an async method";
	if (object_get_object(suspect->heap, &box, "StateMachine", &machine))
		field.type = machine.type;
	if (!field.type)
		return "an async method";
	clr_add_async_method(&name, suspect->heap, field.type);
	strbuf_puts(&name, "()");
	return strbuf_keep(&name, &suspect->arena);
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
	.fix = "Complete or cancel what they wait for, or give the wait a time-out. A backlog that drains is not a leak.",
	.match = match_stuck_tasks,
};
REGISTER_LEAK(stuck_tasks_leak);
