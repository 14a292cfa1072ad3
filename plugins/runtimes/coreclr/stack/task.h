/* What `stacks --async` and the leak shapes both know of tasks and state machines. */
#ifndef STACK_TASK_H
#define STACK_TASK_H

#include "inspector/heap/object.h"

/* In Task.m_stateFlags. */
#define TASK_STARTED   0x0010000
#define TASK_INVOKED   0x0020000
#define TASK_FAULTED   0x0200000
#define TASK_CANCELED  0x0400000
#define TASK_SUCCEEDED 0x1000000
#define TASK_COMPLETED (TASK_FAULTED | TASK_CANCELED | TASK_SUCCEEDED)

/* True if @task has neither failed, been cancelled nor got its result. False if that is unknown. */
bool clr_task_is_unfinished(struct heap *heap, const struct object *task);

/*
 * Append the async method whose state machine is @machine: "Shop.Cart.Load" for
 * "Shop.Cart+<Load>d__3". If the compiler did not name it that way, append the type's name.
 */
void clr_add_async_method(struct strbuf *out, struct heap *heap, struct type *machine);

#endif
