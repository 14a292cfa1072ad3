/* Work that piles up: in an executor's queue, in a Timer, or behind a future. */
#include "inspector/heap/view.h"
#include "plugins/leaks/jvm.h"

#define CONCURRENT "java.util.concurrent."

/* Of FutureTask.state: this and the two above it. */
#define TASK_CANCELLED 4

/* The hop of the entries in the queue that @field of @hop holds, if they are many; else NO_HOP. */
static int queued_hop(const struct suspect *suspect, int hop, const char *field)
{
	int entries = hop_last_part(suspect, hop + 1) + 1;

	if (!hop_holds_by(suspect, hop, field) || hop > suspect->pile ||
	    !hop_is_many(suspect, entries))
		return NO_HOP;
	return entries;
}

static bool is_cancelled(struct suspect *suspect, int tasks)
{
	struct object task;
	s64 state;

	return hop_is(suspect, tasks, CONCURRENT "FutureTask") &&
	       hop_object(suspect, tasks, &task) &&
	       object_get_number(suspect->heap, &task, "state", &state) && state >= TASK_CANCELLED;
}

/*
 * A linked queue's last task is reached through its tail pointer, so the trail does not count it.
 */
static u64 count_tasks(struct suspect *suspect, int queue, int tasks)
{
	const struct view_ops *view = view_find(suspect->heap, suspect_hop(suspect, queue)->type);
	u64 on_trail = suspect_hop(suspect, tasks)->count, count;
	struct object object;

	if (!view || suspect_hop(suspect, queue)->count != 1 ||
	    !hop_object(suspect, queue, &object) ||
	    !view_count(suspect->heap, view, &object, &count))
		return on_trail;
	return MAX(count, on_trail);
}

static bool match_executor_queue(struct suspect *suspect)
{
	int executor = hop_find(suspect, 0, CONCURRENT "ThreadPoolExecutor");
	int tasks = queued_hop(suspect, executor, "workQueue");
	bool wrapped = hop_is(suspect, executor - 1, CONCURRENT "Executors$Delegated*");
	u64 count;

	if (tasks == NO_HOP)
		return false;
	jvm_blame(suspect, executor, tasks);
	count = count_tasks(suspect, executor + 1, tasks);
	if (count == suspect->count + 1)
		suspect->count = count;
	suspect->what = suspect_text(suspect, "the executor %s has %s tasks in its queue%s",
				     hop_owner(suspect, executor - wrapped),
				     format_count(count).text, suspect_held(suspect, tasks));
	if (is_cancelled(suspect, tasks))
		suspect->fix =
			"A cancelled task stays in the queue until it is due: call setRemoveOnCancelPolicy(true), or purge().";
	suspect_suggest(suspect, "object", executor + 1);
	return true;
}

static const struct leak_ops executor_queue_leak = {
	.name = "executor-queue",
	.rank = RANK_MECHANISM,
	.fix = "Bound the queue, or submit no faster than the workers finish; 'heapscope stacks' shows what they do.",
	.match = match_executor_queue,
};
REGISTER_LEAK(executor_queue_leak);

static bool match_timer(struct suspect *suspect)
{
	int timer = hop_find(suspect, 0, "java.util.TaskQueue") - 1;
	int tasks = queued_hop(suspect, timer, "queue");

	if (tasks == NO_HOP)
		return false;
	jvm_blame(suspect, timer + 1, tasks);
	suspect->what = suspect_text(suspect, "a java.util.Timer has %s scheduled",
				     suspect_culprits(suspect));
	suspect_suggest(suspect, "object", timer + 1);
	return true;
}

static const struct leak_ops jvm_timers_leak = {
	.name = "timers",
	.rank = RANK_MECHANISM,
	.fix = "Cancel each task when you no longer need it, and then purge() the Timer.",
	.match = match_timer,
};
REGISTER_LEAK(jvm_timers_leak);

/* A future keeps what depends on it in a stack, until it is completed. */
static bool match_future(struct suspect *suspect)
{
	int waiting = hop_find(suspect, 0, CONCURRENT "CompletableFuture$Completion");
	int future = waiting - 1;

	while (hop_is(suspect, waiting + 1, CONCURRENT "CompletableFuture$Completion"))
		waiting++;
	if (!hop_holds_by(suspect, future, "stack") || future >= suspect->pile ||
	    !hop_is_many(suspect, waiting))
		return false;
	jvm_blame(suspect, future, waiting);
	suspect->what = suspect_text(suspect, "%s stages wait for the future %s%s",
				     hop_count(suspect, waiting), hop_owner(suspect, future),
				     suspect_held(suspect, waiting));
	return true;
}

static const struct leak_ops jvm_stuck_tasks_leak = {
	.name = "stuck-tasks",
	.rank = RANK_MECHANISM,
	.fix = "Complete or cancel the future, or give it a time-out with orTimeout().",
	.match = match_future,
};
REGISTER_LEAK(jvm_stuck_tasks_leak);
