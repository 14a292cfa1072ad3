/*
 * Why a process died. Before the runtime aborts for a stack overflow or a fatal error, it sets a
 * preallocated exception as the thread's last thrown one and flags it. An unhandled exception is
 * still in flight when the runtime aborts.
 */
#include <signal.h>

#include "inspector/load/load.h"
#include "inspector/load/stack_roots.h"
#include "inspector/target/disasm.h"
#include "plugins/runtimes/coreclr/stack/exception.h"
#include "plugins/runtimes/coreclr/stack/internal.h"

#define MAX_EXCEPTIONS 64
#define MAX_TRACE      4096
#define MAX_MESSAGE    4096

/* In a bare trace, between the frames of one throw and those of the next. */
#define RETHROWN 1

static const char *text_of(struct heap *heap, const struct object *string)
{
	struct strbuf text = {};
	const char *copy = NULL;

	if (object_add_text(heap, string, MAX_MESSAGE, &text))
		copy = arena_strdup(&heap->arena, strbuf_text(&text));
	strbuf_free(&text);
	return copy;
}

/* The runtime has moved a return address back into its call. */
static struct place trace_place(struct clr_stacks *stacks, const struct clr_trace_frame *frame)
{
	const struct place *method = &clr_method(stacks, frame->method)->place;
	const struct code *code = code_at(stacks, frame->pc);

	return code && code->method == frame->method ? *code_place(stacks, code, frame->pc)
						     : *method;
}

static void read_trace(struct heap *heap, const struct object *object, struct exception *exception)
{
	struct clr *clr = clr_of(heap);
	struct clr_trace_frame frame;
	struct clr_trace trace;
	struct place *places;

	if (!clr_trace_find(heap, object, &trace))
		return;
	trace.count = MIN(trace.count, MAX_TRACE);
	exception->places = places = arena_alloc(&heap->arena, (trace.count + 1) * sizeof(*places));
	for (u32 i = 0; clr_trace_read(heap, &trace, i, &frame); i++) {
		if (!clr->aot)
			places[exception->nr_places++] = trace_place(stacks_of(heap), &frame);
		else if (frame.pc != RETHROWN) /* only the first can be where a fault was */
			places[exception->nr_places++] = clr->aot->place_at(
				clr, frame.pc - (i || follows_call(heap->target, frame.pc)));
	}
}

static void add_exception(struct heap *heap, struct death *death, const struct object *object)
{
	struct exception exception = { object->address, type_name(heap, object->type) };
	struct object message;

	vec_for_each(known, &death->exceptions) {
		if (known->address == object->address)
			return;
	}
	if (death->exceptions.len == MAX_EXCEPTIONS) {
		target_warn(heap->target, "only the first %d inner exceptions are shown",
			    MAX_EXCEPTIONS - 1);
		return;
	}
	if (object_get_object(heap, object, "_message", &message))
		exception.message = text_of(heap, &message);
	read_trace(heap, object, &exception);
	vec_push(&death->exceptions, exception);
}

/* The list is also the queue of those whose inner exceptions have yet to be added. */
static void add_exceptions(struct heap *heap, struct death *death, const struct object *outermost)
{
	struct object object, inner, all;

	add_exception(heap, death, outermost);
	for (size_t i = 0; i < death->exceptions.len; i++) {
		if (!object_at(heap, death->exceptions.items[i].address, &object))
			continue;
		if (object_get_object(heap, &object, "_innerException", &inner))
			add_exception(heap, death, &inner);
		if (!object_get_object(heap, &object, "_innerExceptions", &all))
			continue;
		for (u32 k = 0; k < MIN(all.length, MAX_EXCEPTIONS + 1); k++) {
			if (object_get_element(heap, &all, k, &inner))
				add_exception(heap, death, &inner);
		}
	}
}

/* The innermost managed frame, skipping those that dispatch exceptions. */
static const struct frame *first_managed(struct clr_stacks *stacks, const struct stack *stack)
{
	vec_for_each(frame, &stack->frames) {
		if (frame_code(frame) &&
		    !starts_with(frame_method_name(stacks, frame), "System.Runtime.EH."))
			return frame;
	}
	return NULL;
}

/* Whether the program had called a native library, rather than the runtime, when it died. */
static bool in_foreign_code(const struct clr *clr, const struct stack *stack)
{
	const struct frame *frame = first_managed(clr->stacks, stack);

	return frame && frame != stack->frames.items && !(frame->flags & FRAME_INTERRUPTED) &&
	       !(frame->flags & FRAME_RESUMED) &&
	       module_at(clr->target, frame_site(frame - 1)) != clr->library;
}

static bool is_fail_fast(const char *name)
{
	return name && starts_with(name, "System.Environment.FailFast");
}

/* The message is the first string among the call's arguments, and the cause the first exception. */
static void take_argument(struct heap *heap, struct death *death, const struct object *argument)
{
	if (!death->message && argument->type->flags & TYPE_STRING)
		death->message = text_of(heap, argument);
	else if (!death->exceptions.len && type_is(heap, argument->type, "System.Exception"))
		add_exceptions(heap, death, argument);
}

