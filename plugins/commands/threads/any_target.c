#include "plugins/commands/threads/any_target.h"

#include "inspector/heap/heap.h"
#include "inspector/unwind/unwind.h"

int request_any_target(struct request *request, struct doc *doc, struct target **target,
		       struct heap **heap, struct error *err)
{
	struct error why;
	int ret = session_target(request->session, target, err);

	if (ret)
		return ret;
	ret = session_heap(request->session, heap, &why);
	if (ret)
		*heap = NULL;
	if (ret && ret != -ENOENT)
		doc_warn(doc, "%s", why.text);
	/* A live process may have been copied again. */
	ret = session_target(request->session, target, err);
	if (!ret && *heap)
		unwind_set_runtime(*target, (*heap)->runtime.ops->unwind, *heap);
	return ret;
}

/* A truncated core still has its threads, which come first. An hprof file (no modules) may not. */
void note_lost_threads(struct doc *doc, const struct target *target)
{
	if (target->threads.len && (!target->memory_cut || target->modules.len))
		return;
	doc->incomplete = true;
	doc_warn(doc, target->threads.len ? "some threads may be missing from the dump"
					  : "the dump lists no threads");
}

void note_early_ends(struct doc *doc, struct target *target)
{
	u64 counts[STACK_TOO_DEEP + 1] = {};

	vec_for_each(thread, &target->threads)
		counts[thread_stack(target, thread)->end]++;
	for (u32 end = STACK_COMPLETE + 1; end < ARRAY_SIZE(counts); end++) {
		if (!counts[end])
			continue;
		doc->incomplete = true;
		doc_warn(doc, "on %" PRIu64 " of %zu threads the stack stops early: %s",
			 counts[end], target->threads.len, stack_end_text(end));
	}
}
