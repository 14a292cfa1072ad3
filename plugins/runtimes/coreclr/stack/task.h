/* What `stacks --async` and the leak shapes both know of tasks and state machines. */
#ifndef STACK_TASK_H
#define STACK_TASK_H

#include "inspector/heap/object.h"

/* True if @task has neither failed, been cancelled nor got its result. False if that is unknown. */
bool clr_task_is_unfinished(struct heap *heap, const struct object *task);

/*
 * Append the async method whose state machine is @machine: "Shop.Cart.Load" for
 * "Shop.Cart+<Load>d__3". If the compiler did not name it that way, append the type's name.
 */
void clr_add_async_method(struct strbuf *out, struct heap *heap, struct type *machine);

#endif