static void take_helper_arguments(struct heap *heap, struct death *death,
				  const struct transition *transition)
{
	struct reader r = stacks_reader(stacks_of(heap));
	struct object argument;

	for (size_t i = 0; i < ARRAY_SIZE(transition->variables); i++) {
		if (transition->variables[i] &&
		    object_at(heap, read_u64(&r, transition->variables[i]), &argument))
			take_argument(heap, death, &argument);
	}
}

static void take_frame_arguments(struct heap *heap, struct death *death, u32 first, u32 last)
{
	struct object argument;

	if (heap_load_roots(heap, NULL))
		return;
	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];

		if (root->tid != death->tid || root->frame < first || root->frame > last ||
		    root->flags & ROOT_CONSERVATIVE)
			continue;
		object_load(heap, hold->pos, &argument);
		take_argument(heap, death, &argument);
	}
}

static void explain_fatal_error(struct heap *heap, const struct managed_thread *thread,
				const struct stack *stack, struct death *death)
{
	struct clr_stacks *stacks = stacks_of(heap);
	const struct frame *frame = first_managed(stacks, stack), *last = frame;
	const struct transition *transition = frame ? transition_to(thread, frame) : NULL;

	if (transition && transition->kind == TRANSITION_FAULT) {
		death->kind = DEATH_NATIVE_FAULT;
		death->detail = "managed code read or wrote protected memory";
	} else if (transition && is_fail_fast(internal_call_name(stacks, transition->helper))) {
		death->kind = DEATH_FAIL_FAST;
		take_helper_arguments(heap, death, transition);
	} else if (frame && is_fail_fast(frame_method_name(stacks, frame))) {
		death->kind = DEATH_FAIL_FAST;
		while (last < &vec_last(&stack->frames) &&
		       is_fail_fast(frame_method_name(stacks, last + 1)))
			last++;
		take_frame_arguments(heap, death, frame - stack->frames.items + 1,
				     last - stack->frames.items + 1);
	} else {
		death->detail = "the runtime met an error that it cannot recover from";
	}
}

/* The exception with which the thread is ending the process, or 0. */
static u64 final_exception(struct clr_stacks *stacks, const struct managed_thread *thread,
			   bool *fatal)
{
	u64 address = 0, field = thread->address + stacks->layout->thread.last_thrown;
	struct reader r = stacks_reader(stacks);
	struct u64_vec in_flight = {};

	*fatal = read_u32(&r, field + sizeof(u64));
	if (*fatal)
		return read_u64(&r, read_u64(&r, field));
	thread_exceptions(stacks, thread, &in_flight);
	if (in_flight.len)
		address = in_flight.items[0];
	vec_free(&in_flight);
	return address;
}

bool clr_is_fault(const struct crash *crash)
{
	int signal = crash->signal;

	return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE) &&
	       crash->code > 0;
}

/* Tasks, static constructors and reflection wrap what is thrown in them. */
static bool ran_out_of_memory(struct heap *heap, const struct death *death)
{
	struct object object;

	vec_for_each(exception, &death->exceptions) {
		if (object_at(heap, exception->address, &object) &&
		    type_is(heap, object.type, "System.OutOfMemoryException"))
			return true;
	}
	return false;
}

void clr_explain_exception(struct heap *heap, struct death *death, const struct object *exception)
{
	add_exceptions(heap, death, exception);
	death->kind = ran_out_of_memory(heap, death) ? DEATH_OUT_OF_MEMORY : DEATH_EXCEPTION;
}

bool clr_explain_death(struct heap *heap, struct death *death)
{
	const struct crash *crash = &heap->target->crash;
	struct clr_stacks *stacks = crash->signal ? stacks_of(heap) : NULL;
	const struct managed_thread *thread = stacks ? managed_thread(stacks, crash->tid) : NULL;
	const struct stack *stack;
	struct object exception;
	u64 address;
	bool fatal;

	if (!thread || !thread->thread)
		return false;
	death->tid = thread->tid;
	stack = heap_stack(heap, thread->thread);
	address = final_exception(stacks, thread, &fatal);
	if (!fatal && clr_is_fault(crash)) {
		death->kind = DEATH_NATIVE_FAULT;
		return true;
	}
	if (!address ||
	    (!fatal && (crash->signal != SIGABRT || in_foreign_code(stacks->clr, stack))))
		return false;
	if (heap_load_objects(heap, NULL) || !object_at(heap, address, &exception)) {
		death->kind = fatal ? DEATH_UNKNOWN : DEATH_EXCEPTION;
		death->detail = "the exception is not in the dump";
		return true;
	}

	if (fatal && type_is(heap, exception.type, "System.StackOverflowException")) {
		death->kind = DEATH_STACK_OVERFLOW;
	} else if (fatal && type_is(heap, exception.type, "System.ExecutionEngineException")) {
		explain_fatal_error(heap, thread, stack, death);
	} else {
		clr_explain_exception(heap, death, &exception);
	}
	return true;
}
