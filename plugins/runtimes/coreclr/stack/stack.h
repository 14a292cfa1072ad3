/* What the CoreCLR plugin knows of code and of threads' stacks, as struct runtime_ops asks for it. */
#ifndef CORECLR_STACK_STACK_H
#define CORECLR_STACK_STACK_H

#include "inspector/load/describe.h"

struct clr_stacks;

extern const struct unwind_ops clr_unwind_ops;

/* Add what frames, registers, the runtime's native code and exceptions in flight hold. */
void clr_stack_roots(struct heap *heap);
/* Say what the thread finalizers->tid is doing. */
void clr_finalizer_state(struct heap *heap, struct finalizers *finalizers);
/* Whether the thread of @stack waits in a system call, and not for a collection or for its dump. */
bool clr_is_blocked(const struct heap *heap, const struct stack *stack);
/* Whether the processor raised the signal. */
bool clr_is_fault(const struct crash *crash);
/* @death is by @exception: set its kind, and add the exception and its inner ones. */
void clr_explain_exception(struct heap *heap, struct death *death, const struct object *exception);
bool clr_explain_death(struct heap *heap, struct death *death);
void clr_list_tasks(struct heap *heap, struct task_vec *tasks);

/* @stacks may be NULL. */
void clr_stacks_free(struct clr_stacks *stacks);

#endif
