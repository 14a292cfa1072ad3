/*
 * A library's or a custom async lock gives each waiter its own task. Tasks that are held through
 * the same field are merged into one gate, if the name of the class that holds them suggests a
 * lock.
 */
#include "inspector/waits/judge.h"

#define MAX_TASKS (1u << 16)

static bool is_lonely(const struct lock *lock)
{
	return lock->kind == LOCK_RESULT && lock->holding == HELD_UNKNOWN && lock->address &&
	       lock->waiters.len == 1 && lock->waiters.items[0]->site;
}

/* The gate that @task is queued on; or NULL. */
static struct lock *gate_of(struct waits *waits, const struct lock *task)
{
	const char *class = task->declarer ? type_name(waits->heap, task->declarer) : "";
	struct object object = task->keeper;
	struct lock *gate;

	if (!object.type)
		return NULL;
	if (task->within && type_sounds_like_gate(task->within)) {
		if (!object_get_object(waits->heap, &task->keeper, task->field, &object))
			return NULL;
	} else if (!type_sounds_like_gate(class)) {
		return NULL;
	}
	gate = waits_lock(waits, object.address, LOCK_GATE, NULL);
	gate->searched = true;
	gate->keeper = task->keeper;
	gate->capacity = type_sounds_like_mutex(gate->type);
	gate->name = task->outer;
	if (object.address != task->keeper.address) {
		gate->name = task->name;
		gate->declarer = task->declarer;
		gate->field = task->field;
	}
	return gate->kind == LOCK_GATE ? gate : NULL;
}

void find_async_gates(struct waits *waits)
{
	struct lock_vec tasks = {};

	vec_for_each(lock, &waits->locks)
		if (is_lonely(*lock) && tasks.len < MAX_TASKS)
			vec_push(&tasks, *lock);
	if (tasks.len < SOME_WAITERS)
		tasks.len = 0;
	name_locks(waits, &tasks);
	vec_for_each(task, &tasks) {
		struct lock *gate = gate_of(waits, *task);

		if (!gate)
			continue;
		actor_await((*task)->waiters.items[0], gate);
		vec_push(&gate->waiters, (*task)->waiters.items[0]);
		(*task)->waiters.len = 0;
	}
	vec_free(&tasks);
}
