/*
 * An hprof file has stack traces, but no registers and no thread ids. A thread goes by its serial
 * number, and a frame has no pc and its depth for a stack pointer.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

enum {
	DATA_THREAD,
	DATA_DEPTH,
};

/* A second heap of the same file finds the threads there, and the first has pointers to them. */
void dump_add_threads(struct dump *dump)
{
	struct target *target = dump->heap->target;

	vec_for_each(item, &dump->roots) {
		if (item->tag != HPROF_ROOT_THREAD)
			continue;
		*hashmap_slot(&dump->traces, item->thread) = item->frame;
		if (target->threads.len == dump->java.threads.len)
			vec_push(&target->threads, (struct thread){ .tid = item->thread });
		vec_push(&dump->java.threads, (struct java_thread){ .object = item->id });
	}
	for (size_t i = 0; i < dump->java.threads.len; i++)
		dump->java.threads.items[i].thread = &target->threads.items[i];
}

const struct place *dump_place(struct dump *dump, u32 thread, u32 depth)
{
	const u64 *trace = hashmap_find(&dump->traces, thread);
	struct arena *arena = &dump->heap->arena;
	struct strbuf function = {};
	struct hprof_frame frame;
	struct place place;
	void **known;

	if (!trace || depth == UINT32_MAX || !hprof_frame(&dump->file, *trace, depth, &frame))
		return NULL;
	known = hashmap_pointer_slot(&dump->places, *trace << 32 | depth);
	if (*known)
		return *known;
	java_add_name(&function, dump_text(dump, frame.class_name));
	strbuf_printf(&function, ".%s", dump_text(dump, frame.method));
	place = (struct place){ arena_strdup(arena, strbuf_text(&function)),
				frame.file ? dump_text(dump, frame.file) : NULL, frame.line };
	strbuf_free(&function);
	*known = arena_copy(arena, &place, sizeof(place));
	return *known;
}

static bool fill_frame(struct walk *walk, u64 depth, struct frame *frame)
{
	const struct heap *heap = walk->context;

	frame->data[DATA_THREAD] = walk->stack->thread->tid;
	frame->data[DATA_DEPTH] = depth;
	frame->flags |= FRAME_INTERRUPTED; /* or else no pc means no frame */
	frame_set_pc(frame, 0);
	frame_set_sp(frame, 1 + depth);
	return !depth || dump_place(heap->runtime.private, walk->stack->thread->tid, depth);
}

static bool dump_resume(struct walk *walk, u64 above, struct frame *frame)
{
	return !above && fill_frame(walk, 0, frame);
}

static enum step_result dump_step(struct walk *walk, struct frame *frame, struct frame *caller)
{
	return fill_frame(walk, frame->data[DATA_DEPTH] + 1, caller) ? STEP_DONE : STEP_OUTERMOST;
}

static u32 dump_describe(void *context, const struct frame *frame, struct place *places)
{
	const struct heap *heap = context;
	const struct place *place = dump_place(heap->runtime.private, frame->data[DATA_THREAD],
					       frame->data[DATA_DEPTH]);

	*places = place ? *place : (struct place){ "[no Java frames]" };
	return 1;
}

const struct unwind_ops dump_unwind_ops = {
	.step = dump_step,
	.resume = dump_resume,
	.describe = dump_describe,
};

/* -XX:+HeapDumpOnOutOfMemoryError marks the thread that failed with one more frame. */
bool dump_explain_death(struct heap *heap, struct death *death)
{
	vec_for_each(thread, &heap->target->threads) {
		const struct place *place = dump_place(heap->runtime.private, thread->tid, 0);

		if (place && !strcmp(place->function, "java.lang.OutOfMemoryError.<init>")) {
			death->kind = DEATH_OUT_OF_MEMORY;
			death->tid = thread->tid;
			death->detail = "java.lang.OutOfMemoryError";
			return true;
		}
	}
	return false;
}
