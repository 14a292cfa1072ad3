/* The objects that have a finalizer. */
#include "plugins/runtimes/coreclr/vm/clr.h"

/* In the 32 bits before an object: GC.SuppressFinalize() was called. */
#define HEADER_SUPPRESSED 0x40000000u

void clr_finalizer_roots(struct clr *clr)
{
	u32 root = heap_add_root(
		clr->heap, &(struct root){ "finalizer queue", ROOT_FINALIZER, ROOT_NAME_HAS_KIND });
	struct u64_vec ready = {};

	if (!clr_finalizer_queues(clr, &ready, NULL))
		heap_lacks(clr->heap, LACKS_ROOTS, "the finalizer queue cannot be read");
	vec_for_each(object, &ready)
		heap_add_hold(clr->heap, root, *object, 0, 0);
	vec_free(&ready);
}

static void drop_suppressed(struct reader *r, struct u64_vec *objects)
{
	size_t kept = 0;

	vec_for_each(object, objects)
		if (!(read_u32(r, *object - sizeof(u32)) & HEADER_SUPPRESSED))
			objects->items[kept++] = *object;
	objects->len = kept;
}

bool clr_list_finalizers(struct heap *heap, struct finalizers *finalizers)
{
	struct clr *clr = clr_of(heap);
	struct reader r = clr_reader(clr);

	if (!clr_finalizer_queues(clr, &finalizers->pending, &finalizers->registered))
		return false;
	drop_suppressed(&r, &finalizers->pending);
	drop_suppressed(&r, &finalizers->registered);
	vec_for_each(thread, &clr->threads)
		if (thread->address == clr->finalizer_thread)
			finalizers->tid = thread->tid;
	return true;
}
