#include "plugins/commands/threads/crash.h"

#include <signal.h>

#include "inspector/heap/heap.h"
#include "inspector/unwind/trap.h"
#include "plugins/commands/threads/frames.h"

#define CRASH_ROWS 24

static const struct {
	const char *key, *text;
} kinds[] = {
	[DEATH_UNKNOWN] = { "signal", "a signal" },
	[DEATH_EXCEPTION] = { "exception", "an unhandled exception" },
	[DEATH_OUT_OF_MEMORY] = { "out-of-memory", "running out of memory" },
	[DEATH_STACK_OVERFLOW] = { "stack-overflow", "a stack overflow" },
	[DEATH_FAIL_FAST] = { "fail-fast", "its own request to fail fast" },
	[DEATH_NATIVE_FAULT] = { "native-fault", "a fault in native code" },
};

struct number_text signal_name(int signal)
{
	const char *name = sigabbrev_np(signal);
	struct number_text out;

	if (name)
		snprintf(out.text, sizeof(out.text), "SIG%s", name);
	else
		snprintf(out.text, sizeof(out.text), "signal %d", signal);
	return out;
}

static void say_verdict(struct doc *doc, const struct death *death, int signal)
{
	struct strbuf line = {};

	strbuf_printf(&line, "The process died of %s",
		      death->kind || !signal ? kinds[death->kind].text : signal_name(signal).text);
	if (death->kind && signal)
		strbuf_printf(&line, " (%s)", signal_name(signal).text);
	if (death->tid)
		strbuf_printf(&line, " on thread %u", death->tid);
	doc_say(doc, DOC_STRONG, "%s.", strbuf_text(&line));
	strbuf_free(&line);
}

static void say_trap(struct doc *doc, struct trap *trap, const char *where)
{
	const char *pointer = strbuf_text(&trap->pointer);
	struct strbuf line = {};

	if (trap->has_insn)
		strbuf_printf(&line, "In %s, `%s` ", where, trap->insn.text);
	else
		strbuf_printf(&line, "In %s, an instruction ", where);
	if (trap->has_address)
		strbuf_printf(&line, "tried to %s 0x%" PRIx64, trap->access ?: "use",
			      trap->address);
	else if (trap->signal == SIGFPE && trap->insn.kind == INSN_DIVIDE)
		strbuf_puts(&line, "divided by zero, or its quotient overflowed");
	else
		strbuf_printf(&line, "raised %s", signal_name(trap->signal).text);
	if (*pointer)
		strbuf_printf(&line, trap->null_pointer ? ": %s is null" : ", through %s", pointer);
	else if (trap->null_pointer)
		strbuf_puts(&line, ", through a null pointer");
	else if (trap->stack_overflow)
		strbuf_puts(&line, ", past the end of the stack");
	doc_say(doc, DOC_PLAIN, "%s.", strbuf_text(&line));
	strbuf_free(&line);
}

static void show_trap(struct doc *doc, struct target *target, struct trap *trap)
{
	const struct frame *frame = &trap->stack->frames.items[trap->frame];
	struct place places[MAX_PLACES];
	struct strbuf where = {};

	/* A call through a bad pointer is the caller's fault. */
	if (trap->has_insn && trap->insn.address != frame_pc(frame))
		frame++;
	frame_places(target, frame, places);
	format_place(&where, target, places, frame_pc(frame));
	say_trap(doc, trap, strbuf_text(&where));
	strbuf_free(&where);

	doc_open(doc, &(struct doc_block){ DOC_SECTION, "fault", NULL, DOC_FOR_PROGRAMS });
	show_place_keys(doc, places);
	doc_field(doc, "pc", NULL,
		  doc_address(trap->has_insn ? trap->insn.address : frame_pc(frame)));
	doc_field(doc, "instruction", NULL, doc_text(trap->has_insn ? trap->insn.text : NULL));
	doc_field(doc, "access", NULL, doc_text(trap->access));
	doc_field(doc, "address", NULL, doc_if(trap->has_address, doc_address(trap->address)));
	doc_field(doc, "null", NULL, doc_bool(trap->null_pointer));
	doc_field(doc, "pointer", NULL,
		  doc_text(trap->pointer.len ? strbuf_text(&trap->pointer) : NULL));
	doc_close(doc);
}

static void show_exceptions(struct doc *doc, struct target *target, const struct death *death,
			    bool values)
{
	doc_list(doc, "exceptions", NULL);
	vec_for_each(thrown, &death->exceptions) {
		const char *message = values ? thrown->message : NULL;

		doc_section(doc, NULL, NULL);
		doc_say(doc, DOC_PLAIN, "%s%s%s%s",
			thrown == death->exceptions.items ? "" : "Caused by ", thrown->type ?: "?",
			message ? ": " : "", message ?: "");
		doc_field(doc, "type", NULL, doc_text(thrown->type));
		doc_field(doc, "address", NULL,
			  doc_if(thrown->address, doc_address(thrown->address)));
		doc_field(doc, "message", NULL, doc_text(message));
		show_places(doc, target, thrown->places, thrown->nr_places);
		doc_close(doc);
	}
	doc_close(doc);
}

static bool has_message(const struct death *death)
{
	vec_for_each(thrown, &death->exceptions)
		if (thrown->message)
			return true;
	return death->message;
}

static void show_death(struct doc *doc, struct target *target, const struct death *death,
		       struct trap *trap, bool values)
{
	const struct thread *thread = target_thread(target, death->tid);
	int signal = trap ? trap->signal : target->crash.signal;

	doc_section(doc, "crash", "Crash");
	say_verdict(doc, death, signal);
	doc_field(doc, "kind", NULL, doc_text(kinds[death->kind].key));
	doc_field(doc, "signal", NULL, doc_text(signal ? signal_name(signal).text : NULL));
	doc_field(doc, "tid", NULL, doc_if(death->tid, doc_integer(death->tid)));
	doc_field(doc, "detail", death->detail ? "Detail" : NULL, doc_text(death->detail));
	doc_field(doc, "message", values && death->message ? "Message" : NULL,
		  doc_text(values ? death->message : NULL));
	if (trap)
		show_trap(doc, target, trap);
	else
		doc_field(doc, "fault", NULL, doc_null());
	show_exceptions(doc, target, death, values);
	if (!values && has_message(death))
		doc_say(doc, DOC_FAINT, "Messages are left out; --values shows them.");
	if (thread && (!death->exceptions.len || !death->exceptions.items[0].nr_places ||
		       death->kind == DEATH_FAIL_FAST))
		say_stack(doc, target, thread_stack(target, thread), CRASH_ROWS);
	doc_close(doc);
}

bool explain_death(struct heap *heap, struct death *death)
{
	unwind_set_runtime(heap->target, heap->runtime.ops->unwind, heap);
	return heap->runtime.ops->explain_death && heap->runtime.ops->explain_death(heap, death);
}

void show_crash(struct doc *doc, struct target *target, struct heap *heap, bool values)
{
	struct death death = {};
	bool explained = heap && explain_death(heap, &death);
	struct trap trap;
	bool trapped = trap_find(target, &trap);

	if (trapped && (!death.kind || death.kind == DEATH_NATIVE_FAULT))
		death.kind = trap.stack_overflow ? DEATH_STACK_OVERFLOW : DEATH_NATIVE_FAULT;
	if (!death.tid)
		death.tid = target->crash.tid;
	if (explained || target->crash.signal)
		show_death(doc, target, &death, trapped ? &trap : NULL, values);
	else
		doc_field(doc, "crash", NULL, doc_null());
	strbuf_free(&trap.pointer);
	vec_free(&death.exceptions);
}
