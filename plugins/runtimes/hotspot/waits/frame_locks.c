/* The monitors that frames record as entered, on the JDKs that have biased locking. */
#include "inspector/load/stack_roots.h"
#include "plugins/runtimes/hotspot/code.h"
#include "plugins/runtimes/hotspot/waits/internal.h"

#define MAX_FRAME_LOCKS 256

/* Lock records lie below the frame's fixed part, whose last word points to the lowest one. */
static void add_interpreted(struct peek *p, const struct frame *frame, struct u64_vec *objects)
{
	u64 end = frame_slot(frame_fp(frame), p->jvm->processor->last_fixed_slot);
	u64 record = read_u64(&p->mem, end);

	for (u32 i = 0; i < MAX_FRAME_LOCKS && record < end && !p->mem.failed; i++) {
		vec_push(objects, peek_u64(p, record, "BasicObjectLock::_obj"));
		record += peek_export(p, "BasicObjectLock");
	}
}

static void add_compiled(struct peek *p, const struct stack *stack, const struct frame *frame,
			 struct u64_vec *objects)
{
	struct scope scopes[MAX_PLACES];
	struct scope_lock locks[MAX_SCOPE_LOCKS];
	struct blob blob;

	if (!blob_find(p->jvm, frame_pc(frame), &blob))
		return;
	for (u32 i = blob_scopes(p->jvm, &blob, frame_pc(frame), scopes); i--;)
		for (u32 j = scope_locks(p->jvm, &blob, &scopes[i], locks); j--;)
			vec_push(objects,
				 locks[j].constant
					 ?: frame_read_entry(p, stack, frame, &locks[j].entry));
}

void list_frame_locks(struct jvm *jvm, const struct thread *thread, struct u64_vec *objects)
{
	const struct stack *stack = heap_stack(jvm->heap, thread);

	vec_for_each(frame, &stack->frames) {
		struct peek p = jvm_peek(jvm);

		/* A frame that was interrupted may not have stored them yet. */
		if ((frame->flags & (FRAME_RUNTIME | FRAME_INTERRUPTED)) != FRAME_RUNTIME ||
		    frame->data[DATA_FAILED])
			continue;
		if (frame->data[DATA_KIND] == JAVA_INTERPRETED)
			add_interpreted(&p, frame, objects);
		else if (frame->data[DATA_KIND] == JAVA_COMPILED)
			add_compiled(&p, stack, frame, objects);
	}
}
