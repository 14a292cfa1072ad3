/*
 * Why a process died. Before the runtime aborts, it writes the reason as JSON into its static data.
 * An exception that nothing caught is then still in flight.
 */
#include <jansson.h>
#include <signal.h>

#include "inspector/load/load.h"
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define REPORT_MARK	"{\"version\":\"1.0.0\",\"runtime_base\":"
#define MAX_REPORT_SIZE (8 * KiB)

/* A fault this near the end of a stack is an overflow. */
#define STACK_MARGIN (16 * KiB)

enum reason {
	NO_REASON,
	UNHANDLED_EXCEPTION,
	ASKED_FOR,
	INTERNAL_ERROR,
};

static json_t *find_report(const struct clr *clr)
{
	struct range rest = clr->data;
	struct cursor text = target_search(clr->target, &rest, REPORT_MARK, strlen(REPORT_MARK));

	return text.len ? json_loadb((const char *)text.data, MIN(text.len, MAX_REPORT_SIZE),
				     JSON_DISABLE_EOF_CHECK, NULL)
			: NULL;
}

static enum reason read_report(struct heap *heap, struct death *death)
{
	json_t *report = find_report(clr_of(heap));
	const char *message = json_string_value(json_object_get(report, "message"));
	enum reason reason =
		strtoul(json_string_value(json_object_get(report, "reason")) ?: "", NULL, 10);

	if (reason == ASKED_FOR && message)
		death->message = arena_strdup(&heap->arena, message);
	json_decref(report);
	return reason;
}

static bool has_overflowed(const struct aot_thread *thread, const struct stack *stack)
{
	vec_for_each(frame, &stack->frames)
		if ((frame->flags & FRAME_INTERRUPTED) &&
		    frame_sp(frame) - (thread->stack_low - STACK_MARGIN) < 2 * STACK_MARGIN)
			return true;
	return false;
}

/* With no memory left, the runtime may not get as far as its report. */
static bool gave_up_on_exception(struct aot *aot, const struct stack *stack)
{
	vec_for_each(frame, &stack->frames)
		if (frame_code(frame) && starts_with(aot_method(aot, frame_code(frame))->function,
						     "System.Runtime.EH.UnhandledException"))
			return true;
	return false;
}

static void explain_exception(struct heap *heap, struct death *death, u64 address)
{
	struct object exception;

	if (!heap_load_objects(heap, NULL) && object_at(heap, address, &exception)) {
		clr_explain_exception(heap, death, &exception);
		return;
	}
	death->kind = DEATH_EXCEPTION;
	death->detail = "the exception is not in the dump";
}

bool aot_explain_death(struct heap *heap, struct death *death)
{
	const struct crash *crash = &heap->target->crash;
	struct aot *aot = aot_of(heap);
	const struct aot_thread *managed = crash->signal ? aot_thread(aot, crash->tid) : NULL;
	const struct thread *thread = managed ? target_thread(heap->target, crash->tid) : NULL;
	const struct stack *stack;
	enum reason reason;

	if (!thread || (crash->signal != SIGABRT && !clr_is_fault(crash)))
		return false;
	death->tid = thread->tid;
	stack = heap_stack(heap, thread);
	reason = read_report(heap, death);
	if (has_overflowed(managed, stack))
		death->kind = DEATH_STACK_OVERFLOW;
	else if (clr_is_fault(crash))
		death->kind = DEATH_NATIVE_FAULT;
	else if (reason == ASKED_FOR)
		death->kind = DEATH_FAIL_FAST;
	else if (reason == UNHANDLED_EXCEPTION || gave_up_on_exception(aot, stack))
		explain_exception(heap, death, aot_latest_exception(aot, managed));
	else if (reason == INTERNAL_ERROR)
		death->detail = "the runtime met an error that it cannot recover from";
	else
		return false;
	return true;
}
